package cluster_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/internal/sched/effort"
)

func TestForgettingManyInstancesVisitsTheirParentsOnce(t *testing.T) {
	const parents, instances = 200, 1000
	l := newLab(t, cluster.Config{KeepFor: time.Hour})
	jobs := l.jobs(fmt.Sprint("name: child, hold: true, count: ", instances), "name: other, hold: true", "name: last, hold: true, afterAny: [child, other]")
	for i := range parents {
		name := fmt.Sprint("parent", i)
		jobs[0].AfterAny = append(jobs[0].AfterAny, name)
		jobs = slices.Concat(jobs, l.jobs("hold: true, name: "+name))
	}
	_, err := l.Submit(admin, jobs, false)
	l.must(err)
	l.must(l.Stop(admin, "child", nil))
	l.catchUp()
	before := l.Effort()
	l.pass(2 * time.Hour)
	if spent := l.Effort() - before; spent > (parents+instances)*effort.Microsecond {
		t.Errorf("forgetting cost %d µs", spent/effort.Microsecond)
	}
	if forgotten := l.job("child").Forgotten; forgotten != instances {
		t.Errorf("it counts %d as forgotten", forgotten)
	}
}

func TestAHistoryThatIsAllTooOldIsForgottenInSlices(t *testing.T) {
	l := newLab(t, cluster.Config{KeepFor: time.Hour, SliceEffort: 100 * effort.Microsecond})
	l.submit("name: past, hold: true, count: 1000")
	l.catchUp()
	l.must(l.Stop(admin, "past", nil))
	l.catchUp()
	later := l.now.Add(2 * time.Hour)
	l.Cluster.Advance(later)
	if forgotten := l.job("past").Forgotten; forgotten == 0 || forgotten > 500 {
		t.Errorf("one step forgot %d", forgotten)
	}
	for due, ok := l.NextDue(); ok && !due.After(later); due, ok = l.NextDue() {
		l.Cluster.Advance(later)
	}
	if left := l.instances(cluster.InstanceQuery{}); len(left) > 0 {
		t.Errorf("%d are left", len(left))
	}
}
