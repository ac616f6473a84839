package files

import "strings"

// value is a piece of a YAML or JSON document, with aliases and merges
// resolved. A scalar is only ever its spelling: the field that takes it says
// whether that is text, a number or a switch.
type value struct {
	kind    kind
	line    int
	text    string
	items   []*value
	entries []entry // in the file's order, with no key twice
}

type kind uint8

const (
	textKind     kind = iota
	bareKind          // only for writing: a number or a switch, which takes no quotes
	blankKind         // nothing after a YAML key
	nullKind          // YAML's null or ~, which is text where only text can stand
	jsonNullKind      // JSON's null, which is never text
	listKind
	mapKind
)

type entry struct {
	key   string
	line  int
	value *value
}

// maxDepth is far past what any of the formats needs.
const maxDepth = 64

func (v *value) isNull() bool { return v.kind == nullKind || v.kind == jsonNullKind }

func (v *value) describe() string {
	switch v.kind {
	case listKind:
		return "a list"
	case mapKind:
		return "a map"
	case blankKind:
		return "nothing"
	case nullKind, jsonNullKind:
		return "null"
	default:
		return "text"
	}
}

func (v *value) find(key string) *entry {
	for i := range v.entries {
		if v.entries[i].key == key {
			return &v.entries[i]
		}
	}
	return nil
}

// checkKeys refuses a key that is given twice, where a parser would keep one.
func (f *File) checkKeys(entries []entry) error {
	lines := make(map[string]int, len(entries))
	for _, e := range entries {
		if first, ok := lines[e.key]; ok {
			return f.fault(e.line, "%q is given twice, first on line %d; keep one", e.key, first)
		}
		lines[e.key] = e.line
	}
	return nil
}

// documents parses the file as JSON or YAML, and leaves out empty documents.
func (f *File) documents() ([]*value, error) {
	documents, err := f.parse()
	if err != nil {
		return nil, err
	}
	if at := strings.Index(f.text, "\u00a0"); at >= 0 {
		f.note(lineAt(f.text, at), "there is a no-break space, which is kept and does not match a plain one")
	}
	return documents, nil
}

func (f *File) parse() ([]*value, error) {
	if ext := f.extension(); ext == ".json" || ext == ".jsonl" {
		return f.parseJSON()
	}
	// YAML is nearly a superset of JSON, but its parser is slower and refuses
	// surrogate pairs and one value a line.
	if text := strings.TrimSpace(f.text); text[0] == '{' || text[0] == '[' {
		if documents, err := f.parseJSON(); err == nil {
			return documents, nil
		}
	}
	return f.parseYAML()
}
