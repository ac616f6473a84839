package server

import (
	"connectrpc.com/connect"
	"github.com/klauspost/compress/gzip"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/berth/berth/internal/wire/strictjson"
)

// A limit on bytes does not bound memory: an empty job takes two bytes in a
// request and hundreds once decoded. So a large request is counted first.
const (
	// mostListed bounds a request's own lists, such as its jobs or nodes.
	mostListed = 100_000
	// mostValues bounds the fields and entries at any depth. Ten attributes for each node of a full fleet fit.
	mostValues = 5_000_000
	// mostObjects bounds those of them that are messages, which cost many times more.
	mostObjects = 1_500_000
)

type tally struct{ listed, values, objects int }

// excess gives the first limit that the tally is past, if any.
func (t tally) excess() excess {
	switch {
	case t.listed > mostListed:
		return tooManyListed
	case t.values > mostValues:
		return tooManyValues
	case t.objects > mostObjects:
		return tooManyObjects
	}
	return 0
}

// countJSON needs no parser: each value but the first of its list or object follows a comma.
func countJSON(data []byte, _ protoreflect.MessageDescriptor) (t tally) {
	depth, quoted, inList := 0, false, false
	for i := 0; i < len(data); i++ {
		switch c := data[i]; {
		case c == '\\':
			i++
		case c == '"':
			quoted = !quoted
		case quoted:
		case c == '}' || c == ']':
			depth--
		case c == '{' || c == '[' || c == ',':
			if c == '{' {
				t.objects++
			}
			if c != ',' {
				if depth++; depth == 2 {
					inList = c == '['
				}
			}
			if t.values++; depth == 2 && inList {
				t.listed++
			}
		}
	}
	return t
}

// countBinary stops at a fault, which the decoder then reports. No message of
// the API contains itself, so the depth is bounded.
func countBinary(data []byte, message protoreflect.MessageDescriptor) (t tally) {
	for len(data) > 0 {
		number, kind, tag := protowire.ConsumeTag(data)
		if tag < 0 {
			break
		}
		size := protowire.ConsumeFieldValue(number, kind, data[tag:])
		if size < 0 {
			break
		}
		t.values++
		if field := message.Fields().ByNumber(number); field != nil && kind == protowire.BytesType {
			if field.IsList() {
				t.listed++
			}
			if field.Message() != nil {
				inner, _ := protowire.ConsumeBytes(data[tag:])
				within := countBinary(inner, field.Message())
				t.values, t.objects = t.values+within.values, t.objects+within.objects
				if !field.IsMap() {
					t.objects++
				}
			}
		}
		data = data[tag+size:]
	}
	return t
}

// codecs are strict JSON and binary protobuf, each with that count before it.
// A handler that has them must also have the interceptor [excesses].
func codecs() connect.HandlerOption {
	return connect.WithHandlerOptions(
		connect.WithCodec(codec{"proto", countBinary, proto.Unmarshal, proto.Marshal}),
		connect.WithCodec(codec{"json", countJSON, strictjson.Unmarshal, strictjson.Marshal}),
		connect.WithCodec(codec{"json; charset=utf-8", countJSON, strictjson.Unmarshal, strictjson.Marshal}),
	)
}

// quickGzip packs a long list in a fraction of the time of the default level, which takes longer than making the list.
func quickGzip() connect.HandlerOption {
	newReader := func() connect.Decompressor { return &gzip.Reader{} }
	newWriter := func() connect.Compressor {
		writer, _ := gzip.NewWriterLevel(nil, gzip.BestSpeed) // only a wrong level fails
		return writer
	}
	return connect.WithCompression("gzip", newReader, newWriter)
}

// codec is given only generated messages.
type codec struct {
	name      string
	count     func([]byte, protoreflect.MessageDescriptor) tally
	unmarshal func([]byte, proto.Message) error
	marshal   func(proto.Message) ([]byte, error)
}

func (c codec) Name() string { return c.name }

func (c codec) Marshal(value any) ([]byte, error) { return c.marshal(value.(proto.Message)) }

func (c codec) Unmarshal(data []byte, value any) error {
	message := value.(proto.Message)
	if len(data) > mostListed {
		if excess := c.count(data, message.ProtoReflect().Descriptor()).excess(); excess != 0 {
			excess.mark(message)
			return nil
		}
	}
	if err := c.unmarshal(data, message); err != nil {
		markUnreadable(message, err)
	}
	return nil
}
