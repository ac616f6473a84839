package yarn

import (
	"net/http"
	"strings"
	"testing"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/proto"

	yarnpb "github.com/berth/berth/api/yarn"
	"github.com/berth/berth/api/yarn/yarnpbconnect"
)

// The requests are bytes, so that the test holds the field numbers too.
func field(number byte, content string) string {
	return string([]byte{number<<3 | 2, byte(len(content))}) + content
}

func onNode(host, rest string) string { return field(2, field(1, field(1, host))+rest) }

func (s *site) call(t *testing.T, wire string) (http.Header, error) {
	t.Helper()
	var request yarnpb.NodesToAttributesMappingRequestProto
	if err := proto.Unmarshal([]byte(wire), &request); err != nil {
		t.Fatal(err)
	}
	ctx, call := connect.NewClientContext(t.Context())
	_, err := yarnpbconnect.NewResourceManagerAdministrationProtocolServiceClient(s.Client(), s.URL, connect.WithGRPC()).MapAttributesToNodes(ctx, &request)
	return call.ResponseHeader(), err
}

func TestRPC(t *testing.T) {
	s := newSite(t)
	named := field(1, "a")
	for wire, want := range map[string]string{
		onNode("n1", ""): "replace n1[]",
		field(1, "UPDATE") + onNode("n1", field(2, named+field(3, "8"))):    "update n1[a=8]",
		field(1, "add") + onNode("n1", field(2, named+"\x10\x01")):          "update n1[a:STRING=]",
		onNode("n1", field(2, named+"\x10\x02")+field(2, named+"\x10\x03")): "replace n1[a:NUMBER= a:VERSION=]",
		field(1, "remove") + onNode("*", field(2, named)) + "\x18\x01":      "remove! *[a=]",
		field(2, field(1, field(1, "::1")+"\x10\x50")):                      "replace [::1]:80[]",
	} {
		if _, err := s.call(t, wire); err != nil {
			t.Errorf("%s: %v", want, err)
		} else if got := s.took(); got != want {
			t.Errorf("got %s; want %s", got, want)
		}
	}
	header, err := s.call(t, onNode("new", ""))
	if got := header.Get(warningHeader); err != nil || got != `"n\u00e9" has not joined` {
		t.Errorf("the warning is %q, %v", got, err)
	}
}

func TestABadRPCNeverReachesTheCluster(t *testing.T) {
	s := newSite(t)
	for wire, want := range map[string]string{
		"":                                    "names no node",
		field(1, "delete") + onNode("n1", ""): "is not an operation",
		field(1, "") + onNode("n1", ""):       "is not an operation",
		field(2, ""):                          "nodeId has no host",
		"\x08\x02" + onNode("n1", ""):         "RequestProto has no field 1 of the type sent",
		onNode("n1", field(3, field(1, "a"))): "NodeIdToAttributesProto has no field 3",
		field(2, field(1, field(1, "n1")+field(3, "x"))):    "NodeIdProto has no field 3",
		onNode("n1", field(2, field(1, "a")+field(4, "x"))): "NodeAttributeProto has no field 4",
		onNode("n1", field(2, field(1, "a")+"\x10\x09")):    `n1: a: "9" is not a type`,
	} {
		_, err := s.call(t, wire)
		if took := s.took(); connect.CodeOf(err) != connect.CodeInvalidArgument || !strings.Contains(err.Error(), want) || took != "" {
			t.Errorf("got %v %s; want %s", err, took, want)
		}
	}
	for _, contentType := range []string{"application/json", "application/json; charset=utf-8"} {
		status, reply := s.send(t, "POST /"+ServiceName+"/mapAttributesToNodes",
			`{"nodeToAttributes": [{"nodeId": {"host": "n1"}, "nodeAtributes": []}]}`, "Content-Type", contentType)
		if took := s.took(); status != http.StatusBadRequest || !strings.Contains(reply, "did you mean") || took != "" {
			t.Errorf("%s: got %d %s %s", contentType, status, reply, took)
		}
	}
}

func TestRPCCodes(t *testing.T) {
	s := newSite(t)
	for node, want := range map[string]connect.Code{
		"invalid": connect.CodeInvalidArgument, "unknown": connect.CodeNotFound, "clash": connect.CodeFailedPrecondition,
		"denied": connect.CodePermissionDenied, "outage": connect.CodeUnavailable,
	} {
		if _, err := s.call(t, onNode(node, "")); connect.CodeOf(err) != want {
			t.Errorf("%s: got %v; want %v", node, err, want)
		}
	}
}
