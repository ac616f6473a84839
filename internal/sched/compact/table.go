package compact

import (
	"encoding/binary"
	"reflect"
	"slices"
	"strings"
	"unsafe"

	"github.com/berth/berth/job"
)

// generationBytes bounds each half of a Table. It holds about 20,000 ordinary templates.
const generationBytes = 16 << 20

// Table remembers the templates in recent use. One that it forgets still serves the
// jobs that have it. The zero Table is empty. It is for one goroutine.
type Table struct {
	recent, older map[string]*Template
	bytes         int
	key           []byte
}

// Share returns j with the template of its like. It may keep j's lists and maps, but not j.
func (t *Table) Share(j *job.Job) *Job {
	t.key = appendTemplate(t.key[:0], j)
	template := t.recent[string(t.key)]
	if template != nil {
		return template.With(j)
	}
	template = t.older[string(t.key)]
	if template == nil {
		template = new(Template(*j))
		template.Name, template.Resources, template.Command, template.Env = "", job.Resources{}, nil, nil
	}
	if t.recent == nil || t.bytes > generationBytes {
		t.recent, t.older, t.bytes = map[string]*Template{}, t.recent, 0
	}
	t.recent[string(t.key)] = template
	t.bytes += int(unsafe.Sizeof(*template)) + 2*len(t.key)
	return template.With(j)
}

// sharedField is a field of a job that belongs to its template. They are found by reflection, so a new one cannot be forgotten.
type sharedField struct {
	index  int
	offset uintptr
	// isFlag and isWord are set if its first byte, or word, is zero only when all of it is.
	isFlag, isWord bool
}

var sharedFields = func() (list []sharedField) {
	for field := range reflect.TypeFor[job.Job]().Fields() {
		if own, _ := reflect.TypeFor[Job]().FieldByName(field.Name); len(own.Index) == 1 {
			continue
		}
		kind := field.Type.Kind()
		isReference := kind == reflect.String || kind == reflect.Slice
		isWord := isReference || field.Type.Size() == unsafe.Sizeof(uintptr(0)) && field.Type.Align() == int(field.Type.Size())
		list = append(list, sharedField{field.Index[0], field.Offset, kind == reflect.Bool, isWord})
	}
	return list
}()

// appendTemplate gives equal bytes only for equal templates. It is on the path of every submission,
// and reflection alone would take five times as long to pass over the many fields that are not set.
func appendTemplate(key []byte, j *job.Job) []byte {
	whole := reflect.ValueOf(j).Elem()
	for _, field := range sharedFields {
		at := unsafe.Add(unsafe.Pointer(j), field.offset)
		if field.isWord && *(*uintptr)(at) == 0 || field.isFlag && !*(*bool)(at) {
			continue
		}
		key = appendValue(append(key, byte(field.index)), whole.Field(field.index))
	}
	return key
}

// appendValue puts a length before whatever can vary in it, so that no user's text can imitate another value.
func appendValue(key []byte, v reflect.Value) []byte {
	switch v.Kind() {
	case reflect.String:
		return append(binary.AppendUvarint(key, uint64(v.Len())), v.String()...)
	case reflect.Bool:
		if v.Bool() {
			return append(key, 1)
		}
		return append(key, 0)
	case reflect.Pointer:
		if v.IsNil() {
			return append(key, 0)
		}
		return appendValue(append(key, 1), v.Elem())
	case reflect.Struct:
		for i := range v.NumField() {
			key = appendValue(key, v.Field(i))
		}
		return key
	case reflect.Slice:
		key = binary.AppendUvarint(key, uint64(v.Len()))
		for i := range v.Len() {
			key = appendValue(key, v.Index(i))
		}
		return key
	case reflect.Map:
		names := v.MapKeys()
		slices.SortFunc(names, func(a, b reflect.Value) int { return strings.Compare(a.String(), b.String()) })
		key = binary.AppendUvarint(key, uint64(len(names)))
		for _, name := range names {
			key = appendValue(appendValue(key, name), v.MapIndex(name))
		}
		return key
	default:
		return binary.AppendVarint(key, v.Int())
	}
}
