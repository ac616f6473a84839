package server_test

import (
	"bytes"
	"encoding/binary"
	"io"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	berthv1 "github.com/berth/berth/api/berth/v1"
	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/daemon"
	"github.com/berth/berth/internal/daemon/daemontest"
	"github.com/berth/berth/internal/server"
)

const api = "/berth.v1.BerthService/"

func start(t *testing.T) *daemontest.Server {
	t.Helper()
	t.Parallel()
	return daemontest.Start(t, daemon.Config{})
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func request(t *testing.T, s *daemontest.Server, token, method, path, contentType string, body io.Reader) *http.Request {
	t.Helper()
	r, err := http.NewRequestWithContext(t.Context(), method, "http://"+s.Addr+path, body)
	check(t, err)
	r.Header.Set("Content-Type", contentType)
	if token != "" {
		r.Header.Set("Authorization", "Bearer "+token)
	}
	return r
}

func send(t *testing.T, over *http.Client, r *http.Request) (int, string) {
	t.Helper()
	reply, err := over.Do(r)
	check(t, err)
	defer reply.Body.Close()
	body, err := io.ReadAll(reply.Body)
	check(t, err)
	// Protobuf's JSON varies its spaces.
	return reply.StatusCode, strings.ReplaceAll(string(body), `, "`, `,"`)
}

// expect sends the admin's request over HTTP/1.1.
func expect(t *testing.T, s *daemontest.Server, method, path, contentType, body string, status int, parts ...string) {
	t.Helper()
	got, text := send(t, http.DefaultClient, request(t, s, s.AdminToken, method, path, contentType, strings.NewReader(body)))
	for _, part := range parts {
		if got != status || !strings.Contains(text, part) {
			t.Errorf("%s %s %.80s gave %d %s\nwant %d with %s", method, path, body, got, text, status, part)
		}
	}
}

func envelope(message string) string {
	return string(binary.BigEndian.AppendUint32([]byte{0}, uint32(len(message)))) + message
}

func tool(t *testing.T, name string) string {
	path, err := exec.LookPath(name)
	if err != nil && os.Getenv("CI") != "true" {
		t.Skipf("install %s to run this test", name)
	}
	check(t, err)
	return path
}

func TestTheManualsCurlCommandsWork(t *testing.T) {
	s := start(t)
	tool(t, "curl")
	tool(t, "jq")
	manual, err := os.ReadFile("../../docs/reference/api.md")
	check(t, err)
	script := regexp.MustCompile("(?s)```sh\n(call\\(\\).*?)```").FindSubmatch(manual)[1]
	promised := regexp.MustCompile("(?s)```sh\n(promise=.*?)```").FindSubmatch(manual)[1]
	shell := exec.CommandContext(t.Context(), "sh", "-ec", string(script)+string(promised))
	shell.Env = []string{"PATH=" + os.Getenv("PATH"), "BERTH_ADDR=http://" + s.Addr, "BERTH_TOKEN=" + s.AdminToken}
	out, err := shell.CombinedOutput()
	for _, part := range []string{`"outcome":"CREATED"`, `"done":true`, `"node":"n1"`, `"stops":[{"job":"db"`, `"drift":[]`, `"index":0`} {
		if err != nil || !bytes.Contains(out, []byte(part)) {
			t.Fatalf("%v; want %s in:\n%s", err, part, out)
		}
	}
	for _, route := range server.Routes {
		if call, ok := strings.CutPrefix(route, api); ok && !bytes.Contains(manual, []byte("`"+call+"`")) {
			t.Errorf("the manual does not name %s", call)
		}
	}
}

func TestGrpcurlFindsAndCallsEachService(t *testing.T) {
	s := start(t)
	s.AddNodes(1)
	grpcurl := tool(t, "grpcurl")
	for _, call := range [][]string{
		{"hadoop.yarn.ResourceManagerAdministrationProtocolService", s.Addr, "list"},
		{"{}", "-d", `{"nodeToAttributes": [{"nodeId": {"host": "n1"}, "nodeAttributes": [{"attributeName": "java", "attributeValue": "17"}]}]}`,
			s.Addr, "hadoop.yarn.ResourceManagerAdministrationProtocolService/mapAttributesToNodes"},
		{`"java": "17"`, "-d", `{"node": "n1"}`, s.Addr, "berth.v1.BerthService/GetNode"},
		{`"SERVING`, s.Addr, "grpc.health.v1.Health/Check"},
	} {
		args := append([]string{"-plaintext", "-H", "Authorization: Bearer " + s.AdminToken}, call[1:]...)
		if out, err := exec.CommandContext(t.Context(), grpcurl, args...).CombinedOutput(); err != nil || !strings.Contains(string(out), call[0]) {
			t.Errorf("%v gave %v: %s", call[1:], err, out)
		}
	}
}

func TestAMisspeltFieldIsNeverAnEmptyReplace(t *testing.T) {
	s := start(t)
	s.AddNodes(1)
	for _, contentType := range []string{"application/json", "application/json; charset=utf-8", "application/json;charset=UTF-8"} {
		expect(t, s, "POST", api+"ChangeAttributes", contentType, `{"change": {"operation": "replace", "nodes": [{"node": "n1", "atributes": []}]}}`,
			400, `change.nodes[0]: no field \"atributes\"; did you mean \"attributes\"?`)
	}
	expect(t, s, "GET", "/ws/v1/cluster/nodes/n1", "", "", 200, `"name":"rack"`)
}

func TestBadRequestsSayWhatToMend(t *testing.T) {
	s := start(t)
	for _, c := range []struct {
		call, body string
		status     int
		want       string
	}{
		{"Submit", `{}`, 400, "jobs: it is missing"},
		{"Submit", `{"jobs": [{"hold": true, "resources": {"memory": "lots"}}]}`, 400, "jobs[0]: resources: memory:"},
		{"Submit", `{"jobs": [{"hold": true, "affinities": [{"kind": 9, "type": "REQUIRED", "selector": "a"}]}]}`, 400, "is not a kind"},
		{"Scale", `{"job": "db"}`, 400, "count: it is missing"},
		{"Cordon", `{}`, 400, "nodes: it is missing"},
		{"ChangeAttributes", `{}`, 400, "change: it is missing"},
		{"ChangeAttributes", `{"change": {"nodes": [{"node": "n1"}]}}`, 400, "replace"},
		{"Explain", `{}`, 400, "job: it is missing"},
		{"GetJob", `{"job": "a", "jobId": "b"}`, 400, "give one of the two"},
		{"ListJobs", `{"pageToken": "!"}`, 400, "pageToken"},
		{"CreateToken", `{"name": "a", "role": "root"}`, 400, "is not a role"},
		{"ListNode", `{}`, 404, "did you mean"},
	} {
		expect(t, s, "POST", api+c.call, "application/json", c.body, c.status, c.want)
	}
	expect(t, s, "POST", api+"ListNodes", "application/x-www-form-urlencoded", "{}", 400, "Content-Type: application/json")
	expect(t, s, "GET", api+"ListNodes", "", "", 400, "a call is a POST")
}

func TestAWaitThatRunsOutIsNoError(t *testing.T) {
	s := start(t)
	expect(t, s, "POST", api+"Submit", "application/json", `{"jobs": [{"name": "db", "hold": true}]}`, 200, `"state":"PENDING"`)
	expect(t, s, "POST", api+"Wait", "application/json", `{"job": "db", "timeout": "0.01s"}`, 200, `"done":false`, `"waiting":1`)
	expect(t, s, "POST", api+"Logs", "application/connect+json", envelope(`{"job": "db"}`), 200, `"jobId":"`, "\x02\x00\x00\x00\x02{}")
}

func TestARequestPastTheLimitIsRefusedUnread(t *testing.T) {
	s := start(t)
	body, never := io.Pipe()
	defer never.Close()
	r := request(t, s, s.AdminToken, "POST", api+"Submit", "application/json", body)
	r.ContentLength = 64<<20 + 1
	if status, text := send(t, h2c(t), r); status != 429 || !strings.Contains(text, "the limit is 64 MiB") {
		t.Errorf("got %d %s", status, text)
	}
	// A stream's message states its own size.
	expect(t, s, "POST", api+"Logs", "application/connect+json", "\x00\x04\x00\x00\x01", 200, "resource_exhausted")
}

func TestASmallRequestCannotAskForMuchMemory(t *testing.T) {
	s := start(t)
	for jobs, want := range map[int]string{100_001: "more than the limit of 100000 jobs", 100_000: "jobs[0]: resources"} {
		status := 400
		if jobs > 100_000 {
			status = 429
		}
		// The first job is faulty, so that a request within the limit goes no further.
		expect(t, s, "POST", api+"Plan", "application/json", `{"jobs": [{"resources": {"cpu": "[,\",{"}}`+strings.Repeat(",{}", jobs-1)+"]}", status, want)
		request := &berthv1.PlanRequest{Jobs: make([]*berthv1.Job, jobs)}
		request.Jobs[0] = &berthv1.Job{Resources: map[string]string{"cpu": "x"}}
		data, err := proto.Marshal(request)
		check(t, err)
		expect(t, s, "POST", api+"Plan", "application/proto", string(data), status, want)
	}
	const tooMany = "more than the limit of 5000000 values"
	expect(t, s, "POST", api+"Plan", "application/json", `{"jobs": [{"affinities": [{}`+strings.Repeat(",{}", 5_000_000)+"]}]}", 429, tooMany)
	emptyRules := bytes.Repeat([]byte{10<<3 | 2, 0}, 5_000_000)
	expect(t, s, "POST", api+"Plan", "application/proto", string(protowire.AppendBytes([]byte{1<<3 | 2}, emptyRules)), 429, tooMany)
	expect(t, s, "POST", api+"Plan", "application/proto", string(protowire.AppendBytes([]byte{1<<3 | 2}, emptyRules[:3_000_000])), 429, "1500000 objects")
	list := `{"x": [0` + strings.Repeat(",0", 100_000) + "]}"
	framed := string(binary.BigEndian.AppendUint32([]byte{0}, uint32(len(list)))) + list
	expect(t, s, "POST", api+"Logs", "application/connect+json", framed, 200, "resource_exhausted", "limit of 100000")
}

func TestMetricsCountTheCluster(t *testing.T) {
	s := start(t)
	s.AddNodes(2)
	expect(t, s, "POST", api+"Submit", "application/json", `{"jobs": [{"hold": true, "count": 3, "resources": {"cpu": "8"}}]}`, 200, "CREATED")
	if _, err := s.Admin.Job(t.Context(), client.Named("nothing")); err == nil {
		t.Error("a job was found")
	}
	expect(t, s, "GET", "/metrics", "", "", 200,
		`berth_nodes{state="up"} 2`, `berth_instances{state="active"} 2`, `berth_instances{state="waiting"} 1`, "berth_jobs 1", "berth_leader 1",
		`berth_usage_seconds_total{owner="admin",resource="gpu",team=""} 0`,
		`berth_requests_total{code="not_found",method="GetJob"} 1`, `berth_request_duration_seconds_count{method="Submit"} 1`)
}
