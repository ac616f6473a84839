package yarn

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	yarnpb "github.com/berth/berth/api/yarn"
	"github.com/berth/berth/api/yarn/yarnpbconnect"
	"github.com/berth/berth/fleet"
	"github.com/berth/berth/internal/input/refusal"
	"github.com/berth/berth/internal/wire/strictjson"
)

// ServiceName is the full name of the RPC's service, for reflection.
const ServiceName = yarnpbconnect.ResourceManagerAdministrationProtocolServiceName

// YARN's response is empty, so warnings travel as headers, of which clients
// accept only a few kilobytes.
const (
	warningHeader     = "Berth-Warning"
	maxWarningHeaders = 8
	maxWarningBytes   = 500
)

// RPC serves mapAttributesToNodes over gRPC, gRPC-Web and Connect.
func RPC(backend Backend, options ...connect.HandlerOption) (path string, h http.Handler) {
	return yarnpbconnect.NewResourceManagerAdministrationProtocolServiceHandler(service{backend},
		strictjson.Codecs(), connect.WithReadMaxBytes(maxRequest), connect.WithHandlerOptions(options...))
}

type service struct{ backend Backend }

func (s service) MapAttributesToNodes(ctx context.Context, request *yarnpb.NodesToAttributesMappingRequestProto) (*yarnpb.NodesToAttributesMappingResponseProto, error) {
	change, err := changeOf(request)
	if err != nil {
		return nil, connect.NewError(connect.CodeInvalidArgument, err)
	}
	warnings, err := s.backend.Change(ctx, change)
	if err != nil {
		return nil, rpcError(err)
	}
	if call, ok := connect.CallInfoForHandlerContext(ctx); ok {
		more := len(warnings) - maxWarningHeaders
		if more > 0 {
			warnings = append(warnings[:maxWarningHeaders:maxWarningHeaders], fmt.Sprintf("and %d more", more))
		}
		for _, warning := range warnings {
			ascii := strconv.QuoteToASCII(warning)
			ascii = strings.ReplaceAll(ascii[1:len(ascii)-1], `\"`, `"`)
			call.ResponseHeader().Add(warningHeader, ascii[:min(len(ascii), maxWarningBytes)])
		}
	}
	return &yarnpb.NodesToAttributesMappingResponseProto{}, nil
}

var rpcCodes = map[refusal.Class]connect.Code{
	0:                connect.CodeUnavailable,
	refusal.Invalid:  connect.CodeInvalidArgument,
	refusal.NotFound: connect.CodeNotFound,
	refusal.Conflict: connect.CodeFailedPrecondition,
	refusal.Denied:   connect.CodePermissionDenied,
	refusal.TooLarge: connect.CodeResourceExhausted,
}

func rpcError(err error) error {
	if _, ok := errors.AsType[*connect.Error](err); ok {
		return err
	}
	return connect.NewError(rpcCodes[refusal.ClassOf(err)], err)
}

var operationNames = map[string]fleet.Operation{
	"replace": fleet.Replace, "update": fleet.Update, "add": fleet.Update, "remove": fleet.Remove,
}

func changeOf(request *yarnpb.NodesToAttributesMappingRequestProto) (fleet.Change, error) {
	change := fleet.Change{
		Operation:          operationNames[strings.ToLower(strings.TrimSpace(request.GetOperationName()))],
		FailOnUnknownNodes: request.GetFailOnUnknownNodes(),
	}
	if err := checkKnown(request); err != nil {
		return change, err
	}
	if change.Operation == "" {
		return change, fmt.Errorf("operationName: %.80q is not an operation; use replace, update or remove", request.GetOperationName())
	}
	if len(request.NodeToAttributes) == 0 {
		return change, errNoNodes
	}
	for i, entry := range request.NodeToAttributes {
		node, err := nodeOf(entry)
		if err != nil {
			return change, fmt.Errorf("nodeToAttributes[%d]: %w", i, err)
		}
		change.Nodes = append(change.Nodes, node)
	}
	return change, nil
}

func nodeOf(entry *yarnpb.NodeIdToAttributesProto) (fleet.NodeAttributes, error) {
	id := entry.GetNodeId()
	node := fleet.NodeAttributes{Node: nodeName(id.GetHost(), int(id.GetPort()))}
	if err := checkKnown(entry, id); err != nil {
		return node, err
	}
	if strings.TrimSpace(id.GetHost()) == "" {
		return node, errors.New("nodeId has no host; name a node, or * to remove from every node")
	}
	for _, a := range entry.NodeAttributes {
		if err := checkKnown(a); err != nil {
			return node, err
		}
		attribute := fleet.Attribute{Name: a.GetAttributeName(), Value: a.GetAttributeValue()}
		// The getter gives STRING for an omitted type, which must inherit.
		if a.AttributeType != nil {
			var err error
			if attribute.Type, err = fleet.ParseType(a.AttributeType.String()); err != nil {
				return node, fmt.Errorf("%s: %s: %w", node.Node, attribute.Name, err)
			}
		}
		node.Attributes = append(node.Attributes, attribute)
	}
	return node, nil
}

// checkKnown refuses what protobuf sets aside. Attributes sent under another
// number would otherwise read as none, and a replace would wipe the node.
func checkKnown(messages ...proto.Message) error {
	for _, message := range messages {
		m := message.ProtoReflect()
		unknown := m.GetUnknown()
		if len(unknown) > 0 {
			number, _, _ := protowire.ConsumeTag(unknown)
			return fmt.Errorf("%s has no field %d of the type sent; build the client from this server's attributes.proto", m.Descriptor().Name(), number)
		}
	}
	return nil
}
