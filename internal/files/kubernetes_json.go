package files

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// jsonStream holds one object of a list at a time.
type jsonStream struct {
	source  io.Reader
	decoder *jsontext.Decoder
	add     objectFunc
	// lines and read count what the decoder has been given.
	lines int
	read  int64
}

var errHugeObject = fmt.Errorf("an object is past the limit of %d MiB, which Kubernetes never writes", mostObject>>20)

func (s *jsonStream) Read(p []byte) (int, error) {
	if s.read-s.decoder.InputOffset() > mostObject {
		return 0, errHugeObject
	}
	n, err := s.source.Read(p)
	s.lines, s.read = s.lines+bytes.Count(p[:n], []byte("\n")), s.read+int64(n)
	return n, err
}

// lineAt takes an offset that the decoder has yet to pass.
func (s *jsonStream) lineAt(offset int64) int {
	unread := s.decoder.UnreadBuffer()
	from := min(max(int64(len(unread))-(s.read-offset), 0), int64(len(unread)))
	return 1 + s.lines - bytes.Count(unread[from:], []byte("\n"))
}

func (f *File) eachJSONObject(text *bufio.Reader, add objectFunc) error {
	s := &jsonStream{source: text, add: add}
	s.decoder = jsontext.NewDecoder(s, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	var err error
	for err == nil {
		switch s.decoder.PeekKind() {
		case '[':
			err = s.items("")
		case '{':
			err = s.document()
		default:
			if _, err = s.decoder.ReadToken(); errors.Is(err, io.EOF) {
				return nil
			} else if err == nil {
				err = errors.New("this is no Kubernetes object; remove what follows the last one")
			}
		}
	}
	if _, placed := errors.AsType[*Error](err); placed {
		return err
	}
	line := s.lineAt(s.decoder.InputOffset())
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		line, err = s.lineAt(syntax.ByteOffset), fmt.Errorf("this is not JSON: %w; save kubectl's output again, without its messages", syntax.Err)
	}
	switch {
	case errors.Is(err, io.ErrUnexpectedEOF):
		line, err = 1+s.lines, errCutShort
	case errors.Is(err, errHugeObject):
		err = errHugeObject
	}
	return &Error{f.name, line, err}
}

func (s *jsonStream) items(kind string) error {
	_, err := s.decoder.ReadToken()
	for err == nil && s.decoder.PeekKind() != ']' {
		var item jsontext.Value
		if item, err = s.decoder.ReadValue(); err == nil {
			err = s.add(item, kind, s.lineAt(s.decoder.InputOffset())-bytes.Count(item, []byte("\n")))
		}
	}
	if err == nil {
		_, err = s.decoder.ReadToken()
	}
	return err
}

// document is a list or a lone object, which only its fields tell.
func (s *jsonStream) document() error {
	_, err := s.decoder.ReadToken()
	line, lone, kind, isList := s.lineAt(s.decoder.InputOffset()), []byte("{"), "", false
	for err == nil && s.decoder.PeekKind() != '}' {
		var part jsontext.Value
		if part, err = s.decoder.ReadValue(); err != nil {
			return err
		}
		name := string(part)
		if name == `"items"` && s.decoder.PeekKind() == '[' {
			isList, err = true, s.items(strings.TrimSuffix(kind, "List"))
			continue
		}
		if part, err = s.decoder.ReadValue(); name == `"kind"` && err == nil {
			_ = json.Unmarshal(part, &kind) // a kind that is not text is reported with its object
		}
		if lone = fmt.Appendf(lone, "%s:%s,", name, part); len(lone) > mostObject {
			return errHugeObject
		}
	}
	if err == nil {
		_, err = s.decoder.ReadToken()
	}
	if err != nil || isList {
		return err
	}
	return s.add(append(bytes.TrimSuffix(lone, []byte(",")), '}'), "", line)
}
