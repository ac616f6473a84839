package files

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// yamlBatch is about how much YAML is parsed at once. The parser cannot stream
// within a document, so a longer list is cut between its items. Anchors do not
// reach across a cut, but kubectl writes none.
const yamlBatch = 256 << 10

// yamlStream gathers lines into batches that each parse alone.
type yamlStream struct {
	file *File
	add  objectFunc

	batch []byte
	// before is the number of the file's lines before the batch's first.
	before, lines int
	// inItems is set under the key "items", and dash is how each item there starts.
	inItems bool
	dash    []byte
	// kind is that of the list being read, once it is known.
	kind string
	// open is set while a list has been seen without its kind, which kubectl writes last.
	open bool
}

func (f *File) eachYAMLObject(text *bufio.Reader, add objectFunc) error {
	s := &yamlStream{file: f, add: add}
	for whole := true; ; {
		line, err := text.ReadSlice('\n')
		if whole && len(line) > 0 {
			if err := s.startLine(line); err != nil {
				return err
			}
		}
		s.batch, whole = append(s.batch, line...), !errors.Is(err, bufio.ErrBufferFull)
		switch {
		case len(s.batch) > mostObject:
			return &Error{f.name, s.before + 1, errHugeObject}
		case errors.Is(err, io.EOF):
			return s.finish()
		case err != nil && whole:
			return &Error{f.name, s.lines, withoutPath(err)}
		}
	}
}

// startLine ends the batch before line, if it is full and a new one can start there.
func (s *yamlStream) startLine(line []byte) (err error) {
	rest := bytes.TrimLeft(line, " ")
	indent, full := len(line)-len(rest), len(s.batch) > yamlBatch
	switch {
	case len(bytes.TrimSpace(rest)) == 0 || rest[0] == '#':
	case s.inItems && bytes.HasPrefix(rest, []byte("- ")) && (s.dash == nil || bytes.HasPrefix(line, s.dash)):
		if s.dash == nil {
			s.dash = bytes.Clone(line[:indent+2])
		} else if full {
			err = s.flush("items:\n")
		}
	case indent == 0:
		if err = s.file.checkFailure(s.lines+1, line); err != nil {
			return err
		}
		s.inItems, s.dash = string(bytes.TrimSpace(line)) == "items:", nil
		if full && string(bytes.TrimSpace(line)) == "---" {
			err = s.flush("")
			s.kind = ""
		}
	}
	s.lines++
	return err
}

// flush reads the batch, and starts the next with heading, which is not in the file.
func (s *yamlStream) flush(heading string) error {
	part := &File{name: s.file.name, text: string(s.batch)}
	documents, err := part.parseYAML()
	if fault, ok := errors.AsType[*Error](err); ok && fault.Line > 0 {
		if lines := strings.Split(part.text, "\n"); fault.Line <= len(lines) && strings.Contains(lines[fault.Line-1], "{{") {
			fault.Err = fmt.Errorf("%w; if this is a chart's template, give the output of 'helm template'", fault.Err)
		}
		fault.Line += s.before
	}
	for i := 0; i < len(documents) && err == nil; i++ {
		if i > 0 {
			s.kind = ""
		}
		err = s.document(documents[i])
	}
	s.batch, s.before = append(s.batch[:0], heading...), s.lines-strings.Count(heading, "\n")
	return err
}

func (s *yamlStream) document(v *value) error {
	objects, implied := []*value{v}, ""
	if kind := v.find("kind"); kind != nil {
		s.kind = kind.value.text
	}
	if items := v.find("items"); items != nil {
		objects, implied, s.open = items.value.items, strings.TrimSuffix(s.kind, "List"), !strings.HasSuffix(s.kind, "List")
	} else if v.kind == listKind {
		objects = v.items
	}
	for _, object := range objects {
		if object.kind == nullKind || object.kind == blankKind {
			continue // a template had nothing to write, and kubectl passes over that too
		}
		if err := s.add(object.appendJSON(nil), implied, s.before+object.line); err != nil {
			return err
		}
	}
	return nil
}

// finish blames any fault in a list that never ends on that, as the likelier cause.
func (s *yamlStream) finish() error {
	last := s.lines
	if err := s.flush(""); !s.open && (err == nil || !s.inItems || s.kind != "" || bytes.Contains([]byte(s.file.text), []byte("kind: List"))) {
		return err
	}
	return s.file.fault(last, "the list ends without the line 'kind: List', so the file is cut short; save it again, or add that line if it is whole")
}

// appendJSON writes every scalar but null as text.
func (v *value) appendJSON(out []byte) []byte {
	quote := func(out []byte, text string) []byte {
		out, _ = jsontext.AppendQuote(out, text) // the parser lets only UTF-8 through
		return out
	}
	switch v.kind {
	case blankKind, nullKind, jsonNullKind:
		return append(out, "null"...)
	case listKind:
		out = append(out, '[')
		for _, item := range v.items {
			out = append(item.appendJSON(out), ',')
		}
		return append(bytes.TrimSuffix(out, []byte(",")), ']')
	case mapKind:
		out = append(out, '{')
		for _, e := range v.entries {
			out = append(e.value.appendJSON(append(quote(out, e.key), ':')), ',')
		}
		return append(bytes.TrimSuffix(out, []byte(",")), '}')
	}
	return quote(out, v.text)
}
