package clusterfile_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"reflect"
	"strings"
	"testing"
	"time"
	"unicode"

	"pgregory.net/rapid"

	"github.com/berth/berth/affinity"
	"github.com/berth/berth/fleet"
	"github.com/berth/berth/internal/files/clusterfile"
	"github.com/berth/berth/internal/files/document"
	"github.com/berth/berth/internal/files/filetest"
	"github.com/berth/berth/internal/files/jobfile"
	"github.com/berth/berth/job"
)

func TestClusterFile(t *testing.T) {
	got, _, err := filetest.Cluster("a.yaml", `
types: {driver: version}
nodes:
  - {id: n1, resources: {cpu: 8, memory: 32Gi, gpu: 2}, attributes: {driver: 550.90.07, ssd: "", fast: , spot: no, "cores:NUMBER": 08}}
  - {id: 007, devices: {board: [rpi-a]}, cordoned: true, attributes: {nm.yarn.io/driver: unknown}}
running:
  - {node: n1, job: cache, labels: [app:cache], resources: {cpu: 1}}
  - {node: n1, name: db, affinities: [{kind: INSTANCE, type: REQUIRED_ANTI, operators: [{op: LABEL_EXISTS, key: web, values: []}]}]}
  - {node: 007}
`, nil)
	filetest.Same(t, fleet.Snapshot{
		Types: map[string]fleet.Type{"driver": fleet.Version},
		Nodes: []fleet.Node{
			{ID: "n1", Resources: job.Resources{CPU: 8000, Memory: 32 << 30, GPU: 2000}, Attributes: []fleet.Attribute{
				{Name: "driver", Value: "550.90.07"}, {Name: "ssd"}, {Name: "fast"}, {Name: "spot", Value: "no"}, {Name: "cores", Value: "08", Type: fleet.Number},
			}},
			{ID: "007", Devices: map[string][]string{"board": {"rpi-a"}}, Cordoned: true, Attributes: []fleet.Attribute{{Name: "driver", Value: "unknown", Owner: fleet.OwnerNode}}},
		},
		Running: []fleet.Running{
			{Node: "n1", Job: "cache", Spec: &job.Job{Labels: []string{"app:cache"}, Resources: job.Resources{CPU: 1000}}},
			{Node: "n1", Job: "db", Spec: &job.Job{Name: "db", Affinities: []affinity.Rule{
				{Kind: affinity.Instance, Type: affinity.RequiredAnti, Selector: affinity.Selector{{Op: affinity.Exists, Key: "web"}}},
			}}},
			{Node: "007"},
		},
	}, got, err)
}

func TestClusterErrorsHaveTheirLine(t *testing.T) {
	for text, want := range map[string]string{
		"types: {}":                                                    "a.yaml:1: there are no nodes",
		"name: db":                                                     "a.yaml:1: ... job file",
		"nodes: []\n---\nnodes: []":                                    "a.yaml:3: a cluster file is one document",
		"nodes:\n- id: a\n- id: a":                                     `a.yaml:3: the node "a" is given twice, first on line 2`,
		"nodes:\n- host: a":                                            "a.yaml:2: this node has no id",
		"nodes:\n- {id: a, atributes: {}}":                             `a.yaml:2: ... did you mean "attributes"?`,
		"nodes:\n- {id: a, cpu: 8}":                                    "a.yaml:2: ... under resources",
		"nodes: []\ntypes: {a: int}":                                   `a.yaml:2: types: a: "int" is not a type`,
		"- {id: a, devices: {board: 2}}":                               "a.yaml:1: devices: board takes a list",
		"- {id: a, attributes: {tb: 1,5}}":                             "a.yaml:1: ... decimals with a point",
		"- {id: a, attributes: {rack:r1}}":                             "a.yaml:1: ... space after the colon",
		"- {id: a, attributes: {x: [1]}}":                              "a.yaml:1: x: expected text, not a list",
		"- {id: a, resources: {gpu: 1.5}}":                             "a.yaml:1: resources: gpu: ",
		"types: {n: NUMBER}\nnodes:\n- id: a\n  attributes: {n: fast}": `a.yaml:4: a: n: "fast" is not a NUMBER`,
		"nodes: [{id: node1}]\nrunning:\n- node: node2":                `a.yaml:3: no node "node2" is in this file; did you mean "node1"?`,
		"nodes: [{id: a}]\nrunning:\n- {node: a, count: 3}":            "a.yaml:3: an entry of running is one instance",
		"nodes: [{id: a}]\nrunning:\n- {node: a, labels: [x=y]}":       "a.yaml:3: labels[0]: ",
		`{"apiVersion": "v1", "kind": "List", "items": []}`:            "a.yaml: this Kubernetes file has no Node",
	} {
		_, _, err := filetest.Cluster("a.yaml", text, nil)
		filetest.Refused(t, err, want)
	}
}

