package strictjson

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"unicode/utf8"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/berth/berth/internal/input/spelling"
)

// mostDiagnosed bounds the text that is read a second time, as a tree of it
// takes many times its size. Past it, the library's line and column must do.
const mostDiagnosed = 4 << 20

// diagnose names the common faults better than the library does. It runs only
// on text that the library has refused, and gives nil for any other fault.
func diagnose(data []byte, message protoreflect.MessageDescriptor) error {
	if len(data) > mostDiagnosed {
		return nil
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	var tree any
	err := decoder.Decode(&tree)
	if err == nil {
		return checkMessage("", tree, message)
	}
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return syntaxFault(data[:syntax.Offset], syntax.Error()+"; names and text take double quotes, and commas go only between items")
	}
	return syntaxFault(data, `it ends too soon; close each { [ and "`)
}

// syntaxFault is for a fault at the last character of read.
func syntaxFault(read []byte, problem string) error {
	line := bytes.Count(read, []byte("\n")) + 1
	column := utf8.RuneCount(read[bytes.LastIndexByte(read, '\n')+1:])
	return fmt.Errorf("bad JSON at line %d, column %d: %s", line, column, problem)
}

func fault(path, format string, args ...any) error {
	if path != "" {
		path = strings.TrimPrefix(path, ".") + ": "
	}
	return fmt.Errorf("%s%s", path, fmt.Sprintf(format, args...))
}

// choices is the mend for a word that is not among the known ones.
func choices(word string, known []string) string {
	if hint := spelling.Hint(word, known...); hint != "" {
		return hint
	}
	if len(known) == 0 {
		return "; send {}"
	}
	return "; use one of " + strings.Join(known, ", ")
}

func checkMessage(path string, value any, message protoreflect.MessageDescriptor) error {
	if message.FullName() == "google.protobuf.Duration" {
		if text, _ := json.Marshal(value); protojson.Unmarshal(text, &durationpb.Duration{}) != nil {
			return fault(path, `%.40s is not a duration; write seconds, such as "90s"`, text)
		}
	}
	if message.ParentFile().Package() == "google.protobuf" {
		return nil
	}
	object, ok := value.(map[string]any)
	if !ok {
		return fault(path, "expected an object in { }")
	}
	fields := message.Fields()
	for _, name := range slices.Sorted(maps.Keys(object)) {
		field := fields.ByJSONName(name)
		if field == nil {
			field = fields.ByTextName(name)
		}
		if field == nil {
			known := make([]string, fields.Len())
			for i := range known {
				known[i] = fields.Get(i).JSONName()
			}
			return fault(path, "no field %.80q%s", name, choices(name, known))
		}
		if err := checkField(path+"."+name, object[name], field); err != nil {
			return err
		}
	}
	return nil
}

func checkField(path string, value any, field protoreflect.FieldDescriptor) error {
	switch {
	case value == nil:
	case field.IsMap():
		object, ok := value.(map[string]any)
		if !ok {
			return fault(path, "expected an object in { }")
		}
		for _, key := range slices.Sorted(maps.Keys(object)) {
			if err := checkValue(fmt.Sprintf("%s.%.80s", path, key), object[key], field.MapValue()); err != nil {
				return err
			}
		}
	case field.IsList():
		list, ok := value.([]any)
		if !ok {
			return fault(path, "expected a list in [ ]")
		}
		for i, item := range list {
			if err := checkValue(fmt.Sprintf("%s[%d]", path, i), item, field); err != nil {
				return err
			}
		}
	default:
		return checkValue(path, value, field)
	}
	return nil
}

func checkValue(path string, value any, field protoreflect.FieldDescriptor) error {
	text, isText := value.(string)
	switch {
	case field.Message() != nil:
		return checkMessage(path, value, field.Message())
	case field.Kind() == protoreflect.StringKind && !isText:
		return fault(path, "expected text; write the value in double quotes")
	case field.Kind() == protoreflect.BoolKind && value != true && value != false:
		return fault(path, "expected true or false, without quotes")
	case field.Kind() == protoreflect.Int32Kind && !isInt32(value):
		return fault(path, "%.40s is not a whole number up to %d; give one", fmt.Sprint(value), math.MaxInt32)
	case field.Enum() != nil && isText && field.Enum().Values().ByName(protoreflect.Name(text)) == nil:
		var known []string
		for i := range field.Enum().Values().Len() {
			if name := string(field.Enum().Values().Get(i).Name()); !strings.HasSuffix(name, "_UNSPECIFIED") {
				known = append(known, name)
			}
		}
		return fault(path, "no value %.80q%s", text, choices(text, known))
	}
	return nil
}

func isInt32(value any) bool {
	text, _ := json.Marshal(value)
	return protojson.Unmarshal(text, &wrapperspb.Int32Value{}) == nil
}
