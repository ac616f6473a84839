package read_test

import (
	"encoding/json"
	"fmt"
	"io"
	"runtime"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/berth/berth/internal/files"
	"github.com/berth/berth/internal/files/filetest"
	"github.com/berth/berth/internal/kube"
	"github.com/berth/berth/internal/kube/read"
)

func readKubernetes(text io.Reader, role kube.Role) (*kube.Objects, *files.File, error) {
	f, err := files.Read("k", text)
	if err != nil {
		return nil, nil, err
	}
	if !f.IsKubernetes() {
		return nil, f, fmt.Errorf("it is not known as Kubernetes")
	}
	objects, err := read.Objects(f, role)
	return objects, f, err
}

// dumpForms write nodes, each on five lines after a head of one or two.
var dumpForms = map[string]struct{ head, node, between, tail string }{
	"kubectl's JSON": {`{"apiVersion": "v1", "items": [` + "\n", jsonNode, ",\n", "\n], \"kind\": \"List\"}\n"},
	"JSON values":    {"\n", jsonNode, "\n", "\n"},
	"a JSON array":   {"[\n", jsonNode, ",\n", "]"},
	"a NodeList":     {`{"kind": "NodeList", "items": [` + "\n", strings.Replace(jsonNode, `"kind": "Node",`, "", 1), ",\n", "]}"},
	"kubectl's YAML": {"items:\n", yamlItem, "", "kind: List\n"},
	"indented YAML":  {"kind: NodeList\nitems:\n", "  " + strings.ReplaceAll(strings.TrimSuffix(yamlItem, "\n"), "\n", "\n  ") + "\n", "", ""},
	"YAML documents": {"# nodes\n", "apiVersion: v1\nkind: Node\nmetadata: {name: n%d, annotations: {a: %q}}\nstatus: {allocatable: {pods: 9, cpu: %s}}\n", "---\n", ""},
}

const (
	jsonNode = "{\n\"apiVersion\": \"v1\", \"kind\": \"Node\",\n\"metadata\": {\"name\": \"n%d\", \"annotations\": {\"a\": %q}},\n\"status\": {\"allocatable\": {\"pods\": 9, \"cpu\": \"%s\"}}\n}"
	yamlItem = "- apiVersion: v1\n  kind: Node\n  metadata: {name: n%d, annotations: {a: %q}}\n  status:\n    allocatable: {pods: 9, cpu: %s}\n"
)

// dump makes count nodes of 40 KB; the last has the given CPU.
func dump(form string, count int, lastCPU string) string {
	f, padding := dumpForms[form], strings.Repeat("x", 40_000)
	nodes := make([]string, count)
	for i := range nodes {
		nodes[i] = fmt.Sprintf(f.node, i, padding, "2")
	}
	nodes[count-1] = fmt.Sprintf(f.node, count-1, padding, lastCPU)
	return f.head + strings.Join(nodes, f.between) + f.tail
}

func TestADumpReadsAlikeInEveryFormAndSize(t *testing.T) {
	for form, f := range dumpForms {
		for _, count := range []int{2, files.StreamAbove/40_000 + 10} {
			t.Run(fmt.Sprint(form, count), func(t *testing.T) {
				t.Parallel()
				objects, file, err := readKubernetes(strings.NewReader(dump(form, count, "1500m")), kube.Dump)
				if err != nil || len(objects.Nodes) != count || objects.Nodes[count-1].Plain().Resources.CPU != 1500 || file.Notes != nil {
					t.Fatalf("got %v", err)
				}
				if streams := file.IsStreamed(); streams != (count > 2) {
					t.Errorf("streamed: %v", streams)
				}
				_, _, err = readKubernetes(strings.NewReader(dump(form, count, "lots")), kube.Dump)
				want := fmt.Sprintf(`k:%d: Node n%d: status.allocatable.cpu: "lots" is not a Kubernetes quantity`, strings.Count(f.head, "\n")+5*(count-1)+1, count-1)
				if err == nil || !strings.HasPrefix(err.Error(), want) {
					t.Errorf("got %v, want %s", err, want)
				}
			})
		}
	}
}

func TestALargeDumpSavedByPowerShell(t *testing.T) {
	for _, form := range []string{"kubectl's JSON", "kubectl's YAML"} {
		text, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(dump(form, 60, "2"), "\n", "\r\n"))
		if objects, file, err := readKubernetes(strings.NewReader(text), kube.Dump); err != nil || len(objects.Nodes) != 60 || !file.IsStreamed() {
			t.Errorf("%s: %v", form, err)
		}
	}
}

