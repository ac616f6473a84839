package read

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/berth/berth/internal/files"
	"github.com/berth/berth/internal/files/document"
)

// yamlBatch is about how much YAML is parsed at once. Anchors do not reach from
// one batch to the next, but kubectl writes none.
const yamlBatch = 256 << 10

// yamlStream gathers lines into batches that each parse alone. A batch ends
// before a document or before an item of a list. In the second case the next
// batch starts with a made-up line, "items:", so that it is a list too.
type yamlStream struct {
	file *files.File
	add  objectFunc

	batch []byte
	// lines counts the file's lines so far, and before those that precede the batch.
	lines, before int
	// inItems is set under the key "items", and dash is how each item there starts.
	inItems bool
	dash    []byte
	// kind is that of the list being read, once it is known.
	kind string
	// awaitsKind is set while a list has been seen without its kind, which kubectl writes last.
	awaitsKind bool
}

func eachYAMLObject(f *files.File, text *bufio.Reader, add objectFunc) error {
	s := &yamlStream{file: f, add: add}
	atLineStart := true
	for {
		// A line that is longer than the buffer comes in several pieces.
		piece, err := text.ReadSlice('\n')
		if atLineStart && len(piece) > 0 {
			if err := s.startLine(piece); err != nil {
				return err
			}
		}
		s.batch = append(s.batch, piece...)
		atLineStart = !errors.Is(err, bufio.ErrBufferFull)
		switch {
		case len(s.batch) > maxObject:
			return f.Wrap(s.before+1, errHugeObject)
		case errors.Is(err, io.EOF):
			return s.finish()
		case err != nil && atLineStart:
			return f.Wrap(s.lines, err)
		}
	}
}

// startLine ends the batch before line, if it is full and a new one can start there.
func (s *yamlStream) startLine(line []byte) (err error) {
	rest := bytes.TrimLeft(line, " ")
	indent := len(line) - len(rest)
	content := bytes.TrimSpace(rest)
	full := len(s.batch) > yamlBatch
	startsItem := s.inItems && bytes.HasPrefix(rest, []byte("- ")) && bytes.HasPrefix(line, s.dash)
	switch {
	case len(content) == 0 || rest[0] == '#':
	case startsItem && s.dash == nil:
		s.dash = bytes.Clone(line[:indent+2])
	case startsItem:
		if full {
			err = s.flush("items:\n")
		}
	case indent == 0:
		if err := s.file.CheckKubectlFailure(s.lines+1, line); err != nil {
			return err
		}
		s.inItems = string(content) == "items:"
		s.dash = nil
		if full && string(content) == "---" {
			err = s.flush("")
			s.kind = ""
		}
	}
	s.lines++
	return err
}

// flush reads the batch, and starts the next with heading, which is not in the file.
func (s *yamlStream) flush(heading string) error {
	batch := &files.File{Name: s.file.Name, Text: string(s.batch)}
	documents, err := document.ParseYAML(batch)
	if err != nil {
		return s.placeInFile(err, batch.Text)
	}
	for i, root := range documents {
		if i > 0 {
			s.kind = ""
		}
		if err := s.addDocument(root); err != nil {
			return err
		}
	}
	s.batch = append(s.batch[:0], heading...)
	s.before = s.lines - strings.Count(heading, "\n")
	return nil
}

// placeInFile turns the line of an error in a batch into a line of the file.
func (s *yamlStream) placeInFile(err error, batch string) error {
	placed, ok := errors.AsType[*files.Error](err)
	if !ok || placed.Line == 0 {
		return err
	}
	lines := strings.Split(batch, "\n")
	if placed.Line <= len(lines) && strings.Contains(lines[placed.Line-1], "{{") {
		placed.Err = fmt.Errorf("%w; if this is a chart's template, give the output of 'helm template'", placed.Err)
	}
	placed.Line += s.before
	return placed
}

func (s *yamlStream) addDocument(root *document.Value) error {
	kind, items := root.Find("kind"), root.Find("items")
	if kind != nil {
		s.kind = kind.Value.Text
	}
	objects, impliedKind := []*document.Value{root}, ""
	switch {
	case items != nil:
		objects = items.Value.Items
		impliedKind = strings.TrimSuffix(s.kind, "List")
		s.awaitsKind = !strings.HasSuffix(s.kind, "List")
	case root.Kind == document.ListKind:
		objects = root.Items
	}
	for _, object := range objects {
		line := s.before + object.Line
		data, err := json.Marshal(object, lenient)
		if err != nil {
			return s.file.Wrap(line, err)
		}
		if err := s.add(data, impliedKind, line); err != nil {
			return err
		}
	}
	return nil
}

// finish reads the last batch. An error in a list that never ends is blamed on that, as the likelier cause.
func (s *yamlStream) finish() error {
	err := s.flush("")
	failedInOpenList := err != nil && s.inItems && s.kind == "" && !strings.Contains(s.file.Text, "kind: List")
	if s.awaitsKind || failedInOpenList {
		return s.file.Errorf(s.lines, "the list ends without the line 'kind: List', so the file is cut short; save it again, or add that line if it is whole")
	}
	return err
}
