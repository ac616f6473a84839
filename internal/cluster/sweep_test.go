package cluster_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/internal/input/refusal"
	"github.com/berth/berth/job"
	"github.com/berth/berth/report"
)

func (l *lab) expectJob(name string, state report.State, cause report.Cause) {
	l.t.Helper()
	if j := l.job(name); j.State != state || j.Cause != cause {
		l.t.Fatalf("%s is %s, with the cause %q (%s); want %s and %q", name, j.State, j.Cause, j.Reason, state, cause)
	}
}

func (l *lab) retry(name, want string) {
	l.t.Helper()
	answer, err := l.Retry(admin, name)
	l.must(err)
	if answer.Indexes != want {
		l.t.Fatalf("%s runs %q again; want %q", name, answer.Indexes, want)
	}
}

func (l *lab) submitAll(fields ...string) {
	l.t.Helper()
	_, err := l.Submit(admin, l.jobs(fields...), false)
	l.must(err)
}

func TestAThrottleCanChangeWhileTheJobRuns(t *testing.T) {
	l := labOf(t, "n1 cpu=3")
	l.run("name: sweep, count: 6, maxRunning: 2, resources: {cpu: 1}")
	l.expect("sweep", "n1 n1 - - - -")
	l.expectJob("sweep", report.Running, report.CauseThrottled)
	l.must(l.SetMaxRunning(admin, "sweep", 5))
	l.expectJob("sweep", report.Running, report.CauseNoNode)
	l.must(l.SetMaxRunning(admin, "sweep", 1))
	l.restart()
	l.exit("sweep", 0, 0)
	l.exit("sweep", 1, 0)
	l.expect("sweep", "n1 - - -")
	l.exit("sweep", 2, 0)
	l.expect("sweep", "n1 - -")
	l.must(l.SetMaxRunning(admin, "sweep", 0))
	l.expect("sweep", "n1 n1 n1")
}

func TestWhatIsHeldBackNeitherAgesNorTimesOut(t *testing.T) {
	l := labOf(t, "n1")
	l.run("name: sweep, count: 2, maxRunning: 1, resources: {cpu: 4}, scheduleTimeout: 1m")
	l.submit("name: child, after: sweep, resources: {cpu: 4}, noWait: true")
	l.pass(3 * time.Hour)
	if reserved := l.Snapshot().Reservations; len(reserved) > 0 {
		t.Fatalf("room is reserved: %v", reserved)
	}
	l.exit("sweep", 0, 0)
	l.expect("sweep", "n1")
	l.exit("sweep", 1, 0)
	l.expect("child", "n1")
}

func TestPickedIndexesAreToldTheWholeCount(t *testing.T) {
	l := labOf(t, "n1")
	l.submit("name: shards, count: 100, indexes: [3, 10-11]")
	var told []string
	for _, a := range l.Assignments("n1") {
		told = append(told, fmt.Sprint(a.Index, "/", a.Count))
	}
	l.contains(told, "[3/100 10/100 11/100]")
	l.contains(l.submit("name: shards, count: 100, indexes: [3, 10-11]").Outcome, "ATTACHED")
	l.refused(l.Stop(admin, "shards", new(4)), refusal.NotFound, "no index 4")
}

func TestRetriesMoveOnAndRunOut(t *testing.T) {
	l := labOf(t, "n1 gpu=3", "n2 gpu=1")
	l.run("name: flaky, retries: 3, resources: {gpu: 1}")
	for try := range 4 {
		in := l.live("flaky")[0]
		if try == 1 && in.Node == l.instances(cluster.InstanceQuery{})[0].Node {
			t.Fatalf("the first retry is on %s again", in.Node)
		}
		l.exit("flaky", 0, 1)
		l.restart()
		l.play(5, nil)
	}
	l.expectStates("flaky", "FAILED FAILED FAILED FAILED")
	l.expectJob("flaky", report.Failed, "")

	l = labOf(t, "n1 gpu=3")
	l.run("name: flaky, retries: 2, resources: {gpu: 1}")
	used := map[string]bool{}
	for range 3 {
		used[l.live("flaky")[0].Devices["gpu"][0]] = true
		l.exit("flaky", 0, 1)
		l.restart()
		l.play(5, nil)
	}
	if len(used) != 3 {
		t.Errorf("three tries used only the GPUs %v", used)
	}
}

