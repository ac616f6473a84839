package cluster_test

import (
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/internal/sched/oracle"
	"github.com/berth/berth/report"
)

// isBroken says whether an instance fails at once where it is.
type isBroken func(report.Instance) bool

func onNode(ids ...string) isBroken {
	return func(in report.Instance) bool { return slices.Contains(ids, in.Node) }
}

func onGPU(node string, names ...string) isBroken {
	return func(in report.Instance) bool {
		return in.Node == node && slices.ContainsFunc(in.Devices["gpu"], func(name string) bool { return slices.Contains(names, name) })
	}
}

// failFast fails a job's instances on broken spots, for as long as any go there. No time passes.
func (l *lab) failFast(name string, broken isBroken) {
	for {
		l.obey()
		at := slices.IndexFunc(l.live(name), func(in report.Instance) bool { return in.Node != "" && broken(in) })
		if at < 0 {
			return
		}
		l.exitInstance(l.live(name)[at], 1)
	}
}

// succeedOnce ends the oldest instance that runs.
func (l *lab) succeedOnce(name string) {
	l.t.Helper()
	at := slices.IndexFunc(l.live(name), func(in report.Instance) bool { return in.Node != "" })
	if at < 0 {
		l.t.Fatalf("nothing of %s runs: %s", name, l.job(name).Reason)
	}
	l.exitInstance(l.live(name)[at], 0)
}

func (l *lab) sweep(name string, broken isBroken) {
	l.t.Helper()
	for l.failFast(name, broken); !l.job(name).State.Final(); l.failFast(name, broken) {
		l.succeedOnce(name)
	}
}

func (l *lab) failures() int {
	return len(l.instances(cluster.InstanceQuery{Job: "s", Filter: &cluster.Filter{States: []report.State{report.Failed}}}))
}

// expectFailures is for the job "s".
func (l *lab) expectFailures(want int) {
	l.t.Helper()
	if got := l.failures(); got != want {
		l.t.Fatalf("%d instances failed; want %d", got, want)
	}
}

func (l *lab) expectEvents(action string, want int) (events []report.Event) {
	l.t.Helper()
	events = slices.DeleteFunc(l.Events(cluster.EventQuery{}), func(e report.Event) bool { return e.Action != action })
	if len(events) != want {
		l.t.Fatalf("got %d of %s; want %d: %+v", len(events), action, want, events)
	}
	return events
}

func (l *lab) submitFor(owner, fields string) {
	l.t.Helper()
	_, err := l.Submit(cluster.Caller{Name: owner}, l.jobs(fields), false)
	l.must(err)
}

func TestASweepKeepsOffABrokenNodeAndTriesItAgain(t *testing.T) {
	l := labOf(t, "bad cpu=1", "good cpu=2")
	l.submit("name: s, count: 30, resources: {cpu: 1}")
	l.failFast("s", onNode("bad"))
	l.expectFailures(3)
	l.contains(l.job("s").Reason, "avoided for now after quick failures (bad)")
	l.contains(l.explain("s").Notes, "it keeps off bad, where 3 of its instances")
	l.expectEvents("job.avoid", 0)

	l.restart()
	l.pass(time.Minute)
	l.contains(l.expectEvents("job.avoid", 1), "keeps running elsewhere")
	l.failFast("s", onNode("bad"))
	l.expectFailures(3)

	// Each try costs one instance, and the next comes twice as late.
	for i, wait := range []time.Duration{9 * time.Minute, 20 * time.Minute} {
		l.pass(wait - time.Second)
		l.failFast("s", onNode("bad"))
		l.expectFailures(3 + i)
		l.pass(time.Second)
		l.failFast("s", onNode("bad"))
		l.expectFailures(4 + i)
	}

	l.must(l.Cordon(admin, []string{"bad"}, false))
	l.expectEvents("node.retry", 1)
	if l.shape("s") != "22/2/1" {
		t.Fatalf("after an uncordon it is at %s", l.shape("s"))
	}
}

func TestASweepWaitsForABusyNodeRatherThanUseABrokenOne(t *testing.T) {
	l := labOf(t, "bad cpu=1", "good cpu=1")
	l.run("name: other, resources: {cpu: 1}, affinities: [{on: NODE_ID=good}]")
	l.submit("name: s, count: 30, resources: {cpu: 1}")
	l.failFast("s", onNode("bad"))
	l.exit("other", 0, 0)
	l.sweep("s", onNode("bad"))
	l.expectFailures(3)
}

