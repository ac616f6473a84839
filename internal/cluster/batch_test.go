package cluster_test

import (
	"errors"
	"slices"
	"testing"

	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/internal/input/refusal"
	"github.com/berth/berth/report"
)

var threeJobs = []string{"name: a, resources: {cpu: 2}", "name: b, resources: {cpu: 2}", "name: c, resources: {cpu: 2}"}

// batchLab checks or creates one job in each slice.
func batchLab(t *testing.T) *lab {
	l := newLab(t, cluster.Config{SliceEffort: 1})
	l.join("n1")
	l.catchUp()
	return l
}

func (l *lab) stage(b *cluster.Batch) error {
	for {
		if done, err := l.Stage(b); done || err != nil {
			return err
		}
	}
}

func (l *lab) close(b *cluster.Batch) error {
	_, err := l.CloseBatch(b)
	return err
}

func TestABatchStartsNothingUntilItIsClosed(t *testing.T) {
	l := batchLab(t)
	l.submit("name: a, resources: {cpu: 2}")
	b := l.BeginBatch(admin, l.jobs(threeJobs...), false)
	l.must(l.stage(b))
	l.must(l.Scale(admin, "c", 2))
	l.catchUp()
	l.expect("b", "-")
	l.expect("c", "- -")

	l.must(l.close(b))
	l.restart()
	l.catchUp()
	l.expect("b", "n1")
	l.expect("c", "- -")
	var outcomes []report.Outcome
	for _, answer := range b.Answers() {
		outcomes = append(outcomes, answer.Outcome)
	}
	if want := []report.Outcome{report.Attached, report.Created, report.Created}; !slices.Equal(outcomes, want) {
		t.Errorf("the outcomes are %v; want %v", outcomes, want)
	}
}

func TestABatchThatIsCutShortAtAnySliceLeavesNothing(t *testing.T) {
	for staged := range 7 {
		l := batchLab(t)
		l.submit("name: other")
		l.commit()
		records := len(l.store)
		b := l.BeginBatch(admin, l.jobs(threeJobs...), false)
		for range staged {
			_, err := l.Stage(b)
			l.must(err)
		}
		l.restart()
		if _, err := l.Stage(b); !errors.Is(err, cluster.ErrBatchLost) || !errors.Is(l.close(b), cluster.ErrBatchLost) {
			t.Fatalf("after %d slices and a restart, the batch goes on: %v", staged, err)
		}
		l.restart()
		if jobs := l.Counts().Jobs; jobs != 1 || len(l.store) != records {
			t.Fatalf("after %d slices there are %d jobs and %d records; want 1 and %d", staged, jobs, len(l.store), records)
		}
	}
}

func TestARefusedBatchLeavesNothing(t *testing.T) {
	l := batchLab(t)
	l.submit("name: web, restart: always")
	l.catchUp()
	l.commit()
	l.refused(l.stage(l.BeginBatch(admin, append(l.jobs(threeJobs...), l.jobs("name: a")...), false)), refusal.Invalid, "given twice")
	scalesWeb := "name: web, restart: always, count: 2"
	l.refused(l.stage(l.BeginBatch(admin, append(l.jobs(scalesWeb, "name: a"), l.jobs("name: a")...), false)), refusal.Invalid, "given twice")
	if delta := l.Flush(); !delta.Empty() {
		t.Errorf("they left %+v", delta)
	}
	l.submit("name: a")
}

func TestABatchKeepsItsNamesAndCountsAsItsOwnersWaitingWork(t *testing.T) {
	l := batchLab(t)
	ann := cluster.Caller{Name: "ann"}
	rest := l.jobs("count: 100000", "count: 100000", "count: 49998")
	b := l.BeginBatch(ann, l.jobs(threeJobs...), false)
	for slice := range 6 {
		_, err := l.Stage(b)
		l.must(err)
		if _, err := l.Submit(admin, l.jobs("name: a"), false); !errors.Is(err, cluster.ErrInBatch) {
			t.Fatalf("taking a name of the batch gives %v", err)
		}
		if slice >= 2 {
			_, err = l.Submit(ann, rest, false)
			l.refused(err, refusal.TooLarge, "your 3 that wait")
		}
	}
	l.must(l.close(b))
}

func TestRevokingAnOwnerPausesAllOfTheirBatch(t *testing.T) {
	l := batchLab(t)
	b := l.BeginBatch(cluster.Caller{Name: "ann"}, l.jobs(threeJobs...), false)
	for range 4 {
		_, err := l.Stage(b)
		l.must(err)
	}
	l.RevokeOwner("admin", "ann")
	l.must(l.stage(b))
	l.must(l.close(b))
	l.catchUp()
	for _, name := range []string{"a", "b", "c"} {
		l.contains(l.job(name).Cause, string(report.CauseRevoked))
		l.expect(name, "-")
	}
}

func TestANewcomerDoesNotOvertakeJobsThatAwaitTheirFirstTurn(t *testing.T) {
	for priority, winner := range map[string]string{"0": "vip", "5": "vip", "6": "late"} {
		l := batchLab(t)
		_, err := l.Submit(admin, l.jobs("name: first, count: 3, resources: {memory: 1Gi}", "name: vip, priority: 5, resources: {cpu: 4}"), false)
		l.must(err)
		l.contains(l.job("vip").Cause, string(report.CauseQueued))
		l.submit("name: late, resources: {cpu: 4}, priority: " + priority)
		l.catchUp()
		l.expect("first", "n1 n1 n1")
		l.expect(winner, "n1")
	}
}

func TestACopyHasTheOpenBatchAndStartsNoneOfIt(t *testing.T) {
	l := batchLab(t)
	l.must(l.stage(l.BeginBatch(admin, l.jobs(threeJobs...), false)))
	_, err := l.Copy().Ask(func() bool { return false }, func(c *cluster.Cluster) {
		if counts := c.Counts(); counts.Waiting != 3 || counts.Active != 0 {
			t.Errorf("the copy has %+v", counts)
		}
	})
	l.must(err)
}

func TestABatchChangesALiveJobOnlyAsItCloses(t *testing.T) {
	for outcome, meanwhile := range map[report.Outcome]func(*lab){
		report.Updated:  func(*lab) {},
		report.Replaced: func(l *lab) { l.must(l.Stop(admin, "web", nil)) },
		report.Created:  func(l *lab) { l.must(l.Stop(admin, "web", nil)); l.obey() },
	} {
		l := batchLab(t)
		l.submit("name: web, restart: always")
		l.catchUp()
		b := l.BeginBatch(admin, l.jobs("name: a", "name: web, restart: always, count: 2"), false)
		l.must(l.stage(b))
		if web, _ := l.reloaded().Job(admin, "web"); web.Count != 1 {
			t.Fatalf("before the close, the store has a count of %d", web.Count)
		}
		meanwhile(l)
		l.must(l.close(b))
		l.restart()
		l.expectShape("web", "2")
		if got := b.Answers()[1]; got.Outcome != outcome || got.Job.ID != l.job("web").ID {
			t.Errorf("the answer is %+v; want %s", got, outcome)
		}
	}
}
