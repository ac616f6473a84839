// Package strictjson is protobuf's JSON for requests that people write.
// Connect's own codec drops what it does not know, which would turn a misspelt
// list of attributes into an empty one, and so wipe a node.
package strictjson

import (
	"bytes"
	"fmt"
	"strings"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
)

// Codecs replaces Connect's JSON codec under both of its names.
func Codecs() connect.HandlerOption {
	return connect.WithHandlerOptions(connect.WithCodec(codec("json")), connect.WithCodec(codec("json; charset=utf-8")))
}

// Marshal spells out false, zero and empty lists.
func Marshal(message proto.Message) ([]byte, error) {
	return protojson.MarshalOptions{EmitDefaultValues: true}.Marshal(message)
}

// Unmarshal refuses an unknown field or enum name with its place and the word
// that was probably meant. No text at all reads as {}.
func Unmarshal(data []byte, into proto.Message) error {
	data = bytes.TrimPrefix(data, []byte("\uFEFF"))
	if len(bytes.TrimSpace(data)) == 0 {
		data = []byte("{}")
	}
	err := protojson.Unmarshal(data, into)
	if err == nil {
		return nil
	}
	if fault := diagnose(data, into.ProtoReflect().Descriptor()); fault != nil {
		return fault
	}
	// The library varies the space after its prefix, on purpose.
	return fmt.Errorf("bad JSON: %s", strings.TrimSpace(strings.TrimPrefix(err.Error(), "proto:")))
}

type codec string

func (c codec) Name() string { return string(c) }

func (codec) Marshal(value any) ([]byte, error) {
	message, ok := value.(proto.Message)
	if !ok {
		return nil, fmt.Errorf("%T is not a protobuf message", value)
	}
	return Marshal(message)
}

func (codec) Unmarshal(data []byte, value any) error {
	message, ok := value.(proto.Message)
	if !ok {
		return fmt.Errorf("%T is not a protobuf message", value)
	}
	return Unmarshal(data, message)
}
