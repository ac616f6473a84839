package yarn

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"unicode/utf8"
)

type jsonStream struct {
	decoder *json.Decoder
	// ahead is a token that list has read and left for value.
	ahead json.Token
}

func newJSONStream(data []byte) (stream, error) {
	switch {
	case !utf8.Valid(data): // the decoder would quietly put U+FFFD in
		return nil, errors.New("the body is not UTF-8; convert it")
	case data[0] == '<':
		return nil, errors.New("the body is XML, sent as JSON; set Content-Type to application/xml")
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber() // 3.10 keeps its spelling
	return &jsonStream{decoder: decoder}, nil
}

func (s *jsonStream) token() (json.Token, error) {
	if s.ahead != nil {
		token := s.ahead
		s.ahead = nil
		return token, nil
	}
	token, err := s.decoder.Token()
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return nil, errors.New("the JSON ends too soon; the body is cut short, or a bracket or quote is not closed")
	} else if err != nil {
		return nil, fmt.Errorf("bad JSON at byte %d: %w", s.decoder.InputOffset()+1, err)
	}
	return token, nil
}

func (s *jsonStream) value(field func(name string) error) (string, error) {
	token, err := s.token()
	if text, ok := token.(string); ok {
		return text, nil
	}
	switch token {
	case nil:
		return "", err
	case json.Delim('['):
		return "", errors.New("a list has no place here")
	case json.Delim('{'):
		if field == nil {
			return "", errNotText
		}
		return "", s.members(func() error {
			key, err := s.token()
			if err != nil {
				return err
			}
			name, _ := key.(string) // the decoder allows no other key
			return field(name)
		})
	}
	return fmt.Sprint(token), nil
}

// members reads up to the closing bracket.
func (s *jsonStream) members(member func() error) error {
	for s.decoder.More() {
		if err := member(); err != nil {
			return err
		}
	}
	_, err := s.token()
	return err
}

// list takes a lone item too, which is how older Hadoop writes a list of one.
func (s *jsonStream) list(item func() error) error {
	token, err := s.token()
	switch token {
	case nil:
		return err
	case json.Delim('['):
		return s.members(item)
	}
	s.ahead = token
	return item()
}

func (s *jsonStream) repeats() bool { return false }

func (s *jsonStream) end() error {
	if _, err := s.decoder.Token(); !errors.Is(err, io.EOF) {
		return errors.New("text follows the JSON object; send one object, with all nodes in its list")
	}
	return nil
}
