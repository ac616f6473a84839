package yarn

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/berth/berth/fleet"
	"github.com/berth/berth/internal/input/refusal"
	"github.com/berth/berth/job"
	"github.com/berth/berth/report"
)

// site serves both interfaces over a backend that records what reaches it.
type site struct {
	*httptest.Server
	mu      sync.Mutex
	changes []string
}

// failures are the backend's answers for the nodes of these names.
var failures = map[string]error{
	"invalid": refusal.New(refusal.Invalid, "bad <value>"), "unknown": refusal.New(refusal.NotFound, "no such node"),
	"clash": refusal.New(refusal.Conflict, "other type"), "denied": refusal.New(refusal.Denied, "admins only"), "outage": errors.New("no leader"),
}

var listed = []report.Node{
	{
		ID: "n1", State: report.Up, Instances: 2, Capacity: job.Resources{CPU: 8000, Memory: 8 << 30}, Used: job.Resources{CPU: 1500, Memory: 1 << 30},
		Owned: []fleet.Attribute{{Name: "java", Value: "17", Type: fleet.String, Owner: fleet.OwnerAdmin}},
	},
	{ID: "n2", Host: "h2", State: report.Down, Attributes: map[string]string{"rack": "r1"}},
}

func newSite(t *testing.T) *site {
	s := new(site)
	backend := Backend{
		Change: func(_ context.Context, c fleet.Change) ([]string, error) {
			s.mu.Lock()
			defer s.mu.Unlock()
			s.changes = append(s.changes, brief(c))
			if c.Nodes[0].Node == "new" {
				return []string{`"né" has not joined`}, nil
			}
			return nil, failures[c.Nodes[0].Node]
		},
		Nodes: func(context.Context) ([]report.Node, error) { return listed, nil },
		Node:  func(_ context.Context, name string) (report.Node, error) { return listed[0], failures[name] },
	}
	mux := http.NewServeMux()
	mux.Handle("/ws/", REST(backend))
	mux.Handle(RPC(backend))
	s.Server = httptest.NewUnstartedServer(mux)
	s.EnableHTTP2 = true
	s.StartTLS()
	t.Cleanup(s.Close)
	return s
}

// took returns the changes since the last call.
func (s *site) took() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	changes := strings.Join(s.changes, "\n")
	s.changes = nil
	return changes
}

// send takes a line such as "PUT replace-attributes-on-nodes", and headers as names and values.
func (s *site) send(t *testing.T, line, body string, headers ...string) (int, string) {
	t.Helper()
	method, path, _ := strings.Cut(line, " ")
	if path[0] != '/' {
		path = clusterPath + path
	}
	request, err := http.NewRequestWithContext(t.Context(), method, s.URL+path, strings.NewReader(body))
	if err != nil {
		t.Fatal(err)
	}
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	response, err := s.Client().Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if err != nil {
		t.Fatal(err)
	}
	return response.StatusCode, strings.TrimSpace(strings.TrimPrefix(string(text), `<?xml version="1.0" encoding="UTF-8"?>`))
}

const replaceRoute = "PUT replace-attributes-on-nodes"

func inJSON(entries string) string { return `{"nodeToAttributeLabels": [` + entries + `]}` }
func inXML(entry string) string {
	return "<NodesToAttributesMapping>\n<nodeToAttributeLabels>" + entry + "</nodeToAttributeLabels></NodesToAttributesMapping>"
}

func TestRoutes(t *testing.T) {
	s := newSite(t)
	for line, want := range map[string]string{
		replaceRoute: "replace", "POST update-attributes-on-nodes": "update",
		"DELETE remove-attributes-on-node": "remove", "DELETE remove-attributes-on-nodes": "remove", "POST remove-attributes-on-node": "remove",
		replaceRoute + "?failOnUnknownNodes=true&user.name=yarn": "replace!", replaceRoute + "?failOnUnknownNodes=false": "replace",
	} {
		status, reply := s.send(t, line, inJSON(`{"nodeId": "n1", "nodeAttributes": [{"attributeName": "a"}]}`))
		if got := s.took(); status != http.StatusOK || reply != `{"warnings":[]}` || got != want+" n1[a=]" {
			t.Errorf("%s: %d %s, and the change is %q", line, status, reply, got)
		}
	}
	if _, reply := s.send(t, replaceRoute, inJSON(`{"nodeId": "new"}`)); reply != `{"warnings":["\"né\" has not joined"]}` {
		t.Errorf("the reply is %s", reply)
	}
}