func has(key, value string) affinity.Selector {
	return affinity.Selector{{Op: affinity.In, Key: key, Values: []string{value}}}
}

func fullJobs() []job.Job {
	return []job.Job{{
		Name: "no", Count: 3, Command: []string{"sh", "-c", "echo 'a: b' # \"c\"\n", ""},
		Env: map[string]string{"<<": "null", strings.Repeat("K", 2000): "~"}, Workdir: "/a b", SubmitDir: "/c",
		Resources: job.Resources{CPU: 1, Memory: 1001, GPU: 250, Named: map[string]int64{"fpga": 2, "none": 0, "scratch": 1 << 30}},
		Labels:    []string{"app:db", "actor:", "3.10"},
		Affinities: []affinity.Rule{
			{Kind: affinity.Resource, Type: affinity.Required, Selector: affinity.Selector{{Op: affinity.NotExists, Key: "spot"}}},
			{Kind: affinity.Instance, Type: affinity.RequiredAnti, Selector: has("app", `a "b"`), Scope: affinity.NodeScope, Mutual: true},
		},
		RequiredPriority: true, PreferredPriority: new(true), PreferredAntiOtherLabels: true,
		Limits: []job.Limit{{Match: has("a", ""), Per: "rack", Min: 1, Max: new(2), Mutual: true}, {Max: new(0)}},
		Spread: []job.Spread{{Over: "zone", MaxSkew: 1, Match: has("app", "db")}},
		Pack:   []string{"rack", "node"}, Gang: true, Together: "rack", Ports: map[string]int{"db": 5432, "http": 0}, Tolerate: []string{"team-x", ""}, Strategy: job.StrategyPack, Priority: -7, Preemptible: true,
		ScheduleTimeout: 90 * time.Minute, MatchTimeout: time.Minute, TimeLimit: 49*time.Hour + 1, StopGrace: time.Millisecond, Restart: job.RestartOnFailure, ReplaceAfter: job.Never,
	}, {
		Name: "shell", Command: []string{"bash"}, Stdin: true, TTY: true, Upload: "sha256:" + strings.Repeat("0a", 32),
	}, {
		Name:  "boxed",
		Image: &job.Image{Name: "app:1", Mounts: []string{"/a:/b:ro", "/e\u0301:/c"}, Digest: "sha256:0a", Platforms: []string{"linux/arm64"}},
	}, {
		Name: "web", Command: []string{"serve"}, Restart: job.RestartAlways, Ready: "exec:test -e 'e\u0301: #1'", ReadyTimeout: time.Hour, Parallel: 2,
	}, {
		Name: "sweep", Command: []string{"work"}, Indexes: "3,7,10-20", MaxRunning: 2, Retries: 1, After: []string{"build", "@12"}, AfterAny: []string{"held"},
	}, {Name: "part", Command: []string{"work"}, Group: "g"}, {Name: "held", Hold: true, NoWait: true, PreferredPriority: new(false)}, {}}
}

