package files

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
)

type jsonParser struct {
	*File
	decoder *json.Decoder
	// line is that of the byte at offset.
	line, offset int
}

func (f *File) parseJSON() ([]*value, error) {
	p := jsonParser{File: f, decoder: json.NewDecoder(strings.NewReader(f.text)), line: 1}
	p.decoder.UseNumber()
	var documents []*value
	for strings.TrimLeft(f.text[p.offset:], " \t\n") != "" {
		document, err := p.value(0)
		if err != nil {
			return nil, err
		}
		documents = append(documents, document)
	}
	return documents, nil
}

func (p *jsonParser) token() (json.Token, error) {
	token, err := p.decoder.Token()
	if err != nil {
		return nil, p.explain(err)
	}
	end := int(p.decoder.InputOffset())
	p.line += strings.Count(p.text[p.offset:end], "\n")
	p.offset = end
	return token, nil
}

func (p *jsonParser) explain(err error) error {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return p.fault(p.line, "the JSON ends too soon; the file is cut short, or a bracket or quote is not closed")
	}
	rest := strings.TrimLeft(p.text[p.offset:], " \t\n")
	afterComma := strings.HasPrefix(rest, ",")
	if afterComma || strings.HasPrefix(rest, ":") {
		rest = strings.TrimLeft(rest[1:], " \t\n")
	}
	line := lineAt(p.text, len(p.text)-len(rest))
	switch {
	case afterComma && strings.IndexAny(rest, "]}") == 0:
		return p.fault(p.line, "JSON allows no comma after the last item; remove it")
	case strings.IndexAny(rest, "/#") == 0:
		return p.fault(line, "JSON has no comments; remove this one, or write the file as YAML")
	case strings.IndexAny(rest, "'‘“”") == 0:
		return p.fault(line, `JSON takes only straight double quotes; write "`)
	case strings.HasPrefix(rest, "\u00a0"):
		return p.fault(line, "%s", noBreakSpace)
	}
	return p.fault(line, "this is not JSON: %v", err)
}

func (p *jsonParser) value(depth int) (*value, error) {
	token, err := p.token()
	if err != nil {
		return nil, err
	}
	v := &value{line: p.line}
	switch token := token.(type) {
	case nil:
		v.kind = jsonNullKind
	case string:
		v.text = token
	case json.Delim:
		if depth == maxDepth {
			return nil, p.fault(p.line, "lists and maps are nested past the limit of %d", maxDepth)
		}
		v.kind = listKind
		if token == '{' {
			v.kind = mapKind
		}
		return v, p.members(v, depth+1)
	default:
		v.text = fmt.Sprint(token)
	}
	return v, nil
}

func (p *jsonParser) members(v *value, depth int) error {
	for p.decoder.More() {
		first, err := p.value(depth)
		if err != nil {
			return err
		}
		if v.kind == listKind {
			v.items = append(v.items, first)
			continue
		}
		second, err := p.value(depth)
		if err != nil {
			return err
		}
		v.entries = append(v.entries, entry{first.text, first.line, second})
	}
	if _, err := p.token(); err != nil {
		return err
	}
	return p.checkKeys(v.entries)
}
