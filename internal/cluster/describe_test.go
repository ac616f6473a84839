package cluster_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/report"
)

func (l *lab) describe(name, indexes string) cluster.Description {
	l.t.Helper()
	d, err := l.Describe(admin, name)
	l.must(err)
	if d.Indexes != indexes {
		l.t.Fatalf("the indexes of %s are %q; want %q", name, d.Indexes, indexes)
	}
	return d
}

func TestADescriptionHasEachIndexThroughItsLife(t *testing.T) {
	l := labOf(t, "n1 cpu=2", "n2 cpu=2")
	l.run("name: sweep, count: 7, resources: {cpu: 1}")
	l.describe("sweep", "rrrrwww")
	l.exit("sweep", 0, 1)
	l.exit("sweep", 1, 0)
	l.exit("sweep", 2, 2)
	l.exit("sweep", 3, 2)
	l.must(l.Stop(admin, "sweep", new(4)))
	l.must(l.Scale(admin, "sweep", 6))
	l.obey()
	d := l.describe("sweep", "fsffxr")
	if got := d.Failures; len(got) != 2 || *got[0].Latest.ExitCode != 2 || got[0].Indexes != 2 || got[0].Nodes != 2 || got[1].Latest.Index != 0 {
		t.Errorf("the failures are %+v", got)
	}
	l.retry("sweep", "0,2-4")
	if d := l.describe("sweep", "rsrrwr"); len(d.Failures) > 0 {
		t.Errorf("after a retry, the failures are %+v", d.Failures)
	}
}

func TestADescriptionOutlastsTheHistoryOfItsInstances(t *testing.T) {
	l := newLab(t, cluster.Config{KeepInstances: 1})
	l.join("n1")
	l.run(`name: sweep, indexes: "1,3-6"`)
	l.exit("sweep", 1, 0)
	l.exit("sweep", 3, 1)
	l.exit("sweep", 4, 0)
	l.exit("sweep", 5, 0)
	l.pass(time.Second)
	l.expectStates("sweep", "SUCCEEDED RUNNING")
	l.describe("sweep", ".s.fssr")
}

func TestACrashLoopShowsOnItsJobUntilItIsOutlasted(t *testing.T) {
	l := labOf(t, "n1")
	l.run("name: api, restart: on-failure, count: 2")
	for range 3 {
		l.exit("api", 1, 7)
		l.play(4, nil)
	}
	d := l.describe("api", "rc")
	if d.Job.Crashes != 3 || len(d.Failures) != 1 || *d.Failures[0].Latest.ExitCode != 7 {
		t.Errorf("it has %d crashes, and the failures %+v", d.Job.Crashes, d.Failures)
	}
	l.pass(time.Minute)
	if d := l.describe("api", "rr"); d.Job.Crashes != 0 || len(d.Failures) > 0 {
		t.Errorf("a minute later it has %d crashes, and the failures %+v", d.Job.Crashes, d.Failures)
	}
}

func TestFailuresTellOthersNothingOfAHiddenCommand(t *testing.T) {
	l := labOf(t, "n1")
	l.run("name: sweep, count: 2")
	for _, in := range l.live("sweep") {
		l.observe("n1", cluster.Fact{Instance: in.ID, State: report.Failed, ExitCode: new(127), Reason: "no /secret/" + in.ID})
	}
	d, err := l.Describe(cluster.Caller{Name: "ann"}, "sweep")
	l.must(err)
	if len(d.Failures) != 1 || strings.Contains(fmt.Sprint(d), "secret") || len(l.describe("sweep", "ff").Failures) != 2 {
		t.Errorf("another user is told %+v", d)
	}
}

func TestRelativesAreThoseOfOneRun(t *testing.T) {
	l := labOf(t, "n1")
	for range 2 {
		l.submitAll("name: a, group: g", "name: b, group: g")
		l.submit("name: c, after: a, afterAny: b")
		for _, name := range []string{"a", "b", "c"} {
			l.play(1, nil)
			l.exit(name, 0, 0)
		}
		l.pass(time.Second)
	}
	l.restart()
	for name, want := range map[string]string{"a": "DEPENDANT@6 GROUP@5 ", "@2": "DEPENDANT@3 GROUP@1 ", "c": "AFTER@4 AFTER_ANY@5 "} {
		var got string
		for _, some := range l.describe(name, "s").Relatives {
			for _, j := range some.Jobs {
				got += some.Relation + cluster.ByID(j.ID) + " "
			}
		}
		if got != want {
			t.Errorf("%s has the relatives %q; want %q", name, got, want)
		}
	}
}

