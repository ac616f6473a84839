package document

import (
	"errors"
	"io"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/berth/berth/internal/files"
)

const jsonSpace = " \t\n"

// jsonParser builds values from the decoder's tokens, and counts lines as it goes.
type jsonParser struct {
	*files.File
	decoder *jsontext.Decoder
	// offset is where the last token ended, and line is the line there.
	line, offset int
}

func parseJSON(f *files.File) ([]*Value, error) {
	// A repeated key is left to checkKeys, which names both of its lines.
	decoder := jsontext.NewDecoder(strings.NewReader(f.Text), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	p := jsonParser{File: f, decoder: decoder, line: 1}
	var documents []*Value
	for strings.TrimLeft(f.Text[p.offset:], jsonSpace) != "" {
		document, err := p.value(0)
		if err != nil {
			return nil, err
		}
		documents = append(documents, document)
	}
	return documents, nil
}

func (p *jsonParser) token() (jsontext.Token, error) {
	token, err := p.decoder.ReadToken()
	if err != nil {
		return token, p.explain(err)
	}
	end := int(p.decoder.InputOffset())
	p.line += strings.Count(p.Text[p.offset:end], "\n")
	p.offset = end
	return token, nil
}

// explain names the usual mistakes behind a syntax error.
func (p *jsonParser) explain(err error) error {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return p.Errorf(p.line, "the JSON ends too soon; the file is cut short, or a bracket or quote is not closed")
	}
	rest := strings.TrimLeft(p.Text[p.offset:], jsonSpace)
	afterComma := strings.HasPrefix(rest, ",")
	if afterComma || strings.HasPrefix(rest, ":") {
		rest = strings.TrimLeft(rest[1:], jsonSpace)
	}
	line := files.LineAt(p.Text, len(p.Text)-len(rest))
	switch {
	case afterComma && strings.IndexAny(rest, "]}") == 0:
		return p.Errorf(p.line, "JSON allows no comma after the last item; remove it")
	case strings.IndexAny(rest, "/#") == 0:
		return p.Errorf(line, "JSON has no comments; remove this one, or write the file as YAML")
	case strings.IndexAny(rest, "'‘“”") == 0:
		return p.Errorf(line, `JSON takes only straight double quotes; write "`)
	case strings.HasPrefix(rest, "\u00a0"):
		return p.Errorf(line, "%s", noBreakSpace)
	}
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		err = syntax.Err
	}
	return p.Errorf(line, "this is not JSON: %v", err)
}

func (p *jsonParser) value(depth int) (*Value, error) {
	token, err := p.token()
	if err != nil {
		return nil, err
	}
	v := &Value{Line: p.line}
	switch token.Kind() {
	case 'n':
		v.Kind = JSONNullKind
	case '[':
		v.Kind = ListKind
	case '{':
		v.Kind = MapKind
	default:
		v.Text = token.String()
	}
	if !v.IsCollection() {
		return v, nil
	}
	if depth == maxDepth {
		return nil, p.Errorf(p.line, "lists and maps are nested past the limit of %d", maxDepth)
	}
	return v, p.members(v, depth+1)
}

// members reads up to the end of the list or map v.
func (p *jsonParser) members(v *Value, depth int) error {
	for p.decoder.PeekKind() != ']' && p.decoder.PeekKind() != '}' {
		itemOrKey, err := p.value(depth)
		if err != nil {
			return err
		}
		if v.Kind == ListKind {
			v.Items = append(v.Items, itemOrKey)
			continue
		}
		member, err := p.value(depth)
		if err != nil {
			return err
		}
		v.Entries = append(v.Entries, Entry{itemOrKey.Text, itemOrKey.Line, member})
	}
	if _, err := p.token(); err != nil {
		return err
	}
	return checkKeys(p.File, v.Entries)
}
