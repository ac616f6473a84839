package cluster_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/berth/berth/fleet"
	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/job"
	"github.com/berth/berth/report"
)

func (l *lab) promise(change func(*lab) error) (report.Plan, *cluster.Promise) {
	l.t.Helper()
	plan, promise, err := l.Promise(func() error { return change(l) })
	l.must(err)
	return plan, promise
}

func on(node string) string { return "affinities: [{on: NODE_ID=" + node + "}]" }

// promiseLab has work of each kind on n1 and n2. n3 is for others' work.
func promiseLab(t *testing.T) *lab {
	l := labOf(t, "n1 cpu=8 rack=r1", "n2 cpu=8 rack=r1", "n3 cpu=8 rack=r2")
	l.run("name: web, count: 2, restart: always, affinities: [{on: rack=r1}]")
	l.run("name: batch, " + on("n1"))
	l.run("name: sweep, count: 6, maxRunning: 2, " + on("n2"))
	l.exit("sweep", 0, 1)
	l.obey()
	return l
}

func TestAPromiseBreaksWithItsEffectAndNotOtherwise(t *testing.T) {
	submit := func(fields string, replace bool) func(*lab) error {
		return func(l *lab) error {
			_, err := l.Submit(admin, l.jobs(fields), replace)
			return err
		}
	}
	setWhere := func(name string) func(*lab) error {
		return func(l *lab) error {
			part := fleet.NodeAttributes{Where: "rack=r1", Attributes: []fleet.Attribute{{Name: name, Value: "x"}}}
			_, err := l.ChangeAttributes(admin, fleet.Change{Operation: fleet.Update, Nodes: []fleet.NodeAttributes{part}})
			return err
		}
	}
	drain := func(force bool) func(*lab) error {
		return func(l *lab) error { return l.Drain(admin, []string{"n1"}, force) }
	}
	startOnN1 := func(l *lab) { l.run("name: late, " + on("n1")) }
	sweepGoesOn := func(l *lab) { l.exit("sweep", 1, 0) }
	rollOver := func(l *lab) {
		l.run("name: wide, count: 6, restart: always, affinities: [{on: rack=r1}]")
		l.run("name: wide, count: 6, restart: always, command: new, affinities: [{on: rack=r1}]")
	}
	const filler = "name: filler, preemptible: true, resources: {cpu: 5}, affinities: [{on: NODE_ID=n1}]"
	for name, c := range map[string]struct {
		change func(*lab) error
		// before comes before the preview. It and harmless may be nil.
		before, harmless, breaking func(*lab)
		// onlyInPlan is set if no premise shows the break.
		onlyInPlan bool
	}{
		"a forced drain": {change: drain(true), breaking: startOnN1},
		"a forced drain whose moves lose their place": {
			change: drain(true), breaking: func(l *lab) { l.must(l.Cordon(admin, []string{"n2"}, true)) }, onlyInPlan: true,
		},
		"a drain": {
			change: drain(false), harmless: startOnN1,
			breaking: func(l *lab) { l.run("name: db, restart: always, affinities: [{prefer-on: NODE_ID=n1}]") },
		},
		"a removal": {change: func(l *lab) error { return l.RemoveNodes(admin, []string{"n1"}, true) }, breaking: startOnN1},
		"a removal of a node whose agent comes back": {
			before:   func(l *lab) { l.join("n4"); l.MarkDown([]string{"n4"}) },
			change:   func(l *lab) error { return l.RemoveNodes(admin, []string{"n4"}, true) },
			breaking: func(l *lab) { l.join("n4") },
		},
		"an uncordon that would end someone's drain": {
			before:   func(l *lab) { l.join("n4"); l.must(l.Cordon(admin, []string{"n4"}, true)) },
			change:   func(l *lab) error { return l.Cordon(admin, []string{"n4"}, false) },
			breaking: func(l *lab) { l.must(l.Drain(admin, []string{"n4"}, false)) },
		},
		"a stop of a job that had not started": {
			before:   func(l *lab) { l.run("name: patient, affinities: [{on: opened}]") },
			change:   func(l *lab) error { return l.Stop(admin, "patient", nil) },
			breaking: func(l *lab) { l.set("n1", "opened", "") }, onlyInPlan: true,
		},
		"a stop that would take a new dependant along": {
			change:   func(l *lab) error { return l.Stop(admin, "batch", nil) },
			breaking: func(l *lab) { l.run("name: child, after: batch") }, onlyInPlan: true,
		},
		"a rollback of a rollover that goes on": {
			before: rollOver, harmless: func(l *lab) { l.play(25, nil) },
			change:   func(l *lab) error { _, err := l.Rollback(admin, "wide"); return err },
			breaking: func(l *lab) { l.must(l.Scale(admin, "wide", 2)) },
		},
		"a rollover of a job that keeps crashing": {
			change: submit("name: web, count: 2, restart: always, command: mended", false),
			harmless: func(l *lab) {
				for range 4 {
					l.play(10, nil)
					l.exit("web", 0, 1)
				}
			},
			breaking: func(l *lab) { l.must(l.Scale(admin, "web", 5)) },
		},
		"a submission that would preempt another job of the same name": {
			before: func(l *lab) { l.run(filler) },
			change: submit("name: big, resources: {cpu: 5}, "+on("n1"), false),
			breaking: func(l *lab) {
				l.exit("filler", 0, 0)
				l.runAs("ann", filler)
			},
			onlyInPlan: true,
		},
		"a submission whose parent has failed": {
			before:   func(l *lab) { l.exit("batch", 0, 1) },
			change:   submit("name: late, after: batch", true),
			breaking: startOnN1,
		},
		"an attribute that makes a sweep drift": {
			before: func(l *lab) {
				l.run("name: picky, count: 6, maxRunning: 2, affinities: [{on: NODE_ID=n1}, {not-on: spot}]")
			},
			change:   setWhere("spot"),
			harmless: func(l *lab) { l.exit("picky", 0, 0) },
			breaking: func(l *lab) { l.must(l.Stop(admin, "picky", nil)); l.obey() }, onlyInPlan: true,
		},
		"a scaling": {
			change:   func(l *lab) error { return l.Scale(admin, "web", 3) },
			breaking: func(l *lab) { l.must(l.Scale(admin, "web", 1)) },
		},
		"a stop": {
			change: func(l *lab) error { return l.Stop(admin, "sweep", nil) }, harmless: sweepGoesOn,
			breaking: func(l *lab) { l.must(submit("name: sweep, command: other", true)(l)) },
		},
		"a stop of an owner": {
			change:   func(l *lab) error { _, err := l.StopOwner(admin, "admin", false); return err },
			harmless: sweepGoesOn, breaking: startOnN1,
		},
		"a retry": {
			change:   func(l *lab) error { _, err := l.Retry(admin, "sweep"); return err },
			harmless: sweepGoesOn, breaking: func(l *lab) { l.exit("sweep", 2, 1) },
		},
		"a replacement": {
			change: submit("name: sweep, command: other", true), harmless: sweepGoesOn,
			breaking: func(l *lab) { l.must(l.Scale(admin, "sweep", 9)) },
		},
		"a submission under a free name": {change: submit("name: late", true), breaking: startOnN1},
		"a submission that comes to preempt": {
			change:   submit("name: big, resources: {cpu: 5}, "+on("n1"), false),
			breaking: func(l *lab) { l.run("name: filler, preemptible: true, resources: {cpu: 5}, " + on("n1")) }, onlyInPlan: true,
		},
		"an attribute that someone else sets": {
			change: setWhere("note"), harmless: func(l *lab) { l.set("n1", "load", "7") },
			breaking: func(l *lab) { l.set("n1", "note", "mine") }, onlyInPlan: true,
		},
		"an attribute that makes more work drift": {
			change:   setWhere("spot"),
			breaking: func(l *lab) { l.run("name: steady, affinities: [{on: NODE_ID=n1}, {not-on: spot}]") }, onlyInPlan: true,
		},
		"a rebalance": {
			change:   func(l *lab) error { return l.Rebalance(admin, "") },
			breaking: func(l *lab) { l.set("n1", "rack", "r7") }, onlyInPlan: true,
		},
	} {
		t.Run(name, func(t *testing.T) {
			l := promiseLab(t)
			if c.before != nil {
				c.before(l)
			}
			_, first := l.promise(c.change)

			bob := cluster.Caller{Name: "bob"}
			_, err := l.Submit(bob, l.jobs("name: other, count: 3, hold: true, "+on("n3"), "name: queued, resources: {cpu: 99}"), false)
			l.must(err)
			l.set("n3", "load", "3")
			if c.harmless != nil {
				c.harmless(l)
			}
			l.play(3, nil)
			l.restart()
			if _, again := l.promise(c.change); again.Digest() != first.Digest() {
				t.Error("activity that leaves its effect alone broke the promise")
			}
			l.must(l.CheckPremises(first))

			c.breaking(l)
			if _, again := l.promise(c.change); again.Digest() == first.Digest() {
				t.Error("the promise holds, though the effect differs")
			}
			if err := l.CheckPremises(first); !c.onlyInPlan && !errors.Is(err, cluster.ErrOvertaken) {
				t.Errorf("its premises give %v", err)
			}
		})
	}
}

