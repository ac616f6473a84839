package server_test

import (
	"errors"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/server"
	"github.com/berth/berth/job"
)

func h2c(t *testing.T) *http.Client {
	transport := &http.Transport{Protocols: new(http.Protocols)}
	transport.Protocols.SetUnencryptedHTTP2(true)
	t.Cleanup(transport.CloseIdleConnections)
	return &http.Client{Transport: transport}
}

// allowed says who gets past the gate. It is written out apart from the server's own table.
var allowed = map[string][]string{
	"none viewer user admin node": {"GET /healthz", "GET /readyz", "GET /", "GET /static/icon.svg", "DELETE /session", "/grpc.health.v1.Health/Check"},
	"viewer user admin": {
		"GetInfo", "GetJob", "ListJobs", "CountJobs", "DescribeJob", "GetInstance", "ListInstances", "GetNode", "ListNodes", "ListAttributes", "ListEvents",
		"GetSnapshot", "ListOwners", "ListTeams", "GetUsage", "Plan", "Explain", "Wait", "GetEndpoints", "WatchEndpoints", "Watch", "FollowEvents", "GET /metrics", "GET /discovery", "GET /ws/v1/cluster/nodes", "GET /ws/v1/cluster/nodes/n1",
		"FindNodes", "GetQueue", "WatchFleet", "CreateTicket",
		"GetSchedule", "ListDevices", "ListOutages",
		"/grpc.reflection.v1.ServerReflection/ServerReflectionInfo", "/grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo",
	},
	"user admin": {"Submit", "Stop", "Scale", "SetPriority", "Renew", "SetMaxRunning", "Retry", "Rollback", "Rebalance", "Logs", "Tunnel", "Upload"},
	"admin": {
		"Resume", "AddNodes", "RemoveNodes", "Cordon", "Uncordon", "Drain", "ChangeAttributes", "Retype",
		"SetOwner", "SetTeam", "CreateToken", "ListTokens", "RevokeToken", "RotateAuthority", "Backup", "/hadoop.yarn.ResourceManagerAdministrationProtocolService/mapAttributesToNodes",
		"PUT /ws/v1/cluster/replace-attributes-on-nodes", "POST /ws/v1/cluster/update-attributes-on-nodes",
		"DELETE /ws/v1/cluster/remove-attributes-on-node", "POST /ws/v1/cluster/remove-attributes-on-nodes",
	},
	"admin node": {"/berth.agent.v1.AgentService/Enroll", "/berth.agent.v1.AgentService/Attach", "/berth.agent.v1.AgentService/Tunnel", "/berth.agent.v1.AgentService/FetchUpload", "/berth.agent.v1.AgentService/CheckUploads"},
}

func TestEveryRouteAgainstEveryRole(t *testing.T) {
	s := start(t)
	tokens := map[string]string{"none": "", "revoked": s.Token(client.TokenRequest{Name: "gone", Role: client.RoleAdmin})}
	check(t, s.Admin.RevokeToken(t.Context(), tokens["revoked"]))
	for _, role := range []client.Role{client.RoleViewer, client.RoleUser, client.RoleAdmin, client.RoleNode} {
		tokens[string(role)] = s.Token(client.TokenRequest{Name: "someone", Role: role})
	}
	over := h2c(t)
	var tried []string
	for who, rows := range allowed {
		for _, row := range rows {
			method, path, ok := strings.Cut(row, " ")
			if !ok {
				method, path = "POST", row
			}
			if path[0] != '/' {
				path = api + path
			}
			tried = append(tried, path)
			for role, token := range tokens {
				// The body is malformed, so whoever is let in changes nothing.
				status, text := send(t, over, request(t, s, token, method, path, "application/json", strings.NewReader("{")))
				switch admitted := status != 401 && status != 403 && status < 500; {
				case strings.Contains(who, role) || strings.Contains(who, "none"):
					if !admitted || strings.Contains(text, "there is no route") {
						t.Errorf("%s as %s: got %d %s", row, role, status, text)
					}
				case status != map[bool]int{true: 401, false: 403}[role == "none" || role == "revoked"]:
					t.Errorf("%s as %s was not refused as it should be: got %d %s", row, role, status, text)
				case strings.HasPrefix(path, "/ws/") != strings.Contains(text, "RemoteException"):
					t.Errorf("%s as %s was refused in the wrong form: %s", row, role, text)
				}
			}
		}
	}
	for _, path := range append(procedures(t), server.Routes...) {
		if !slices.Contains(tried, path) {
			t.Errorf("%s has no row in this test", path)
		}
	}
}

