package read

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/berth/berth/internal/files"
)

// lenient takes what kubectl takes, and spares a large dump the checks.
var lenient = json.JoinOptions(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))

var errCutShort = errors.New("the file ends too soon; it is cut short, so save it again")

// jsonStream holds one object of a list at a time. It stands between the file
// and the decoder, so that it can count lines and bound an object's size.
type jsonStream struct {
	source  io.Reader
	decoder *jsontext.Decoder
	add     objectFunc
	// lines and read count what the decoder has been given.
	lines int
	read  int64
}

func eachJSONObject(f *files.File, text *bufio.Reader, add objectFunc) error {
	s := &jsonStream{source: text, add: add}
	s.decoder = jsontext.NewDecoder(s, lenient)
	err := s.readAll()
	_, hasPlace := errors.AsType[*files.Error](err)
	syntax, isSyntax := errors.AsType[*jsontext.SyntacticError](err)
	switch {
	case err == nil || hasPlace:
		return err
	case errors.Is(err, io.ErrUnexpectedEOF):
		return f.Wrap(1+s.lines, errCutShort)
	case errors.Is(err, errHugeObject):
		return f.Wrap(s.line(), errHugeObject)
	case isSyntax:
		return f.Wrap(s.lineAt(syntax.ByteOffset), fmt.Errorf("this is not JSON: %w; save kubectl's output again, without its messages", syntax.Err))
	}
	return f.Wrap(s.line(), err)
}

func (s *jsonStream) Read(p []byte) (int, error) {
	if s.read-s.decoder.InputOffset() > maxObject {
		return 0, errHugeObject
	}
	n, err := s.source.Read(p)
	s.lines += bytes.Count(p[:n], []byte("\n"))
	s.read += int64(n)
	return n, err
}

// line is where the last token or value ended.
func (s *jsonStream) line() int { return s.lineAt(s.decoder.InputOffset()) }

// lineAt takes an offset that the decoder has yet to pass.
func (s *jsonStream) lineAt(offset int64) int {
	unread := s.decoder.UnreadBuffer()
	after := min(max(s.read-offset, 0), int64(len(unread)))
	linesAfter := bytes.Count(unread[int64(len(unread))-after:], []byte("\n"))
	return 1 + s.lines - linesAfter
}

func (s *jsonStream) readAll() error {
	for {
		var err error
		switch s.decoder.PeekKind() {
		case '[':
			err = s.readItems("")
		case '{':
			err = s.readDocument()
		default:
			return s.readEnd()
		}
		if err != nil {
			return err
		}
	}
}

func (s *jsonStream) readEnd() error {
	_, err := s.decoder.ReadToken()
	switch {
	case errors.Is(err, io.EOF):
		return nil
	case err == nil:
		return errors.New("this is not a Kubernetes object; remove what follows the last one")
	}
	return err
}

func (s *jsonStream) readItems(kind string) error {
	if _, err := s.decoder.ReadToken(); err != nil {
		return err
	}
	for s.decoder.PeekKind() != ']' {
		item, err := s.decoder.ReadValue()
		if err != nil {
			return err
		}
		firstLine := s.line() - bytes.Count(item, []byte("\n"))
		if err := s.add(item, kind, firstLine); err != nil {
			return err
		}
	}
	_, err := s.decoder.ReadToken()
	return err
}

// readDocument reads a list or a lone object. Only its fields tell which, so
// all but the items are kept until its end.
func (s *jsonStream) readDocument() error {
	if _, err := s.decoder.ReadToken(); err != nil {
		return err
	}
	firstLine := s.line()
	fields := map[string]jsontext.Value{}
	size, isList := 0, false
	for s.decoder.PeekKind() != '}' {
		token, err := s.decoder.ReadToken()
		if err != nil {
			return err
		}
		name := token.String()
		if name == "items" && s.decoder.PeekKind() == '[' {
			isList = true
			var kind string
			_ = json.Unmarshal(fields["kind"], &kind) // without one, each item must state its own
			if err := s.readItems(strings.TrimSuffix(kind, "List")); err != nil {
				return err
			}
			continue
		}
		value, err := s.decoder.ReadValue()
		if err != nil {
			return err
		}
		fields[name] = value.Clone()
		size += len(name) + len(value)
		if size > maxObject {
			return errHugeObject
		}
	}
	if _, err := s.decoder.ReadToken(); err != nil || isList {
		return err
	}
	// In order of name, metadata comes before spec, so an error in the spec can name its object.
	object, err := json.Marshal(fields, lenient, json.Deterministic(true))
	if err != nil {
		return err
	}
	return s.add(object, "", firstLine)
}
