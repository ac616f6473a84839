package replay

import (
	"fmt"
	"testing"

	"github.com/berth/berth/job"
)

func TestTheAuditCatchesEachKindOfFault(t *testing.T) {
	trace := mustRead(t, twoNodes, threePods)
	on := func(node string, need job.Resources, gpus ...string) outcome {
		return outcome{&pod{name: "p", need: need, models: []string{"T4"}}, node, gpus}
	}
	share, two := job.Resources{GPU: 500}, job.Resources{GPU: 2000}
	for want, outcomes := range map[string][]outcome{
		"<nil>": {on("n1", share, "0"), on("", two), on("n1", share, "0"), on("n1", job.Resources{CPU: 8000, Memory: 1 << 30})},
		`p went to n2, and its model "A10" is not among ["T4"]`: {on("n2", share, "0")},
		"p went to n1, and its CPU is overcommitted":            {on("n1", job.Resources{CPU: 8000}), on("n1", job.Resources{CPU: 1})},
		"p went to n1, and its memory is overcommitted":         {on("n1", job.Resources{Memory: 1<<30 + 1})},
		"p went to n1, and its GPU 0 is overcommitted":          {on("n1", share, "0"), on("n1", job.Resources{GPU: 501}, "0")},
		"p went to n1, and its GPU 1 is overcommitted":          {on("n1", two, "1", "1")},
		"p went to n1, and it gave 1 GPUs for 2":                {on("n1", two, "1")},
		`p went to n1, and it has no GPU "2"`:                   {on("n1", share, "2")},
		"p went to n3, which is not a node":                     {on("n3", share, "0")},
		"p was dropped, and n1 had room for it":                 {on("", two)},
	} {
		if got := fmt.Sprint(trace.audit(outcomes)); got != want {
			t.Errorf("got %s\nwant %s", got, want)
		}
	}
}