func procedures(t *testing.T) (paths []string) {
	for _, name := range []protoreflect.FullName{"berth.v1.BerthService", "berth.agent.v1.AgentService", "hadoop.yarn.ResourceManagerAdministrationProtocolService"} {
		service, err := protoregistry.GlobalFiles.FindDescriptorByName(name)
		check(t, err)
		methods := service.(protoreflect.ServiceDescriptor).Methods()
		for i := range methods.Len() {
			paths = append(paths, "/"+string(name)+"/"+string(methods.Get(i).Name()))
		}
	}
	return paths
}

func TestAUserHasOnlyTheirOwnJobs(t *testing.T) {
	s := start(t)
	s.AddNodes(1)
	ctx := t.Context()
	alice := s.Client(client.Options{Token: s.Token(client.TokenRequest{Name: "alice", Role: client.RoleUser})})
	bobs := s.Token(client.TokenRequest{Name: "bob", Role: client.RoleUser})
	bob := s.Client(client.Options{Token: bobs})
	secret := job.Job{Name: "db", Hold: true, Env: map[string]string{"PASSWORD": "swordfish"}}
	_, err := alice.Submit(ctx, secret, client.RequestID("1"))
	check(t, err)
	instances, err := client.Collect(bob.Instances(ctx, client.InstanceQuery{}))
	check(t, err)

	logs := func(c *client.Client, q client.LogQuery) error {
		_, err := client.Collect(c.Logs(ctx, q))
		return err
	}
	for _, q := range []client.LogQuery{{Job: client.Named("db")}, {Job: client.ByID(instances[0].JobID)}, {Instance: instances[0].ID}} {
		check(t, errors.Join(logs(alice, q), logs(s.Admin, q)))
		if err := logs(bob, q); !errors.Is(err, client.ErrDenied) {
			t.Errorf("another's logs by %+v: %v", q, err)
		}
	}
	named, byID := client.Named("db"), client.ByID(instances[0].JobID)
	for _, err := range []error{
		bob.Stop(ctx, named), bob.Scale(ctx, named, 2), bob.Stop(ctx, named, client.DryRun(nil)), bob.Stop(ctx, byID), bob.Scale(ctx, byID, 2),
	} {
		if !errors.Is(err, client.ErrDenied) {
			t.Errorf("changing another's job: %v", err)
		}
	}
	if got, err := bob.Submit(ctx, secret, client.RequestID("1")); err == nil {
		t.Errorf("another's request id gave %+v", got)
	}

	for call, body := range map[string]string{"GetJob": `{"job": "db"}`, "ListJobs": "", "Wait": `{"job": "db", "untilPlaced": true}`} {
		for token, sees := range map[string]bool{alice.Token(): true, s.AdminToken: true, bobs: false} {
			status, text := send(t, http.DefaultClient, request(t, s, token, "POST", api+call, "application/json", strings.NewReader(body)))
			if status != 200 || strings.Contains(text, "swordfish") != sees {
				t.Errorf("%s: want the environment shown %t, got %d %s", call, sees, status, text)
			}
		}
	}
	for _, q := range []client.WatchQuery{{}, {Job: "db"}} {
		for update, err := range bob.Watch(ctx, q) {
			if err != nil || len(update.Jobs) != 1 || update.Jobs[0].Spec.Env != nil {
				t.Errorf("a watch gave %+v, %v", update, err)
			}
			break
		}
	}
}

func TestRevokingATokenEndsItsStreams(t *testing.T) {
	s := start(t)
	token := s.Token(client.TokenRequest{Name: "alice", Role: client.RoleUser})
	_, err := s.Client(client.Options{Token: token}).Submit(t.Context(), job.Job{Name: "db", Command: []string{"true"}})
	check(t, err)
	open := map[string]io.Reader{}
	for call, body := range map[string]string{"Watch": "{}", "FollowEvents": "{}", "Logs": `{"job": "db", "follow": true}`} {
		for _, over := range []*http.Client{http.DefaultClient, h2c(t)} {
			// The headers come with the first message, so the stream is under way.
			reply, err := over.Do(request(t, s, token, "POST", api+call, "application/connect+json", strings.NewReader(envelope(body))))
			check(t, err)
			defer reply.Body.Close()
			open[call+" over "+reply.Proto] = reply.Body
		}
	}
	check(t, s.Admin.RevokeToken(t.Context(), token))
	for stream, body := range open {
		if rest, err := io.ReadAll(body); err != nil || !strings.Contains(string(rest), `{"error":{"code":"unauthenticated"`) {
			t.Errorf("%s ended with %q, %v", stream, rest, err)
		}
	}
}