func TestADumpThatIsCutAnywhereIsRefused(t *testing.T) {
	for _, form := range []string{"kubectl's JSON", "kubectl's YAML"} {
		text := strings.ReplaceAll(dump(form, 3, "2"), strings.Repeat("x", 40_000), "x")
		for end := strings.Index(text, "items") + 8; end < len(strings.TrimSpace(text)); end++ {
			if _, _, err := readKubernetes(strings.NewReader(text[:end]), kube.Dump); err == nil || !strings.Contains(err.Error(), "cut short") && !strings.Contains(text[:end], "\nk") {
				t.Errorf("%s, ending in %q: got %v", form, text[max(0, end-20):end], err)
			}
		}
		text = dump(form, 120, "2")
		if _, _, err := readKubernetes(strings.NewReader(text[:len(text)-1000]), kube.Dump); err == nil || !strings.Contains(err.Error(), "cut short") {
			t.Errorf("%s, streamed: got %v", form, err)
		}
	}
}

func TestMessagesSavedWithADump(t *testing.T) {
	const messages = "Warning: v1 Endpoints is deprecated: use others\nE0102 10:00:00.1 7 memcache.go:287] no metrics: not now\n"
	const failure = "Error from server (Forbidden): pods is forbidden\n"
	for _, form := range []string{"kubectl's JSON", "kubectl's YAML"} {
		for _, count := range []int{2, files.StreamAbove/40_000 + 10} {
			objects, file, err := readKubernetes(strings.NewReader(messages+dump(form, count, "2")), kube.Dump)
			if err != nil || len(objects.Nodes) != count || len(file.Notes) != 1 {
				t.Errorf("%s, %d nodes: got %v", form, count, err)
			}
		}
		for text, want := range map[string]string{
			messages + dump(form, 2, "lots"):        "k:9: Node n1",
			messages + failure + dump(form, 2, "2"): "k:3: kubectl failed",
			dump(form, 2, "2") + failure:            "kubectl",
			failure:                                 "k:1: kubectl failed",
		} {
			if _, _, err := readKubernetes(strings.NewReader(text), kube.Dump); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("%s: got %v, want %s", form, err, want)
			}
		}
	}
}

func TestHelmsOutputIsRead(t *testing.T) {
	const text = "Pulled: charts/web:1\nDigest: sha256:ab\n---\n# Source: a\n\n---\nnull\n---\nkind: Pod\nmetadata: {name: p, labels: }\nspec: {containers: [{resources: }]}\n---\n"
	if objects, _, err := readKubernetes(strings.NewReader(text), kube.Manifest); err != nil || len(objects.Workloads) != 1 {
		t.Errorf("got %v", err)
	}
}

func TestAListMayBeEmptyOrHoldLists(t *testing.T) {
	const pod = `{"kind": "Pod", "metadata": {"name": "p"}, "spec": {"containers": [{}]}}`
	for _, text := range []string{
		`{"kind": "List", "items": null}` + pod,
		`{"items": null, "kind": "PodList"}` + pod,
		`{"kind": "List", "items": [null, ` + pod + `]}`,
		`{"kind": "List", "items": [{"kind": "List", "items": [` + pod + `]}]}`,
		"kind: List\nitems: null\n---\n" + pod,
		"items:\nkind: List\n---\n" + pod,
		"kind: List\nitems:\n- {kind: PodList, items: [{metadata: {name: p}, spec: {containers: [{}]}}]}",
	} {
		if objects, file, err := readKubernetes(strings.NewReader(text), kube.Manifest); err != nil || len(objects.Workloads) != 1 || len(file.Notes) > 0 {
			t.Errorf("%s: got %v and %q", text, err, file.Notes)
		}
	}
}

func TestAStreamIsNotKept(t *testing.T) {
	const count = 600
	f, err := files.Read("k", strings.NewReader(dump("kubectl's JSON", count, "2")))
	if err != nil {
		t.Fatal(err)
	}
	live := func() int64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	before, growth, told := live(), int64(0), 0
	f.Progress = func(int64, int64) {
		if told++; told%100 == 0 {
			growth = max(growth, live()-before)
		}
	}
	if _, err := read.Objects(f, kube.Dump); err != nil || told < 100 || growth > count*40_000/10 {
		t.Errorf("%v: the heap grew by %d bytes, with %d reports of progress", err, growth, told)
	}
}