func fullSnapshot() fleet.Snapshot {
	jobs := fullJobs()
	return fleet.Snapshot{
		Types: map[string]fleet.Type{"driver": fleet.Version},
		Nodes: []fleet.Node{{
			ID: "1e3", Host: "h.example", Resources: jobs[0].Resources, Devices: map[string][]string{"gpu": {"0", "1"}},
			Attributes: []fleet.Attribute{
				{Name: "z", Value: "3.10"}, {Name: "driver", Value: "n/a", Owner: fleet.OwnerNode, Type: fleet.Version},
				{Name: "driver", Value: "1.0", Owner: fleet.OwnerAdmin}, {Name: "a/b", Type: fleet.String},
			},
			Down: true, Cordoned: true, External: true, Fault: "the disk is full: /a", Accounts: []string{"*", "990"}, TakenPorts: []int{22, 5432},
			CordonedDevices: map[string][]string{"gpu": {"1"}},
			Platform:        "linux/arm64", NoImages: "runc is missing: install it", Images: []string{"sha256:0a"},
		}, {ID: "bare"}},
		Jobs: jobs, Users: map[string]string{"no": "alice", "held": ""},
		Running: []fleet.Running{
			{Node: "1e3", Job: "no", Index: new(0), Spec: &jobs[0], Devices: map[string][]string{"gpu": {"1"}}, NodeShare: job.Resources{CPU: 500, Memory: 1 << 30}, Lost: true, Age: time.Minute, Stopping: true},
			{Node: "bare", Spec: &jobs[0]}, {Node: "bare", Spec: &job.Job{}}, {Node: "bare"},
		},
		Reservations: []fleet.Reservation{{Job: "no", Nodes: []string{"bare", "bare"}, FreeFor: time.Hour}, {Job: "other"}},
		Mix: fleet.Mix{Seen: 1<<62 + 1, Demands: []fleet.Demand{
			{Resources: jobs[0].Resources, Rules: jobs[0].Affinities[:1], Tolerate: []string{"x"}, Count: 3, Price: -1 << 60}, {},
		}},
	}
}

// noteFields records, for each field of each struct in v, whether it is ever set.
func noteFields(v reflect.Value, set map[string]bool) {
	switch v.Kind() {
	case reflect.Pointer:
		noteFields(v.Elem(), set)
	case reflect.Slice:
		for i := range v.Len() {
			noteFields(v.Index(i), set)
		}
	case reflect.Struct:
		for field, value := range v.Fields() {
			name := v.Type().String() + "." + field.Name
			set[name] = set[name] || !value.IsZero()
			noteFields(value, set)
		}
	}
}

func TestTheRoundTripCoversEveryField(t *testing.T) {
	set := map[string]bool{}
	noteFields(reflect.ValueOf(fullSnapshot()), set)
	for name, ok := range set {
		isSecret := name == "job.Image.Login" || strings.HasPrefix(name, "job.Login.") // no file has it
		if !ok && !isSecret {
			t.Errorf("%s is never set: give it an entry in its schema, and set it in fullSnapshot", name)
		}
	}
	if !set["affinity.Operator.Values"] {
		t.Error("the walk did not reach the leaves")
	}
}

var clusterWriters = map[string]func(io.Writer, fleet.Snapshot) error{"a.yaml": clusterfile.WriteYAML, "a.json": clusterfile.WriteJSON}

func TestSnapshotsRoundTrip(t *testing.T) {
	for name, write := range clusterWriters {
		for _, want := range []fleet.Snapshot{fullSnapshot(), {}, {Reservations: []fleet.Reservation{{}}}} {
			var out bytes.Buffer
			if err := write(&out, want); err != nil {
				t.Fatal(err)
			}
			if name == "a.json" && !json.Valid(out.Bytes()) {
				t.Errorf("not JSON:\n%s", &out)
			}
			got, _, err := filetest.Cluster(name, out.String(), nil)
			filetest.Same(t, want, got, err)
		}
	}
}

func TestASnapshotHasOneLineForEachNode(t *testing.T) {
	attributes := []fleet.Attribute{{Name: "python", Value: "3.10"}, {Name: "spot", Value: "no"}, {Name: "note", Value: strings.Repeat("a b ", 40) + "c"}}
	var out strings.Builder
	err := clusterfile.WriteYAML(&out, fleet.Snapshot{
		Types: map[string]fleet.Type{"python": fleet.Version},
		Nodes: []fleet.Node{{ID: "n1", Resources: job.Resources{CPU: 500, Memory: 32 << 30}}, {ID: "007", Attributes: attributes}},
		Jobs:  []job.Job{{Name: "a", Command: []string{"x\ny"}}},
	})
	filetest.Same(t, `types: {python: VERSION}
nodes:
- {id: n1, resources: {cpu: 0.5, memory: 32Gi}}
- {id: "007", attributes: {python: "3.10", spot: "no", note: `+attributes[2].Value+`}}
jobs:
- {name: a, command: ["x\ny"]}
running: []
`, out.String(), err)
}

