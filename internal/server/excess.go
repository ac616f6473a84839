package server

import (
	"context"
	"errors"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"github.com/berth/berth/internal/input/refusal"
)

// An excess is a limit on counts that a request is past. Connect calls every error
// of a codec invalid_argument. So the codec marks the message in place of decoding
// it, and an interceptor gives the refusal, with the code of a limit.
type excess uint64

const (
	tooManyListed excess = iota + 1
	tooManyValues
	tooManyObjects
)

// excessField is in protobuf's reserved range, so no message can declare it.
const excessField = protowire.LastReservedNumber

var excessRefusals = map[excess]error{
	tooManyListed:  refusal.New(refusal.TooLarge, "the request lists more than the limit of %d jobs or nodes; send it in parts", mostListed),
	tooManyValues:  refusal.New(refusal.TooLarge, "the request has more than the limit of %d values; send it in parts", mostValues),
	tooManyObjects: refusal.New(refusal.TooLarge, "the request has more than the limit of %d objects; send it in parts", mostObjects),
}

func (e excess) mark(message proto.Message) {
	tag := protowire.AppendTag(nil, excessField, protowire.VarintType)
	message.ProtoReflect().SetUnknown(protowire.AppendVarint(tag, uint64(e)))
}

// markUnreadable takes the same way for a fault in decoding, which Connect would open with words of its own.
func markUnreadable(message proto.Message, fault error) {
	tag := protowire.AppendTag(nil, excessField, protowire.BytesType)
	message.ProtoReflect().SetUnknown(protowire.AppendString(tag, fault.Error()))
}

// refuseMarked gives nil for a message that was decoded.
func refuseMarked(message any) error {
	unknown := message.(proto.Message).ProtoReflect().GetUnknown()
	number, kind, size := protowire.ConsumeTag(unknown)
	if number != excessField {
		return nil
	}
	if kind == protowire.BytesType {
		fault, _ := protowire.ConsumeString(unknown[size:])
		return connect.NewError(connect.CodeInvalidArgument, errors.New(validText(fault)))
	}
	value, _ := protowire.ConsumeVarint(unknown[size:])
	return excessRefusals[excess(value)]
}

// excesses is the interceptor that keeps marked messages from the handlers.
type excesses struct{}

func (excesses) WrapUnary(next connect.UnaryFunc) connect.UnaryFunc {
	return func(ctx context.Context, r connect.AnyRequest) (connect.AnyResponse, error) {
		if err := refuseMarked(r.Any()); err != nil {
			return nil, err
		}
		return next(ctx, r)
	}
}

func (excesses) WrapStreamingHandler(next connect.StreamingHandlerFunc) connect.StreamingHandlerFunc {
	return func(ctx context.Context, conn connect.StreamingHandlerConn) error {
		return next(ctx, countedConn{conn})
	}
}

func (excesses) WrapStreamingClient(next connect.StreamingClientFunc) connect.StreamingClientFunc {
	return next
}

type countedConn struct{ connect.StreamingHandlerConn }

func (c countedConn) Receive(message any) error {
	if err := c.StreamingHandlerConn.Receive(message); err != nil {
		return err
	}
	return refuseMarked(message)
}