func TestBodies(t *testing.T) {
	s := newSite(t)
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(`<?xml version="1.0" encoding="UTF-16"?>` + inXML("<nodeId>né</nodeId>"))
	if err != nil {
		t.Fatal(err)
	}
	for body, want := range map[string]string{
		inJSON(`{"nodeId": "n1:80", "nodeAttributes": [{"attributeName": "a", "attributeType": "version", "attributeValue": 3.10},
			{"attributeName": "b", "attributeType": null, "attributeValue": "x"}]}, {"nodeId": "n2", "nodeAttributes": []}`): "replace n1:80[a:VERSION=3.10 b=x] n2[]",
		inJSON(`{"nodeId": {"host": "::1", "port": 80}}, {"nodeId": {"host": "h", "port": 0}}, {"nodeId": "::2"}`):                "replace [::1]:80[] h[] [::2][]",
		"\ufeff" + `{"failOnUnknownNodes": true, "nodeToAttributes": {"nodeId": "n1", "nodeAttributes": {"attributeName": "a"}}}`: "replace! n1[a=]",
		inXML(`<nodeId><host>h</host><port>80</port></nodeId><!-- two -->
			<nodeAttributes><attributeName>a</attributeName><attributeValue>x &amp; <![CDATA[<y>]]></attributeValue></nodeAttributes>
			<nodeAttributes><attributeName>b</attributeName><attributeType>NUMBER</attributeType></nodeAttributes>
			</nodeToAttributeLabels><nodeToAttributeLabels><nodeId> n2 </nodeId><nodeAttributes/>`): "replace h:80[a=x & <y> b:NUMBER=] n2[]",
		`<?xml version="1.0" encoding="ISO-8859-1"?>` + inXML("<nodeId>n\xe9</nodeId>"): "replace né[]",
		wide: "replace né[]",
	} {
		status, reply := s.send(t, replaceRoute, body, "Content-Type", "application/x-www-form-urlencoded")
		if got := s.took(); status != http.StatusOK || got != want {
			t.Errorf("%s\ngot  %d %s %s\nwant %s", body, status, reply, got, want)
		}
	}
}

func TestABadBodyNeverReachesTheCluster(t *testing.T) {
	s := newSite(t)
	for body, want := range map[string]string{
		"":         "the body is empty",
		"{}":       "names no node",
		"null":     "names no node",
		inJSON(""): "names no node",
		"[]":       "a list has no place",
		inJSON(`{"nodeId": "n1", "nodeAtributes": []}`):                                                                    `node n1: no field "nodeAtributes"; did you mean "nodeAttributes"?`,
		inJSON(`{"nodeId": "n1", "NodeAttributes": []}`):                                                                   `did you mean "nodeAttributes"?`,
		inJSON(`{"nodeId": "n1", "nodeAttributes": [], "nodeAttributes": []}`):                                             "nodeAttributes is given twice",
		inJSON(`{"nodeId": "n1", "nodeAttributes": "a=1"}`):                                                                "expected the fields",
		inJSON(`{"nodeId": "n1", "nodeAttributes": {}}`):                                                                   "no attributeName",
		inJSON(`{"nodeId": "n1", "nodeAttributes": [null]}`):                                                               "no attributeName",
		inJSON(`{"nodeId": "n1", "nodeAttributes": {"attributeType": "INT"}}`):                                             "is not a type",
		inJSON(`{"nodeId": "n1", "nodeAttributes": {"attributeName": "a", "attributeValue": {}}}`):                         "attributeValue: expected text",
		inJSON(`{"nodeAttributes": []}`):                                                                                   "no nodeId",
		inJSON(`{"nodeId": {"port": 1}}`):                                                                                  "nodeId: give either",
		inJSON(`{"nodeId": "n` + "\xe9" + `"}`):                                                                            "not UTF-8",
		inJSON(`{"nodeId": "n1"}`) + "{}":                                                                                  "text follows",
		inJSON(`{"nodeId": "n1"},`):                                                                                        "bad JSON at byte",
		`{"nodeToAttributes": [{"nodeId": "n1"}`:                                                                           "ends too soon",
		`{"nodeToAttributes": [], "nodeToAttributeLabels": []}`:                                                            "given twice",
		`{"nodeToAttributes": {"nodeId": "n1"}, "failOnUnknownNodes": "maybe"}`:                                            "neither true nor false",
		inJSON(`{"nodeId": "n1", "nodeAttributes": [` + strings.Repeat(`{"attributeName": "a"},`, maxAttributes) + `{}]}`): "limit of 1024",
		strings.Repeat(" ", maxRequest+1):                                                                                  "limit of 64 MiB",
		"<nodes/>":                                                                                                         "the root element",
		"<NodesToAttributesMapping/>":                                                                                      "names no node",
		inXML("<nodeId>n1</nodeId><nodeAtributes/>"):                                                                       `did you mean "nodeAttributes"?`,
		inXML(`<nodeId>n1</nodeId><nodeAttributes attributeName="a"/>`):                                                    "write each field as an element",
		inXML("<nodeId>n1</nodeId><nodeAttributes>a=1</nodeAttributes>"):                                                   "expected the fields",
		inXML("<nodeId>n1</nodeId><nodeId>n2</nodeId>"):                                                                    "nodeId is given twice",
		inXML("<nodeId>n1</nodeId>") + "<more/>":                                                                           "follows",
		`<!DOCTYPE a [<!ENTITY b "c">]>` + inXML("<nodeId>&b;</nodeId>"):                                                   "DOCTYPE",
		"<NodesToAttributesMapping><nodeToAttributeLabels><nodeId>n1</nodeId>":                                             "unexpected EOF",
	} {
		status, reply := s.send(t, replaceRoute, body)
		var got struct{ RemoteException remoteException }
		err := json.Unmarshal([]byte(reply), &got)
		if took := s.took(); status != http.StatusBadRequest || err != nil || !strings.Contains(got.RemoteException.Message, want) || took != "" {
			t.Errorf("%.200s\ngot  %d %s %s\nwant %s", body, status, reply, took, want)
		}
	}
}

