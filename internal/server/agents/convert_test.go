package agents

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/berth/berth/affinity"
	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/internal/sched/compact"
	"github.com/berth/berth/internal/wire"
	"github.com/berth/berth/job"
)

func TestTaskHasTheWholeJobButItsRules(t *testing.T) {
	want := job.Job{
		Name: "j", Command: []string{"train"}, Env: map[string]string{"A": "b"}, Priority: 3, Restart: job.RestartAlways,
		Resources: job.Resources{CPU: 1001, Memory: 1<<30 + 1, GPU: 250}, TimeLimit: time.Hour,
	}
	spec := want
	spec.Affinities, spec.Limits, spec.Spread = make([]affinity.Rule, 1), []job.Limit{{Min: 1}}, []job.Spread{{Over: "zone"}}

	got, err := wire.DecodeJob(encodeTask(cluster.Assignment{Spec: compact.Alone(&spec)}).GetJob())
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); err != nil || diff != "" {
		t.Errorf("%v: %s", err, diff)
	}
	if len(spec.Affinities) != 1 {
		t.Error("the cluster's own copy has lost its rules")
	}
}