func TestErrorsInAManifestAreNamed(t *testing.T) {
	pod := func(spec string) string {
		return "apiVersion: v1\nkind: Pod\nmetadata: {name: p}\nspec: {containers: [{name: c}], " + spec + "}"
	}
	for text, want := range map[string]string{
		pod("tolerations: {key: a}"):                                       "k:1: Pod p: spec.tolerations: this must be a list",
		pod("tolerations: [{operator: exists}]"):                           `spec.tolerations[0]: "exists" is not an operator`,
		pod("nodeSelector: [a]"):                                           "spec.nodeSelector: this must be a map",
		pod("overhead: {memory: 4GB}"):                                     `spec.overhead.memory: "4GB" is not a Kubernetes quantity`,
		pod("overhead: {cpu: -1}"):                                         `"-1" is not a Kubernetes quantity`,
		pod("topologySpreadConstraints: [{maxSkew: 1}]"):                   "spec.topologySpreadConstraints[0]: there is no topologyKey",
		pod("priority: high"):                                              `spec.priority: "high" is not a whole number`,
		pod("a: b") + "\n---\n" + pod("a: b"):                              "k:6: Pod p: it is given twice",
		"apiVersion: v1\nkind: Pod\nspec: {}":                              "Pod: it has no metadata.name",
		"apiVersion: v1\nmetadata: {}":                                     "k:1: this object has no kind",
		"apiVersion: kustomize.config.k8s.io/v1beta1\nkind: Kustomization": "kubectl kustomize DIR",
		"apiVersion: v1\nkind: pod":                                        `there is no kind "pod"; write Pod`,
		"kind: Pod\nmetadata:\n  name: {{ .x }}\n":                         "give the output of 'helm template'",
		"kind: CronJob\nmetadata: {name: j}\nspec: {}":                     "CronJob j: spec.jobTemplate.spec.template.spec has no containers",
		"kind: Job\nmetadata: {name: j}\nspec: {}":                         "Job j: spec.template.spec has no containers",
		"{\"kind\": \"Pod\",\n\"spec\": {,}}":                              "k:2: this is not JSON",
		`{"kind": "Pod", "metadata": {"name": 7}}`:                         "metadata.name: this must be text",
		`{"kind": "List", "items": [3]}`:                                   "this is not a Kubernetes object",
		"kind: Deployment\nmetadata:\n\tname: {{ .x }}\n":                  "k:3: YAML is indented with spaces",
	} {
		if _, _, err := readKubernetes(strings.NewReader(text), kube.Manifest); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s\ngot %v\nwant %s", text, err, want)
		}
	}
}

func TestBerthsOwnFilesMayMentionKubernetes(t *testing.T) {
	inside, _ := json.Marshal(map[string]any{"command": "apply", "env": map[string]string{"apiVersion": "v1", "kind": "Pod"}})
	for _, text := range []string{string(inside), "command: |\n  kubectl apply -f - <<E\n  apiVersion: v1\n  kind: Pod\n  E\n"} {
		if _, err := filetest.Jobs("a", text); err != nil {
			t.Errorf("%s: %v", text, err)
		}
	}
	if _, _, err := filetest.Cluster("a", "NAME   STATUS   ROLES    AGE   VERSION\nn1     Ready    <none>   3d    v1.34.3\n", nil); err == nil || !strings.Contains(err.Error(), "-o json") {
		t.Errorf("got %v", err)
	}
}

func FuzzKubernetes(f *testing.F) {
	for form := range dumpForms {
		f.Add(strings.ReplaceAll(dump(form, 2, "2"), strings.Repeat("x", 40_000), "x"))
	}
	f.Fuzz(func(t *testing.T, text string) {
		if objects, _, err := readKubernetes(strings.NewReader(text), kube.Dump); err == nil && len(objects.Nodes) == 0 {
			t.Error("nothing was read, and nothing was said")
		}
		if objects, _, err := readKubernetes(strings.NewReader(text), kube.Manifest); err == nil && slices.Contains(objects.Workloads, nil) {
			t.Error("a workload was not read, and nothing was said")
		}
	})
}