func TestALostNodeCostsARetryAndAnEvictionDoesNot(t *testing.T) {
	l := labOf(t, "n1")
	l.run("name: work, retries: 1, preemptible: true, resources: {cpu: 4}")
	l.run("name: urgent, resources: {cpu: 4}")
	l.exit("urgent", 0, 0)
	l.obey()
	l.join("n2")
	l.MarkDown([]string{"n1"})
	l.pass(3 * time.Minute)
	l.expect("work", "n2")
	l.exit("work", 0, 1)
	l.expectStates("work", "STOPPED LOST FAILED")
	l.expectJob("work", report.Failed, "")
}

func TestAGangIsRetriedWhole(t *testing.T) {
	l := labOf(t, "n1")
	l.run("name: gang, count: 2, gang: true, retries: 1")
	for range 2 {
		l.exit("gang", 1, 1)
		l.play(3, nil)
	}
	l.expectStates("gang", "STOPPED FAILED STOPPED FAILED")
	l.retry("gang", "0-1")
	l.expect("gang", "n1 n1")
}

func TestRetryRunsWhatDidNotSucceedThoughHistoryHasForgottenIt(t *testing.T) {
	l := newLab(t, cluster.Config{KeepInstances: 1})
	l.join("n1")
	l.run("name: sweep, count: 5")
	l.exit("sweep", 1, 1)
	l.retry("sweep", "1")
	l.exit("sweep", 1, 1)
	l.must(l.Stop(admin, "sweep", new(2)))
	l.obey()
	for _, index := range []int{0, 3, 4} {
		l.exit("sweep", index, 0)
	}
	l.pass(time.Second)
	l.restart()
	l.contains(l.job("sweep").Progress, "{3 1 1 1 2}")
	_, err := l.Retry(cluster.Caller{Name: "bob"}, "sweep")
	l.refused(err, refusal.Denied, "belongs to admin")
	l.retry("sweep", "1-2")
	l.exit("sweep", 1, 0)
	l.exit("sweep", 2, 0)
	l.expectJob("sweep", report.Succeeded, "")
	_, err = l.Retry(admin, "sweep")
	l.refused(err, refusal.Conflict, "has succeeded")
}

func TestAFailedParentEndsItsDependantsAndItsRetryBringsThemBack(t *testing.T) {
	l := labOf(t, "n1")
	l.submitAll("name: deploy, after: test", "name: test, count: 2, gang: true, after: build", "name: build", "name: tidy, afterAny: build", "name: unwanted, after: build")
	_, err := l.Submit(cluster.Caller{Name: "bob"}, l.jobs("name: bobs, after: build"), false)
	l.must(err)
	l.contains(l.explain("test").Summary, "it starts once build has succeeded")
	l.exit("build", 0, 1)
	l.expect("tidy", "n1")
	l.submit("name: late, after: build")
	for _, name := range []string{"test", "deploy", "late", "bobs"} {
		l.expectJob(name, report.Failed, report.CauseParentFailed)
	}
	_, err = l.Retry(admin, "test")
	l.refused(err, refusal.Conflict, "it needs build to succeed, which failed")
	l.must(l.Stop(admin, "unwanted", nil))

	l.restart()
	l.retry("build", "0")
	l.expectJob("deploy", report.Pending, report.CauseParents)
	l.exit("build", 0, 0)
	l.expect("test", "n1 n1")
	l.expect("late", "n1")
	l.expect("unwanted", "")
	l.expect("bobs", "")
	l.retry("bobs", "0")
	l.expect("bobs", "n1")
}

