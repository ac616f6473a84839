package stored

import (
	"reflect"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	storedv1 "github.com/berth/berth/internal/api/berth/stored/v1"
	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/internal/sched/placement"
	"github.com/berth/berth/report"
)

func TestEveryFieldOfAnInstanceIsStored(t *testing.T) {
	written := map[string]bool{}
	for _, r := range []*cluster.InstanceRecord{
		{
			ID: 1 << 50, Job: 2, Version: -3, Index: 4, Node: "n1", Created: 5, Started: 6, Queued: 8, PlacedAt: 14, Declines: 3,
			Standing: placement.Standing{Rules: [6]uint16{300}}, Phase: cluster.Abandoned, Stop: cluster.ByDrain, Kill: true,
			InstanceEnding: &cluster.InstanceEnding{
				Outcome: cluster.Outcome{State: report.Lost, Reason: strings.Repeat("long ", 60), ExitCode: -1, Exited: true, Unschedulable: true},
				Ended:   7, PeakMemory: 15, CPUTime: 16,
			},
			InstanceExtras: &cluster.InstanceExtras{
				Devices: []placement.Device{{Resource: "gpu", Name: "0"}, {Resource: "fpga", Name: "a"}}, NodeShare: placement.NodeShare{CPU: 8000, Memory: 1 << 35},
				SilentSince: 9, KillAt: 10, Replaces: 11, Follows: 17, Failures: 12, ProbeSays: "refused", Avoid: []string{"n2", "n3"}, LostOutput: 13,
				Ports: map[string]int{"http": 20001, "db": 5432},
			},
		},
		{ID: 1, Wait: cluster.ForPredecessors, Role: cluster.Successor},
		{ID: 1, Wait: cluster.ForRelease, InstanceExtras: &cluster.InstanceExtras{
			Retried: 2, AvoidDevices: &placement.NodeDevices{Node: "n1", Devices: []placement.Device{{Resource: "gpu", Name: "1"}}},
		}},
		{ID: 1, Wait: cluster.ForAdmission},
		{ID: 1, Phase: cluster.Running, Role: cluster.Newcomer, Readiness: cluster.Ready},
		{ID: 1, Wait: cluster.ForBackoff, Role: cluster.Predecessor},
		{ID: 1, Wait: cluster.ForResume, Requeued: true},
		{ID: 1, Wait: cluster.ForVictims, InstanceExtras: &cluster.InstanceExtras{Awaits: []uint64{2, 1 << 40}}},
	} {
		*r = r.With(r.InstanceEnding, r.InstanceExtras)
		m := &storedv1.Instance{}
		if err := proto.Unmarshal(appendInstance(nil, r), m); err != nil {
			t.Fatal(err)
		}
		if got := decodeInstance(m); !reflect.DeepEqual(got, r) {
			t.Errorf("stored %+v\nand read %+v", r, got)
		}
		for field := range m.ProtoReflect().Range {
			written[string(field.Name())] = true
		}
	}
	if want := (&storedv1.Instance{}).ProtoReflect().Descriptor().Fields().Len(); len(written) != want {
		t.Errorf("%d of %d fields were written: %v", len(written), want, written)
	}
}