func TestASweepGoesBackToItsLastOpenNode(t *testing.T) {
	l := labOf(t, "bad cpu=1", "good cpu=1")
	l.submit("name: s, count: 5, resources: {cpu: 1}")
	l.failFast("s", onNode("bad"))
	l.expectFailures(3)
	l.must(l.Cordon(admin, []string{"good"}, true))
	l.failFast("s", onNode("bad"))
	l.expectFailures(4)
}

func TestASweepKeepsOffOnlyTheBrokenGPU(t *testing.T) {
	for _, size := range []string{"gpu: 1}", "gpu: 0.5}", "gpu: 1}, strategy: thrifty"} {
		l := labOf(t, "n1 cpu=64 gpu=3")
		l.submit("name: s, count: 30, resources: {" + size)
		l.failFast("s", onGPU("n1", "0"))
		l.contains(l.job("s").Reason, "quick failures: gpu=0 on n1")
		l.run("name: other, resources: {gpu: 1}")
		l.expect("other", "n1")
		l.must(l.Stop(admin, "other", nil))
		l.sweep("s", onGPU("n1", "0"))
		if l.failures() > 4 {
			t.Errorf("with %s, %d failed", size, l.failures())
		}
		l.contains(l.expectEvents("job.avoid", 1), "gpu=0 on n1")
	}
}

func TestAJobThatFailsEverywhereEndsAndClosesNothing(t *testing.T) {
	l := labOf(t, "n1 gpu=2", "n2 gpu=2", "n3 gpu=1")
	for _, owner := range []string{"ann", "bob", "cy"} {
		for _, fields := range []string{", resources: {cpu: 1}", ", resources: {gpu: 1}", ", resources: {cpu: 1}, affinities: [{on: NODE_ID=n1}]"} {
			l.submitFor(owner, "name: s, count: 60"+fields)
			l.failFast("s", onNode("n1", "n2", "n3"))
			l.expectFailures(60)
		}
	}
	l.expectEvents("job.avoid", 0)
	l.expectEvents("node.avoid", 0)
}

func TestOnlySeveralPartiesCloseANodeToOthers(t *testing.T) {
	l := labOf(t, "bad cpu=1 disk=big", "good cpu=1")
	for _, owner := range []string{"eve", "eve2", "eve3"} {
		l.must(l.SetOwner("admin", cluster.OwnerChange{Name: owner, Team: "red"}))
	}
	sweepAs := func(owners ...string) {
		for _, owner := range owners {
			l.submitFor(owner, "name: s, count: 8, resources: {cpu: 1}")
			l.sweep("s", onNode("bad"))
			l.restart()
		}
	}
	sweepAs("eve", "eve", "eve2", "eve3", "ann", "ann")
	l.expectEvents("node.avoid", 0)

	// A success there outweighs the reports so far.
	l.run("name: fine, affinities: [{on: disk=big}]")
	l.exit("fine", 0, 0)
	sweepAs("bob", "eve")
	l.expectEvents("node.avoid", 0)
	sweepAs("ann")
	l.expectEvents("node.avoid", 1)

	l.submitTogether("name: lead, group: g, resources: {cpu: 0.6}", "name: part, group: g, resources: {cpu: 0.4}")
	l.expect("lead", "good")
	l.expect("part", "good")
	l.must(l.Stop(admin, "lead", nil))
	l.obey()

	l.run("name: next, count: 2, resources: {cpu: 1}")
	l.expect("next", "good -")
	l.contains(l.explain("next").Nodes, "several owners' jobs keep failing there")
	l.run("name: needy, affinities: [{on: disk=big}]")
	l.expect("needy", "bad")
	l.exit("needy", 0, 1)
	l.expect("next", "good -")
	l.pass(10 * time.Minute)
	l.expect("next", "good bad")
	l.expectEvents("node.retry", 1)
}