func TestRelativesLeaveWithTheHistoryAndWithADryRun(t *testing.T) {
	l := newLab(t, cluster.Config{KeepInstances: 2})
	l.join("n1 cpu=64 memory=64Gi")
	const worker = "labels: ['yr.program:fit'], name: w"
	for i := range 30 {
		l.run(fmt.Sprint(worker, i))
	}
	l.runAs("ann", worker)
	l.preview(func() error {
		l.submit(worker + "30, after: w9")
		return nil
	})
	for i, code := range []int{0, 0, 0, 1} {
		l.exit(fmt.Sprint("w", 26+i), 0, code)
	}
	l.pass(time.Second)
	all := l.describe("w9", "r").Relatives
	if len(all) != 1 || all[0].Total != 28 || len(all[0].Jobs) != 20 || all[0].Jobs[0].Name != "w29" || all[0].Jobs[19].Name != "w18" {
		t.Errorf("the relatives are %+v", all)
	}
}

func TestALiveJobIsFailingOnceAnIndexHasFailedOrLoops(t *testing.T) {
	l := labOf(t, "n1")
	expectFailing := func(want ...string) {
		t.Helper()
		jobs, _ := l.Jobs(admin, false, &cluster.Filter{Failing: true}, cluster.Page{})
		var names []string
		for _, j := range jobs {
			names = append(names, j.Name)
		}
		var counts cluster.JobCounts
		l.CountJobs(nil, "", &counts)
		if !slices.Equal(names, want) || counts.Failing != len(want) {
			t.Errorf("listed %q and counted %d; want %q", names, counts.Failing, want)
		}
	}
	l.run("name: once")
	l.run("name: sweep, count: 2")
	l.run("name: api, restart: always")
	expectFailing()
	l.exit("once", 0, 1)
	l.exit("sweep", 0, 1)
	for range 3 {
		l.exit("api", 0, 7)
		l.play(4, nil)
	}
	expectFailing("once", "sweep", "api")
	l.retry("sweep", "0")
	l.pass(time.Minute)
	expectFailing("once")
}

func TestADescriptionSaysWhereARollbackWouldLead(t *testing.T) {
	l := labOf(t, "n1")
	expectWayBack := func(by cluster.Caller, want int) {
		t.Helper()
		l.play(30, nil)
		d, err := l.Describe(by, "web")
		l.must(err)
		if d.RollbackVersion != want {
			t.Errorf("from version %d it leads to %d; want %d", d.Job.Version, d.RollbackVersion, want)
		}
	}
	l.run("name: web, restart: always, command: one")
	expectWayBack(admin, 0)
	l.run("name: web, restart: always, command: two")
	expectWayBack(admin, 1)
	expectWayBack(cluster.Caller{Name: "ann"}, 0)
	l.must(l.rollBack())
	expectWayBack(admin, 2)
}

func TestListsAndCountsAgreeHoweverTheyAreSliced(t *testing.T) {
	l := newLab(t, cluster.Config{SliceEffort: 1000})
	l.join("n1")
	began := l.now
	for i := range 30 {
		l.submit(fmt.Sprintf("name: Job-%d, hold: true, resources: {cpu: 1}, labels: [third:%d]", i, i%3))
		l.catchUp()
		l.pass(time.Hour)
	}
	for _, c := range []struct {
		filter cluster.Filter
		want   int
	}{
		{cluster.Filter{}, 30},
		{cluster.Filter{Waiting: true}, 26},
		{cluster.Filter{Name: "Job-2"}, 1},
		{cluster.Filter{Text: "job-2"}, 11},
		{cluster.Filter{Text: "third:1"}, 10},
		{cluster.Filter{SubmittedFrom: began.Add(20 * time.Hour), SubmittedBefore: began.Add(24 * time.Hour)}, 4},
	} {
		list := func(page cluster.Page) (ids []string) {
			for more := true; more; more = page.After != "" {
				var jobs []report.Job
				jobs, page.After = l.Jobs(admin, false, &c.filter, page)
				for _, j := range jobs {
					ids = append(ids, j.ID)
				}
			}
			return ids
		}
		var counts cluster.JobCounts
		for next := l.CountJobs(&c.filter, "", &counts); next != ""; {
			next = l.CountJobs(&c.filter, next, &counts)
		}
		oldest, newest := list(cluster.Page{Limit: 7}), list(cluster.Page{Limit: 7, Newest: true})
		slices.Reverse(newest)
		if len(oldest) != c.want || counts.All != c.want || !slices.Equal(oldest, newest) {
			t.Errorf("%+v: counted %d, and listed %v and %v; want %d", c.filter, counts.All, oldest, newest, c.want)
		}
	}
}