func TestADrainsPromiseOutlastsARolloverElsewhere(t *testing.T) {
	l := labOf(t, "n1", "n2")
	l.run("name: web, count: 5, restart: always, " + on("n2"))
	l.run("name: web, count: 5, restart: always, command: new, affinities: [{prefer-on: NODE_ID=n1}]")
	l.play(1, nil)
	l.must(l.Cordon(admin, []string{"n1"}, true))
	drain := func(l *lab) error { return l.Drain(admin, []string{"n1"}, false) }
	l.play(15, nil)
	_, first := l.promise(drain)
	l.play(22, nil)
	if _, again := l.promise(drain); again.Digest() != first.Digest() {
		t.Error("moves on another node broke the promise")
	}
}

func TestAPlanTellsNobodyWhatAProbeSaid(t *testing.T) {
	l := labOf(t, "n1", "n2")
	l.run(probed + ", readyTimeout: 5s, affinities: [{on: NODE_ID=n1}]")
	l.probe(l.live("web")[0], false)
	for _, state := range []string{"not ready", "stopping for that"} {
		plan, err := l.Plan(cluster.Caller{Name: "ann"}, nil, fleet.WhatIf{Without: []string{"NODE_ID=n1"}})
		l.must(err)
		if len(plan.Stops) == 0 || strings.Contains(fmt.Sprint(plan), "503") {
			t.Errorf("while it is %s, another user is told %+v", state, plan)
		}
		l.pass(6 * time.Second)
	}
}

