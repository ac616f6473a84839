package replay

import (
	"errors"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"

	"github.com/berth/berth/internal/files"
	"github.com/berth/berth/job"
)

const (
	nodesHeader = "sn,cpu_milli,memory_mib,gpu,model\n"
	podsHeader  = "name,cpu_milli,memory_mib,num_gpu,gpu_milli,gpu_spec\n"
	twoNodes    = nodesHeader + "n1,8000,1024,2,T4\nn2,4000,2048,2,A10\n"
	threePods   = podsHeader + "a,1000,512,1,460,T4|A10|T4\nb,2000,0,2,1000,\nc,0,0,0,0,\n"
)

func read(nodes, pods string) (*Trace, error) {
	nodesFile, nodesErr := files.Read("nodes.csv", strings.NewReader(nodes))
	podsFile, podsErr := files.Read("pods.csv", strings.NewReader(pods))
	if err := errors.Join(nodesErr, podsErr); err != nil {
		return nil, err
	}
	return Read(nodesFile, podsFile)
}

func mustRead(t *testing.T, nodes, pods string) *Trace {
	t.Helper()
	trace, err := read(nodes, pods)
	if err != nil {
		t.Fatal(err)
	}
	return trace
}

func TestATraceReadsTheSameHoweverItWasSaved(t *testing.T) {
	want := &Trace{
		gpu: 4000,
		nodes: []node{
			{"n1", "T4", job.Resources{CPU: 8000, Memory: 1 << 30, GPU: 2000}},
			{"n2", "A10", job.Resources{CPU: 4000, Memory: 2 << 30, GPU: 2000}},
		},
		pods: []pod{
			{"a", job.Resources{CPU: 1000, Memory: 512 << 20, GPU: 460}, []string{"A10", "T4"}},
			{"b", job.Resources{CPU: 2000, GPU: 2000}, nil},
			{"c", job.Resources{CPU: 100, Memory: 64 << 20}, nil},
		},
	}
	swap := func(pairs ...string) func(string) string { return strings.NewReplacer(pairs...).Replace }
	for name, save := range map[string]func(string) string{
		"clean":                   swap(),
		"BOM and CRLF":            func(s string) string { return "\ufeff" + swap("\n", "\r\n")(s) },
		"semicolons":              swap(",", ";"),
		"tabs":                    swap(",", "\t"),
		"spaces and empty lines":  swap(",", " , ", "\n", "\n\n"),
		"quotes":                  func(s string) string { return strings.TrimSuffix(`"`+swap(",", `","`, "\n", "\"\n\"")(s), `"`) },
		"decimals":                swap("000,", "000.0,"),
		"headers retyped":         swap("cpu_milli", "CPU Milli", "gpu_spec", "GPU-Spec"),
		"a title":                 func(s string) string { return "Exported from the trace\n\n" + s },
		"an index and more cells": func(s string) string { return "," + swap("\n", ",x\n7,")(strings.TrimSpace(s)) + ",x" },
		"UTF-16": func(s string) string {
			s, _ = unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(s)
			return s
		},
	} {
		t.Run(name, func(t *testing.T) {
			got := mustRead(t, save(twoNodes), save(threePods))
			got.Notes = nil
			if diff := cmp.Diff(want, got, cmp.AllowUnexported(Trace{}, node{}, pod{})); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestAFaultyTraceIsRefusedWithPlaceAndMend(t *testing.T) {
	for _, c := range []struct{ nodes, pods, want string }{
		{nodesHeader, threePods, "nodes.csv:1: there is a header but nothing under it; add the rows"},
		{"sn,cpu_mili,memory_mib,gpu\nn,1,1,1", threePods, `nodes.csv:1: no column is headed "cpu_milli"; did you mean "cpu_mili"?`},
		{"n1,8000,1024,2,T4", threePods, `nodes.csv:1: no column is headed "sn"; this file needs sn, cpu_milli, memory_mib, gpu`},
		{"sn,cpu_milli,memory_mib,gpu,GPU\nn,1,1,1,1", threePods, `nodes.csv:1: two columns are headed "gpu"; keep one`},
		{twoNodes + "n1,1,1,1,T4", threePods, `nodes.csv:4: the node "n1" is on line 2 too; keep one`},
		{twoNodes + ",1,1,1,T4", threePods, "nodes.csv:4: sn: the cell is empty; give the node a name"},
		{twoNodes + "n3,1,1,2000,T4", threePods, "nodes.csv:4: gpu: 2000 is past the limit of 1024; check its unit"},
		{twoNodes + "n3,1,16Gi,1,T4", threePods, `nodes.csv:4: memory_mib: "16Gi" is not a count; write a whole number`},
		{twoNodes + "n3,64,000,1,1,T4", threePods, `nodes.csv:4: "T4" is in column 6, which has no header; name the column, or put quotes`},
		{twoNodes + `n3,"64,000",1,1,T4`, threePods, `nodes.csv:4: cpu_milli: the comma in "64,000" may be`},
		{twoNodes + "n3,1,1,1,#N/A", threePods, "nodes.csv:4: model: the cell holds the spreadsheet's error #N/A; fix it"},
		{twoNodes + "Total,12000,3072,4,", threePods, "nodes.csv:4: this looks like a row of totals; delete it"},
		{nodesHeader + "n1,1,1,0,", threePods, "nodes.csv:2: neither this node nor any other has a GPU"},
		{twoNodes, podsHeader + "a,1,1,0,0,", "pods.csv:2: neither this pod nor any other asks for a GPU"},
		{twoNodes, threePods + "d,1000,5", "pods.csv:5: num_gpu: the cell is empty; write a whole number, or 0"},
		{twoNodes, threePods + "d,-1,5,0,0,", `pods.csv:5: cpu_milli: "-1" is not a count`},
		{twoNodes, threePods + "d,1,5,0.5,1000,", `pods.csv:5: num_gpu: "0.5" is not a count`},
		{twoNodes, threePods + "d,1,5,1,0,", "pods.csv:5: num_gpu is 1 and gpu_milli is 0; for no GPU write 0 in both"},
		{twoNodes, threePods + "d,1,5,2,500,", "pods.csv:5: it asks for a share of each of 2 GPUs"},
	} {
		_, err := read(c.nodes, c.pods)
		if _, inFile := errors.AsType[*files.Error](err); !inFile || !strings.HasPrefix(err.Error(), c.want) {
			t.Errorf("got %v\nwant %s", err, c.want)
		}
	}
}

func TestLikelySlipsAreNoted(t *testing.T) {
	for pods, want := range map[string]string{
		threePods + "d,1,1,1,1,t4\ne,1,1,1,1,t4":              `pods.csv:5: gpu_spec: no node has the model "t4"; did you mean "T4"?`,
		strings.Replace(threePods, "gpu_spec", "gpu_spce", 1): `pods.csv:1: no column is headed "gpu_spec", so it is taken as empty; did you mean "gpu_spce"?`,
	} {
		if got := mustRead(t, twoNodes, pods).Notes; !cmp.Equal(got, []string{want}) {
			t.Errorf("got the notes %q\nwant %s", got, want)
		}
	}
}