func TestStatuses(t *testing.T) {
	s := newSite(t)
	for _, c := range []struct {
		line, node string
		status     int
		want       string
	}{
		{replaceRoute, "invalid", 400, `{"RemoteException":{"exception":"BadRequestException","message":"bad <value>","javaClassName":"org.apache.hadoop.yarn.webapp.BadRequestException"}}`},
		{replaceRoute, "unknown", 400, "no such node"},
		{replaceRoute, "clash", 400, "other type"},
		{replaceRoute, "denied", 403, "ForbiddenException"},
		{replaceRoute, "outage", 503, "no leader"},
		{replaceRoute + "?failOnUnknownNode=true", "n1", 400, "did you mean"},
		{replaceRoute + "?failOnUnknownNodes=maybe", "n1", 400, "neither true nor false"},
		{"POST replace-attributes-on-nodes", "n1", 405, "use PUT"},
		{"PUT replace-attributes-on-node", "n1", 404, "did you mean"},
		{"GET nodes/unknown", "", 404, "NotFoundException"},
		{"GET nodes/n1?states=LOST", "", 400, "takes none"},
		{"GET nodes?states=UP", "", 400, "RUNNING"},
	} {
		if status, reply := s.send(t, c.line, inJSON(`{"nodeId": "`+c.node+`"}`)); status != c.status || !strings.Contains(reply, c.want) {
			t.Errorf("%+v: got %d %s", c, status, reply)
		}
	}
}

func TestTheReplyFollowsAcceptThenTheRequest(t *testing.T) {
	s := newSite(t)
	for accept, want := range map[string]string{
		"*/*": "<RemoteException><exception>BadRequestException</exception><message>bad &lt;value&gt;</message>",
		"application/xml;q=0.1, application/json": `{"RemoteException":`,
	} {
		if _, reply := s.send(t, replaceRoute, inXML("<nodeId>invalid</nodeId>"), "Content-Type", "application/xml", "Accept", accept); !strings.HasPrefix(reply, want) {
			t.Errorf("%s: got %s", accept, reply)
		}
	}
}

func TestNodeListing(t *testing.T) {
	s := newSite(t)
	const n1 = `{"id":"n1","nodeHostName":"n1","rack":"/default-rack","state":"RUNNING","numContainers":2,"usedMemoryMB":1024,"availMemoryMB":7168,` +
		`"usedVirtualCores":2,"availableVirtualCores":6,"nodeAttributesInfo":{"nodeAttributeInfo":[{"prefix":"rm.yarn.io","name":"java","type":"STRING","value":"17"}]}}`
	const n2 = `{"id":"n2","nodeHostName":"h2","rack":"/r1","state":"LOST","numContainers":0,"usedMemoryMB":0,"availMemoryMB":0,` +
		`"usedVirtualCores":0,"availableVirtualCores":0,"nodeAttributesInfo":{"nodeAttributeInfo":[]}}`
	for path, want := range map[string]string{
		"nodes":                 `{"nodes":{"node":[` + n1 + "," + n2 + `]}}`,
		"nodes?states=lost,NEW": `{"nodes":{"node":[` + n2 + `]}}`,
		"nodes/?states=NEW":     `{"nodes":{"node":[]}}`,
		"nodes/n1":              `{"node":` + n1 + `}`,
	} {
		if status, got := s.send(t, "GET "+path, ""); status != http.StatusOK || got != want {
			t.Errorf("%s\ngot  %d %s\nwant %s", path, status, got, want)
		}
	}
	_, got := s.send(t, "GET nodes", "", "Accept", "application/xml")
	if !strings.HasPrefix(got, "<nodes><node><id>n1</id>") || !strings.Contains(got, "<nodeAttributesInfo><nodeAttributeInfo><prefix>rm.yarn.io</prefix>") {
		t.Errorf("got %s", got)
	}
}

// BenchmarkBody reads 5,000 nodes with 10 attributes each.
func BenchmarkBody(b *testing.B) {
	entries := make([]string, 5000)
	for i := range entries {
		attributes := strings.Repeat(`,{"attributeName": "key", "attributeType": "STRING", "attributeValue": "value"}`, 10)
		entries[i] = fmt.Sprintf(`{"nodeId": "n%d", "nodeAttributes": [%s]}`, i, attributes[1:])
	}
	body := []byte(inJSON(strings.Join(entries, ",")))
	for b.Loop() {
		if _, err := parseBody(body, ""); err != nil {
			b.Fatal(err)
		}
	}
}