func TestJobsRoundTrip(t *testing.T) {
	for _, want := range fullJobs() {
		var out bytes.Buffer
		if err := document.WriteYAML(&out, jobfile.Schema.Write(want)); err != nil {
			t.Fatal(err)
		}
		got, err := filetest.Jobs("a.yaml", out.String())
		filetest.Same(t, []job.Job{want}, got, err)
	}
}

func TestAnyTextRoundTrips(t *testing.T) {
	runes := rapid.OneOf(rapid.RuneFrom([]rune("-.0 1ei=_/:#!&*~'\"\\\n\r\t\u0085\u2028\ufeff")), rapid.RuneFrom(nil, unicode.L, unicode.S, unicode.Z, unicode.M))
	rapid.Check(t, func(rt *rapid.T) {
		text := rapid.StringOfN(runes, 0, 6, -1).Draw(rt, "text")
		want := []job.Job{{Command: []string{"x", text}, Env: map[string]string{"K": text, strings.ReplaceAll(text, "=", "") + "i": ""}}}
		for name, write := range clusterWriters {
			var out bytes.Buffer
			if err := write(&out, fleet.Snapshot{Jobs: want}); err != nil {
				rt.Fatal(err)
			}
			if got, _, err := filetest.Cluster(name, out.String(), nil); err != nil || !reflect.DeepEqual(want, got.Jobs) {
				rt.Fatalf("%s\nreads as %+v, %v", &out, got.Jobs, err)
			}
		}
	})
}

func FuzzDocument(f *testing.F) {
	for _, write := range clusterWriters {
		var out bytes.Buffer
		s := fullSnapshot()
		s.Jobs[0].Env = map[string]string{"A": "b"}
		if err := write(&out, s); err != nil {
			f.Fatal(err)
		}
		f.Add(out.String())
	}
	f.Add("nodes:\n- &a {id: a, attributes: {x: ! y}}\n- {<<: *a, id: b}\n")
	f.Fuzz(func(t *testing.T, text string) {
		want, _, err := filetest.Cluster("a.yaml", text, nil)
		if err != nil {
			filetest.Refused(t, err, "a.yaml:")
			return
		}
		var out bytes.Buffer
		if err := clusterfile.WriteYAML(&out, want); err != nil {
			t.Fatal(err)
		}
		got, _, err := filetest.Cluster("a.yaml", out.String(), nil)
		filetest.Same(t, want, got, err)
	})
}

// BenchmarkCluster writes and reads 50,000 nodes with 10 attributes each.
func BenchmarkCluster(b *testing.B) {
	var s fleet.Snapshot
	for i := range 50_000 {
		n := fleet.Node{ID: fmt.Sprint("n", i), Resources: job.Resources{CPU: 8000, Memory: 32 << 30}}
		for k := range 10 {
			n.Attributes = append(n.Attributes, fleet.Attribute{Name: fmt.Sprint("key", k), Value: fmt.Sprint("v", i%(k+2))})
		}
		s.Nodes = append(s.Nodes, n)
	}
	for _, name := range []string{"a.yaml", "a.json"} {
		var out bytes.Buffer
		write := func(b *testing.B) {
			out.Reset()
			if err := clusterWriters[name](&out, s); err != nil {
				b.Fatal(err)
			}
		}
		write(b)
		b.Run("write/"+name, func(b *testing.B) {
			for b.Loop() {
				write(b)
			}
		})
		b.Run("read/"+name, func(b *testing.B) {
			for b.Loop() {
				if got, _, err := filetest.Cluster(name, out.String(), nil); len(got.Nodes) != len(s.Nodes) {
					b.Fatal(err)
				}
			}
		})
	}
}
