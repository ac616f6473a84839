package placement_test

import (
	"testing"

	"github.com/berth/berth/internal/sched/placement"
	"github.com/berth/berth/job"
)

func TestADeviceThatOneJobAvoidsDoesNotChooseAnothersVictims(t *testing.T) {
	oneGPU := job.Resources{CPU: 1000, GPU: 1000}
	broken := placement.Spot{Node: "a", Device: placement.Device{Resource: "gpu", Name: "0"}}
	avoidsToGet := map[string][]placement.Spot{"a": nil, "b": {broken}}
	for _, order := range [][]string{{"a", "b"}, {"b", "a"}} {
		e := engineOf(gpuNode("a", "T4", 8, 1), gpuNode("b", "T4", 8, 1))
		start(t, e, job.Job{Count: 2, Resources: oneGPU, Preemptible: true})
		for _, want := range order {
			request := e.NewRequestFor(&job.Job{Resources: oneGPU}, placement.Submitter{Avoids: avoidsToGet[want]})
			x, found := e.FindEviction(request, 1, placement.Options{})
			if !found || nodesOf(x.Victims) != want {
				t.Errorf("asked in the order %v, a job that avoids %v has victims on %q; want %s", order, avoidsToGet[want], nodesOf(x.Victims), want)
			}
		}
	}
}
