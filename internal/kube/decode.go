package kube

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/berth/berth/internal/input/spelling"
)

// lenient takes what kubectl takes, and spares a large dump the checks.
var lenient = json.JoinOptions(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))

// identify reads no further than it must: kubectl puts these two fields first.
func identify(data []byte, implied string) (version, kind string, err error) {
	decoder := jsontext.NewDecoder(bytes.NewBuffer(data), lenient)
	if token, err := decoder.ReadToken(); err != nil || token.Kind() != '{' {
		return "", "", errors.New("this is not a Kubernetes object; each is a map with apiVersion, kind and metadata")
	}
	for err == nil && decoder.PeekKind() == '"' && (version == "" || kind == "") {
		name, _ := decoder.ReadToken()
		switch name.String() {
		case "apiVersion":
			err = json.UnmarshalDecode(decoder, &version)
		case "kind":
			err = json.UnmarshalDecode(decoder, &kind)
		default:
			err = decoder.SkipValue()
		}
	}
	if kind == "" {
		kind = implied
	}
	if err != nil || kind == "" {
		return "", "", errors.New("this object has no kind; give one, and check that the file is whole")
	}
	return version, kind, nil
}

// decode names the field of an error, as in "spec.containers[0].name".
func decode(data []byte, object any) error {
	err := json.Unmarshal(data, object, lenient)
	invalid, ok := errors.AsType[*json.SemanticError](err)
	if !ok {
		return err
	}
	var path string
	for token := range invalid.JSONPointer.Tokens() {
		if _, err := strconv.Atoi(token); err == nil {
			path += "[" + token + "]"
		} else {
			path += "." + token
		}
	}
	path = strings.TrimPrefix(path, ".")
	if invalid.Err != nil {
		return fmt.Errorf("%s: %w", path, invalid.Err)
	}
	switch invalid.GoType.Kind() {
	case reflect.Slice:
		return fmt.Errorf("%s: this must be a list; in YAML, start each item with a dash", path)
	case reflect.String:
		return fmt.Errorf("%s: this must be text; put it in quotes", path)
	}
	return fmt.Errorf("%s: this must be a map of names and values", path)
}

// unknownFields lists the fields in data that object's type neither has nor names in its tag "also".
func unknownFields(data []byte, object any) (unknown []string) {
	var walk func(path string, value any, t reflect.Type)
	walk = func(path string, value any, t reflect.Type) {
		for t.Kind() == reflect.Pointer {
			t = t.Elem()
		}
		if items, ok := value.([]any); ok && t.Kind() == reflect.Slice {
			for i, item := range items {
				walk(fmt.Sprintf("%s[%d]", path, i), item, t.Elem())
			}
		}
		members, _ := value.(map[string]any)
		if t.Kind() != reflect.Struct {
			return
		}
		fields := fieldsOf(t)
		for _, name := range slices.Sorted(maps.Keys(members)) {
			own := strings.TrimPrefix(path+"."+name, ".")
			field, known := fields[name]
			if field != nil {
				walk(own, members[name], field)
			} else if !known && fields != nil {
				unknown = append(unknown, own+spelling.Hint(name, slices.Collect(maps.Keys(fields))...))
			}
		}
	}
	var tree any
	if json.Unmarshal(data, &tree, lenient) == nil {
		walk("", tree, reflect.TypeOf(object))
	}
	return unknown
}

// fieldsOf has a nil type for a field that is not read, and is nil if t does not list those.
func fieldsOf(t reflect.Type) map[string]reflect.Type {
	fields, complete := map[string]reflect.Type{}, false
	for field := range t.Fields() {
		others, lists := field.Tag.Lookup("also")
		for name := range strings.FieldsSeq(others) {
			fields[name] = nil
		}
		complete = complete || lists
		if !lists {
			fields[field.Tag.Get("json")] = field.Type
		}
	}
	if !complete {
		return nil
	}
	return fields
}
