package ask_test

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	"github.com/berth/berth/internal/cli"
)

// replayIn makes a folder with a small trace, and returns a way to replay there.
func replayIn(t *testing.T) func(args string) (status int, stdout, stderr string) {
	t.Chdir(t.TempDir())
	for name, text := range map[string]string{
		"nodes.csv": "sn,cpu_milli,memory_mib,gpu,model\nn1,8000,1024,2,T4\nn2,8000,1024,2,A10\n",
		"pods.csv":  "name,cpu_milli,memory_mib,num_gpu,gpu_milli,gpu_spec\na,1,1,1,500,A10\nb,1,1,2,1000,\nhuge,9000,1,1,500,\n",
		"bad.csv":   "name,cpu_milli,memory_mib,num_gpu,gpu_milli,gpu_spec\na,lots,1,1,500,\n",
	} {
		if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return func(args string) (int, string, string) {
		var stdout, stderr strings.Builder
		status := cli.Main(strings.Fields("replay "+args), strings.NewReader(""), &stdout, &stderr)
		return status, stdout.String(), stderr.String()
	}
}

func TestReplayPrintsTheComparison(t *testing.T) {
	const want = `2 nodes with 4 GPUs; 3 pods, as listed, to a demand of 75% of the GPUs.

STRATEGY  PLACED  DROPPED  GPU ALLOCATED
pack      2       1        62.50%
thrifty   2       1        62.50%

1 pod would fit no node even if it were empty: huge
Checked: no rule broken; no GPU, CPU or memory overcommitted; no pod dropped that had room.
`
	if status, stdout, stderr := replayIn(t)("nodes.csv pods.csv --strategy pack,thrifty --strategy pack"); status != 0 || stdout != want || stderr != "" {
		t.Errorf("status %d\n%s%s", status, stdout, stderr)
	}
}

func TestReplayWritesJSONAndAChart(t *testing.T) {
	status, stdout, stderr := replayIn(t)("nodes.csv pods.csv --demand 130% --seeds 2 -o json --svg out.svg")
	var report struct {
		Seeds   []int
		Results []struct{ Curve []struct{ Demand float64 } }
	}
	if err := json.Unmarshal([]byte(stdout), &report); err != nil || status != 0 || len(report.Seeds) != 2 || len(report.Results) != 3 || report.Results[0].Curve[130].Demand != 130 {
		t.Errorf("status %d, %v\n%s%s", status, err, stdout, stderr)
	}
	if chart, err := os.ReadFile("out.svg"); err != nil || !strings.Contains(string(chart), "pods.csv · 2 nodes") {
		t.Errorf("the chart is %.200q, %v", chart, err)
	}
}

func TestReplayRefusesWrongUse(t *testing.T) {
	replay := replayIn(t)
	for args, want := range map[string]string{
		"pods.csv nodes.csv":                        "give the nodes first",
		"nodes.csv none.csv":                        "none.csv: no such file",
		"nodes.csv bad.csv":                         `bad.csv:2: cpu_milli: "lots" is not a count`,
		"nodes.csv pods.csv --strategy best":        "use spread, pack or thrifty",
		"nodes.csv pods.csv --strategy=":            "--strategy is empty",
		"nodes.csv pods.csv --seeds 3":              "such as --demand 130%",
		"nodes.csv pods.csv --demand 1.3":           "write it as 130%",
		"nodes.csv pods.csv --demand 2":             "write it as 130%",
		"nodes.csv pods.csv --demand 130 --seeds 0": "--seeds: 0 is not between 1 and 1000",
		"nodes.csv pods.csv --svg pods.csv":         "does not end in .svg",
		"nodes.csv pods.csv --svg no/out.svg":       "there is no folder no",
	} {
		if status, stdout, stderr := replay(args); status != 2 || stdout != "" || !strings.Contains(stderr, want) {
			t.Errorf("%s: status %d, %q, %q; want 2 and %q", args, status, stdout, stderr, want)
		}
	}
}