func TestARollbacksPromiseBreaksWhenItWouldGoBackToAnotherVersion(t *testing.T) {
	l := labOf(t, "n1")
	rollback := func(l *lab) error { _, err := l.Rollback(admin, "web"); return err }
	deploy := func(command string) {
		l.run("name: web, restart: always, command: " + command)
		l.play(30, nil)
	}
	back := func() {
		l.must(rollback(l))
		l.play(30, nil)
	}
	deploy("one")
	deploy("two")
	back()
	_, toSecond := l.promise(rollback)
	l.run("name: other")
	l.must(l.CheckPremises(toSecond))
	deploy("three")
	back()
	if _, toThird := l.promise(rollback); toThird.Digest() == toSecond.Digest() {
		t.Error("the promise holds")
	}
}

func TestAPromiseBreaksWhenAnImagesTagMoves(t *testing.T) {
	l := promiseLab(t)
	promiseOf := func(digit string) uint64 {
		image := &job.Image{Name: "app:1", Digest: "sha256:" + strings.Repeat(digit, 64)}
		_, promise := l.promise(func(l *lab) error {
			_, err := l.Submit(admin, []job.Job{{Image: image}}, false)
			return err
		})
		return promise.Digest()
	}
	if promiseOf("a") == promiseOf("b") {
		t.Error("the promise holds for another image")
	}
}

