package yarn

import (
	"bytes"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"strings"

	"golang.org/x/text/encoding/ianaindex"
)

const (
	xmlRoot   = "NodesToAttributesMapping"
	xmlSchema = "http://www.w3.org/2001/XMLSchema-instance"
)

// xmlStream is always just inside the element whose value is read next.
type xmlStream struct{ decoder *xml.Decoder }

// newXMLStream ignores the declared encoding of data that is already converted.
func newXMLStream(data []byte, converted bool) (stream, error) {
	if data[0] == '{' {
		return nil, errors.New("the body is JSON, sent as XML; set Content-Type to application/json")
	}
	s := xmlStream{xml.NewDecoder(bytes.NewReader(data))}
	s.decoder.CharsetReader = func(name string, r io.Reader) (io.Reader, error) {
		// A declaration that could be read as ASCII is not in UTF-16, whatever it says.
		if converted || strings.EqualFold(name, "utf-16") {
			return r, nil
		}
		charset, _ := ianaindex.IANA.Encoding(name) // nil for a name that is unknown or unsupported
		if charset == nil {
			return nil, errors.New("it is not supported; use UTF-8")
		}
		return charset.NewDecoder().Reader(r), nil
	}
	root, err := s.nextElement()
	if err == nil && !strings.EqualFold(root, xmlRoot) {
		err = fmt.Errorf("the root element is %.80q; it must be %s", root, xmlRoot)
	}
	return s, err
}

// token gives nil at the end of the body.
func (s xmlStream) token() (xml.Token, error) {
	token, err := s.decoder.Token()
	if errors.Is(err, io.EOF) {
		return nil, nil
	}
	switch token := token.(type) {
	case xml.Directive:
		return nil, errors.New("a DOCTYPE and its entities are not accepted; remove it")
	case xml.StartElement:
		for _, a := range token.Attr {
			if a.Name.Space != "xmlns" && a.Name.Local != "xmlns" && a.Name.Space != xmlSchema {
				return nil, fmt.Errorf("<%.80s> has the XML attribute %.80q; write each field as an element", token.Name.Local, a.Name.Local)
			}
		}
	}
	return token, err
}

// nextElement returns the name of the next element outside the root, if there is one.
func (s xmlStream) nextElement() (string, error) {
	for {
		switch token, err := s.token(); token := token.(type) {
		case nil:
			return "", err
		case xml.StartElement:
			return token.Name.Local, nil
		case xml.CharData:
			if len(bytes.TrimSpace(token)) > 0 {
				return "", fmt.Errorf("the text %.80q is outside <%s>; remove it", token, xmlRoot)
			}
		}
	}
}

func (s xmlStream) value(field func(name string) error) (string, error) {
	var text strings.Builder
	for {
		switch token, err := s.token(); token := token.(type) {
		case nil, xml.EndElement:
			return text.String(), err
		case xml.CharData:
			text.Write(token)
		case xml.StartElement:
			if field == nil {
				return "", errNotText
			}
			if err := field(token.Name.Local); err != nil {
				return "", err
			}
		}
	}
}

func (s xmlStream) list(item func() error) error { return item() }
func (s xmlStream) repeats() bool                { return true }

func (s xmlStream) end() error {
	name, err := s.nextElement()
	if name != "" {
		return fmt.Errorf("<%.80s> follows </%s>; put all nodes in one", name, xmlRoot)
	}
	return err
}
