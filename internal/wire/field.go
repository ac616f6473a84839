// Package wire converts between Berth's vocabulary and its protobuf messages.
//
// A result may share slices and maps with its argument. Decoding accepts nil,
// and judges nothing that the vocabulary's own checks can: it fails only where
// text must be parsed. The lists and maps of report types are never nil, so
// that their JSON shows [] and {}; those of other types are nil when empty.
package wire

import (
	"fmt"
	"math"
	"strconv"
	"time"

	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/berth/berth/job"
)

// Each converts every item of a list. An empty list gives nil.
func Each[A, B any](list []A, convert func(A) B) []B {
	if len(list) == 0 {
		return nil
	}
	converted := make([]B, len(list))
	for i, item := range list {
		converted[i] = convert(item)
	}
	return converted
}

// tryEach is Each for a conversion that can fail. The error names the item.
func tryEach[A, B any](field string, list []A, convert func(A) (B, error)) ([]B, error) {
	if len(list) == 0 {
		return nil, nil
	}
	converted := make([]B, len(list))
	for i, item := range list {
		var err error
		if converted[i], err = convert(item); err != nil {
			return nil, &job.FieldError{Field: fmt.Sprintf("%s[%d]", field, i), Err: err}
		}
	}
	return converted, nil
}

func eachValue[A, B any](values map[string]A, convert func(A) B) map[string]B {
	if len(values) == 0 {
		return nil
	}
	converted := make(map[string]B, len(values))
	for key, value := range values {
		converted[key] = convert(value)
	}
	return converted
}

func listed[T any](list []T) []T {
	if list == nil {
		return []T{}
	}
	return list
}

func mapped[T any](values map[string]T) map[string]T {
	if values == nil {
		return map[string]T{}
	}
	return values
}

// EncodeInt saturates, so that a number past every limit cannot wrap to one within them.
func EncodeInt(n int) int32 { return int32(max(math.MinInt32, min(n, math.MaxInt32))) }

// DecodeInt undoes EncodeInt.
func DecodeInt(n int32) int { return int(n) }

// EncodeOptional is EncodeInt for a number that may be absent.
func EncodeOptional(n *int) *int32 {
	if n == nil {
		return nil
	}
	return new(EncodeInt(*n))
}

// DecodeOptional undoes EncodeOptional.
func DecodeOptional(n *int32) *int {
	if n == nil {
		return nil
	}
	return new(int(*n))
}

// EncodeDuration gives nil for zero. AsDuration undoes it.
func EncodeDuration(d time.Duration) *durationpb.Duration {
	if d == 0 {
		return nil
	}
	return durationpb.New(d)
}

// EncodeTime gives nil for the zero time.
func EncodeTime(t time.Time) *timestamppb.Timestamp {
	if t.IsZero() {
		return nil
	}
	return timestamppb.New(t)
}

// DecodeTime undoes EncodeTime, in UTC.
func DecodeTime(m *timestamppb.Timestamp) time.Time {
	if m == nil {
		return time.Time{}
	}
	return m.AsTime()
}

type enum interface {
	~int32
	Descriptor() protoreflect.EnumDescriptor
}

// encodeWord finds the value that is spelt as word. An unknown word becomes a
// number that no enum has: it must fail a later check, not pass as the default.
func encodeWord[E enum, W ~string](word W) E {
	var zero E
	if word == "" {
		return zero
	}
	if value := zero.Descriptor().Values().ByName(protoreflect.Name(word)); value != nil {
		return E(value.Number())
	}
	return -1
}

func decodeWord[W ~string, E enum](e E) W {
	if e == 0 {
		return ""
	}
	if value := e.Descriptor().Values().ByNumber(protoreflect.EnumNumber(e)); value != nil {
		return W(value.Name())
	}
	return W(strconv.Itoa(int(e)))
}