func TestANameIsBoundAtSubmissionAndOutlastsTheHistory(t *testing.T) {
	l := newLab(t, cluster.Config{KeepFor: time.Hour})
	l.join("n1")
	l.submitAll("name: first", "name: slow", "name: child, after: [first, slow]")
	first := cluster.ByID(l.job("first").ID)
	l.exit("first", 0, 0)
	l.pass(2 * time.Hour)
	l.submit("name: first")
	l.exit("first", 0, 1)
	l.restart()
	l.pass(time.Second)
	l.exit("slow", 0, 0)
	l.expect("child", "n1")
	l.pass(time.Second)
	_, err := l.Submit(admin, l.jobs("after: '"+first+"'"), false)
	l.refused(err, refusal.Invalid, "aged out of the history")
}

func TestACycleIsRefusedByName(t *testing.T) {
	l := labOf(t, "n1")
	_, err := l.Submit(admin, l.jobs("name: ok", "name: a, after: b", "name: b, afterAny: c", "name: c, after: a"), false)
	l.refused(err, refusal.Invalid, "a after b after c after a")
	if l.Counts().Jobs != 0 {
		t.Fatal("something was submitted")
	}
	l.submitAll("name: a", "name: b, after: a")
	_, err = l.Submit(admin, l.jobs("name: a, after: b"), true)
	l.refused(err, refusal.Invalid, "a after b after a")
}

// pipelineEffort submits jobs as the server does, fails the first, retries it, and runs them all.
func pipelineEffort(t *testing.T, jobs []job.Job) (total, longest int64) {
	l := labOf(t, "n1 cpu=64")
	step := func(do func()) {
		before := l.Effort()
		do()
		total += l.Effort() - before
		longest = max(longest, l.Effort()-before)
	}
	catchUp := func() {
		for l.Busy() {
			step(func() { l.Advance(l.now) })
		}
	}
	b := l.BeginBatch(admin, jobs, false)
	for done := false; !done; {
		step(func() {
			var err error
			done, err = l.Stage(b)
			l.must(err)
		})
	}
	step(func() { l.must(l.close(b)) })
	catchUp()
	for code := 1; l.Counts().Jobs > 0; code = 0 {
		assigned := l.Assignments("n1")
		if code == 1 {
			assigned = assigned[:1]
		}
		for _, a := range assigned {
			step(func() { l.exitInstance(report.Instance{ID: a.Instance, Node: "n1"}, code) })
		}
		catchUp()
		if code == 1 {
			step(func() { l.retry(assigned[0].Job, "0") })
			l.restart() // with most dependants yet to come back
			total += l.Effort()
			catchUp()
		}
	}
	l.expectJob(jobs[len(jobs)-1].Name, report.Succeeded, "")
	return total, longest
}

func TestLargePipelinesCostInProportionAndGoInSlices(t *testing.T) {
	named := func(i int, after ...string) job.Job {
		return job.Job{Name: fmt.Sprint("j", i), Command: []string{"work"}, After: after}
	}
	shapes := map[string]func(n int) []job.Job{
		"chain": func(n int) []job.Job {
			jobs := []job.Job{named(0)}
			for i := range n {
				jobs = append(jobs, named(i+1, jobs[i].Name))
			}
			return jobs
		},
		"fan out and in": func(n int) []job.Job {
			jobs, last := []job.Job{named(0)}, named(n+1)
			for i := range n {
				jobs, last.After = append(jobs, named(i+1, "j0")), append(last.After, fmt.Sprint("j", i+1))
			}
			return append(jobs, last)
		},
		"throttled": func(n int) []job.Job {
			sweep := named(0)
			sweep.Count, sweep.MaxRunning = 10*n, 50
			return []job.Job{sweep}
		},
	}
	for name, shape := range shapes {
		small, _ := pipelineEffort(t, shape(1000))
		large, longest := pipelineEffort(t, shape(10_000))
		t.Logf("%s: the effort is %d, and at ten times the size %d; the longest step is %d", name, small, large, longest)
		if large > 12*small || longest > cluster.BriefEffort {
			t.Errorf("%s is too costly", name)
		}
	}
}