// Whatever is broken, a sweep ends without waiting for a timer, loses little, and goes the same way through restarts.
func TestSeededSweepsOnBrokenFleets(t *testing.T) {
	const count, slots = 80, 2
	for seed := range *seeds {
		play := func(restarts bool) (trace []string) {
			d, l := oracle.NewDice(uint64(seed)), labOf(t, "good cpu=2 gpu=2")
			bad := map[string][]string{}
			for i := range 1 + d.IntN(3) {
				id := fmt.Sprint("n", i)
				l.join(id + " cpu=2 gpu=2")
				bad[id] = oracle.Pick(d, nil, []string{"0"}, []string{"1"}, []string{"0", "1"})
			}
			broken := func(in report.Instance) bool { return onGPU(in.Node, bad[in.Node]...)(in) }
			l.submit(fmt.Sprintf("name: s, count: %d, resources: {cpu: 1, gpu: 1}", count))
			for l.failFast("s", broken); !l.job("s").State.Final(); l.failFast("s", broken) {
				if d.OneIn(8) && restarts {
					l.restart()
				}
				l.succeedOnce("s")
			}
			most := 3 * slots * len(slices.Concat(slices.Collect(maps.Values(bad))...))
			if l.failures() > most {
				t.Errorf("seed %d: %d instances failed on %v", seed, l.failures(), bad)
			}
			l.expectEvents("node.avoid", 0)
			for _, in := range l.instances(cluster.InstanceQuery{}) {
				trace = append(trace, fmt.Sprint(in.Node, in.Devices, in.State))
			}
			return trace
		}
		if plain, restarted := play(false), play(true); !slices.Equal(plain, restarted) {
			t.Errorf("seed %d: restarts made\n%v\nof\n%v", seed, restarted, plain)
		}
	}
}

func TestACrashLoopIsOneEventWithItsCountAndLastError(t *testing.T) {
	l := labOf(t, "n1")
	l.run("name: web, count: 2, restart: always")
	for range 4 {
		l.exit("web", 0, 7)
		l.exit("web", 1, 7)
		l.pass(10 * time.Second)
		l.obey()
	}
	l.restart()
	l.contains(l.live("web")[0].Reason, "crash loop: 4 quick ends in a row, the last on n1 with exit 7")
	l.contains(l.expectEvents("job.crashloop", 1), "web/0 is in a crash loop: 3 quick ends")
	l.pass(time.Minute)
	if in := l.live("web")[0]; in.Crashes != 0 || in.Reason != "" {
		t.Fatalf("it has outlasted its loop, but is %+v", in)
	}
}

func TestJobsEventsPushOutNoOthers(t *testing.T) {
	l := newLab(t, cluster.Config{KeepEvents: 6})
	l.join("n1")
	for i := range 20 {
		l.submit(fmt.Sprint("name: j", i, ", count: 10"))
		l.sweep(fmt.Sprint("j", i), onNode())
		l.pass(time.Second)
	}
	l.restart()
	l.expectEvents("node.join", 1)
	l.expectEvents("job.submit", 3)
	l.contains(l.expectEvents("job.end", 3), "SUCCEEDED")
	all := l.Events(cluster.EventQuery{})
	l.contains(l.Events(cluster.EventQuery{Limit: 2}), fmt.Sprint(all[:2]))
	l.contains(l.Events(cluster.EventQuery{Limit: 2, Newest: true}), fmt.Sprint(all[5:]))
}

func TestAFilteredListingGoesOnPastEmptyPages(t *testing.T) {
	l := labOf(t, "n1")
	for _, name := range []string{"old", "other", "new"} {
		l.pass(time.Hour)
		l.submitFor(map[bool]string{false: "ann", true: "bob"}[name == "other"], "name: "+name+", count: 3")
		l.sweep(name, func(in report.Instance) bool { return in.Index == 1 })
	}
	l.config.SliceEffort = 1
	l.restart()
	q := cluster.InstanceQuery{Filter: &cluster.Filter{Owner: "ann", States: []report.State{report.Failed}, Since: 90 * time.Minute}}
	var found []string
	pages := 0
	for page := (cluster.Page{Limit: 100}); pages == 0 || page.After != ""; pages++ {
		list, next, err := l.Instances(admin, q, page)
		l.must(err)
		for _, in := range list {
			found = append(found, fmt.Sprint(in.Job, "/", in.Index))
		}
		page.After = next
	}
	if fmt.Sprint(found) != "[new/1]" || pages < 5 {
		t.Fatalf("%d pages had %v", pages, found)
	}
}