func TestABoundCommandEditsOnlyTheNodesOfItsDryRun(t *testing.T) {
	l := promiseLab(t)
	part := fleet.NodeAttributes{Where: "rack=r1", Attributes: []fleet.Attribute{{Name: "note"}}}
	command := func(c *cluster.Cluster) error {
		_, err := c.ChangeAttributes(admin, fleet.Change{Operation: fleet.Update, Nodes: []fleet.NodeAttributes{part}})
		return err
	}
	l.set("n2", "note", "")
	plan, promise := l.promise(func(l *lab) error { return command(l.Cluster) })
	if !slices.Equal(plan.Nodes, []string{"n1"}) {
		t.Errorf("the plan changes the nodes %q; n2 has the attribute already", plan.Nodes)
	}
	l.set("n3", "rack", "r1")
	if err := l.ChangeFleetAtOnce(promise.Bind(command)); !errors.Is(err, cluster.ErrOvertaken) {
		t.Fatalf("got the error %v", err)
	}
	l.set("n3", "rack", "r2")
	l.must(l.ChangeFleetAtOnce(promise.Bind(command)))
}

func TestABatchIsRefusedIfANameIsTakenBeforeItIsSetAside(t *testing.T) {
	l := promiseLab(t)
	_, promise := l.promise(func(l *lab) error {
		_, err := l.Submit(admin, l.jobs("name: a", "name: b"), true)
		return err
	})
	batch := l.BeginBatch(admin, l.jobs("name: a", "name: b"), true)
	batch.Promise = promise
	l.submit("name: b, command: precious")
	if _, err := l.Stage(batch); !errors.Is(err, cluster.ErrOvertaken) {
		t.Fatalf("got the error %v", err)
	}
}

func TestAPlanListsTheWaitingInstancesThatItStops(t *testing.T) {
	l := labOf(t, "n1")
	l.run("name: web, count: 4, restart: always, resources: {cpu: 2}")
	for want, change := range map[string]func(*lab) error{
		"[0 on n1 1 on n1 2 on  3 on ]": func(l *lab) error { return l.Stop(admin, "web", nil) },
		"[3 on ]":                       func(l *lab) error { return l.Scale(admin, "web", 3) },
		"[2 on  3 on ]": func(l *lab) error { // the indexes 0 and 1 go on
			_, err := l.Submit(admin, l.jobs("name: web, count: 2, resources: {cpu: 1}"), true)
			return err
		},
	} {
		plan, _ := l.promise(change)
		var stops []string
		for _, stop := range plan.Stops {
			stops = append(stops, fmt.Sprint(stop.Index, " on ", stop.Node))
		}
		if got := fmt.Sprint(stops); got != want {
			t.Errorf("got the stops %s; want %s", got, want)
		}
	}
}

func TestAJobUnderALiveNameIsExplainedInThatOnesPlace(t *testing.T) {
	l := labOf(t, "n1")
	l.run("name: web, resources: {cpu: 3}")
	x, err := l.Explain(admin, cluster.Question{Job: &l.jobs("name: web, resources: {cpu: 4}")[0]})
	l.must(err)
	if x.Verdict != report.VerdictPlaceable {
		t.Errorf("the verdict is %s: %s", x.Verdict, x.Summary)
	}
	l.expect("web", "n1")
}

// BenchmarkCheckPremises is what a promise adds to the writer's step in a forced drain of 5,000 nodes with 100,000 instances.
func BenchmarkCheckPremises(b *testing.B) {
	l := labOf(b)
	ids := make([]string, 5000)
	for i := range ids {
		ids[i] = fmt.Sprint("n", i)
		l.join(ids[i])
	}
	l.submit("name: all, hold: true, count: 100000")
	l.catchUp()
	_, promise := l.promise(func(l *lab) error { return l.Drain(admin, ids, true) })
	for b.Loop() {
		l.must(l.CheckPremises(promise))
	}
}
