package document

import (
	"strings"

	"github.com/berth/berth/internal/files"
)

// Value is a piece of a YAML or JSON document, with aliases and merges resolved.
type Value struct {
	Kind    Kind
	Line    int
	Text    string // a scalar's spelling
	Items   []*Value
	Entries []Entry // in the file's order, with no key twice
}

// Kind says what a [Value] is.
type Kind uint8

// The kinds.
const (
	TextKind     Kind = iota // any scalar that was read, or text to be written
	LiteralKind              // only for writing: a number, a boolean or null, which takes no quotes
	BlankKind                // nothing after a YAML key
	NullKind                 // YAML's null or ~, which is text where only text can stand
	JSONNullKind             // JSON's null, which is never text
	ListKind
	MapKind
)

// Entry is a key of a map, with its line and its value.
type Entry struct {
	Key   string
	Line  int
	Value *Value
}

// maxDepth is far past what any of the formats needs.
const maxDepth = 64

// IsNull reports whether v is an explicit null.
func (v *Value) IsNull() bool { return v.Kind == NullKind || v.Kind == JSONNullKind }

// IsCollection reports whether v is a list or a map.
func (v *Value) IsCollection() bool { return v.Kind == ListKind || v.Kind == MapKind }

// Describe names v's kind for a message.
func (v *Value) Describe() string {
	switch v.Kind {
	case ListKind:
		return "a list"
	case MapKind:
		return "a map"
	case BlankKind:
		return "nothing"
	case NullKind, JSONNullKind:
		return "null"
	default:
		return "text"
	}
}

// Find returns the entry of a map that has the key, or nil.
func (v *Value) Find(key string) *Entry {
	for i := range v.Entries {
		if v.Entries[i].Key == key {
			return &v.Entries[i]
		}
	}
	return nil
}

// checkKeys refuses a key that is given twice, where a parser would silently keep one.
func checkKeys(f *files.File, entries []Entry) error {
	lines := make(map[string]int, len(entries))
	for _, e := range entries {
		if first, ok := lines[e.Key]; ok {
			return f.Errorf(e.Line, "%q is given twice, first on line %d; keep one", e.Key, first)
		}
		lines[e.Key] = e.Line
	}
	return nil
}

// Parse reads the documents of a JSON or YAML file, and leaves out the empty ones.
func Parse(f *files.File) ([]*Value, error) {
	documents, err := parse(f)
	if err != nil {
		return nil, err
	}
	at := strings.Index(f.Text, "\u00a0")
	if at >= 0 {
		f.Notef(files.LineAt(f.Text, at), "there is a no-break space, which is kept and does not match a plain one")
	}
	return documents, nil
}

func parse(f *files.File) ([]*Value, error) {
	if f.Extension() == ".json" || f.Extension() == ".jsonl" {
		return parseJSON(f)
	}
	// YAML is nearly a superset of JSON, but its parser is slower, and refuses
	// surrogate pairs and a file with one value on each line.
	text := strings.TrimSpace(f.Text)
	if strings.HasPrefix(text, "{") || strings.HasPrefix(text, "[") {
		documents, err := parseJSON(f)
		if err == nil {
			return documents, nil
		}
	}
	return ParseYAML(f)
}
