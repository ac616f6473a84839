package document

// Schema says how a struct of type T stands in a document. Its fields are read,
// written and listed in messages in the order in which they are given.
type Schema[T any] struct {
	Shape
	fields []Field[T]
}

// Field is one key of a [Schema]. Most are made with [Bind].
type Field[T any] struct {
	Key string
	// Read may rely on the fields before it.
	Read func(o Object, into *T)
	// Write returns nil to leave the field out.
	Write func(from *T) *Value
}

// Bind makes the field that is kept under key in a document, and at the place that at returns in a T.
func Bind[T, V any](key string, codec Codec[V], at func(*T) *V) Field[T] {
	return Field[T]{
		Key:   key,
		Read:  func(o Object, into *T) { *at(into) = codec.Read(o, key) },
		Write: func(from *T) *Value { return codec.Write(*at(from)) },
	}
}

// NewSchema makes a schema. See [Shape] for the name and the hints.
func NewSchema[T any](name string, hints map[string]string, fields ...Field[T]) *Schema[T] {
	s := &Schema[T]{Shape: Shape{Name: name, Hints: hints}, fields: fields}
	for _, field := range fields {
		s.Keys = append(s.Keys, field.Key)
	}
	return s
}

// Read reads a map that has only the schema's keys.
func (s *Schema[T]) Read(r *Reader, v *Value) T {
	return s.ReadFields(r.Object(v, s.Shape))
}

// ReadFields reads the schema's fields from an object that may have others too.
func (s *Schema[T]) ReadFields(o Object) T {
	var result T
	for _, field := range s.fields {
		field.Read(o, &result)
	}
	return result
}

// Write returns a map of the fields that are not at their defaults.
func (s *Schema[T]) Write(from T) *Value {
	v := NewMap()
	for _, field := range s.fields {
		v.Set(field.Key, field.Write(&from))
	}
	return v
}
