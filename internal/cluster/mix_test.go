package cluster_test

import (
	"bytes"
	"fmt"
	"maps"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/berth/berth/fleet"
	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/internal/files"
	"github.com/berth/berth/internal/files/clusterfile"
	"github.com/berth/berth/internal/input/refusal"
	"github.com/berth/berth/internal/sched/oracle"
	"github.com/berth/berth/report"
)

// throughFile makes a cluster from s as it would be saved and read.
func (l *lab) throughFile(s fleet.Snapshot) *cluster.Cluster {
	var saved bytes.Buffer
	l.must(clusterfile.WriteYAML(&saved, s))
	file, err := files.Read("cluster.yaml", &saved)
	l.must(err)
	s, err = clusterfile.Read(file, nil)
	l.must(err)
	c, err := cluster.FromSnapshot(s)
	l.must(err)
	return c
}

func TestThriftyAnswersAlikeLivePlannedRestartedAndOffline(t *testing.T) {
	l, dice, mattered := labOf(t), oracle.NewDice(1), 0
	for i := range 24 {
		l.join(fmt.Sprintf("n%d cpu=%d gpu=4 model=m%d", i*7%24, 8+8*(i%2), i%3))
	}
	var live []string
	for round := range 30 {
		var fields []string
		for i := range 3 {
			live = append(live, fmt.Sprintf("j%d-%d", round, i))
			fields = append(fields, fmt.Sprintf("name: %s, hold: true, noWait: true, count: %d, resources: {cpu: %d, gpu: %s}%s", live[len(live)-1],
				1+dice.IntN(2), 1+dice.IntN(3), oracle.Pick(dice, "0.2", "0.3", "0.5", "0.7", "1", "2"), oracle.Pick(dice, "", "", ", affinities: [{on: model=m0}]")))
		}
		plan := func(c *cluster.Cluster) []report.Placement {
			p, err := c.Plan(admin, l.jobs(fields...), fleet.WhatIf{})
			l.must(err)
			return p.Placements
		}
		snapshot := l.Snapshot()
		planned := map[string][]report.Placement{"live": plan(l.Cluster), "restarted": plan(l.reloaded()), "offline": plan(l.throughFile(snapshot))}
		if d := l.Flush(); !d.Empty() || !cmp.Equal(snapshot.Mix, l.Snapshot().Mix) {
			t.Fatalf("round %d: a plan changed the mix", round)
		}
		if snapshot.Mix = (fleet.Mix{}); !cmp.Equal(plan(l.throughFile(snapshot)), planned["live"]) {
			mattered++
		}
		explained, err := l.Explain(admin, cluster.Question{Job: &l.jobs(fields[0])[0]})
		l.must(err)

		answers, err := l.Submit(admin, l.jobs(fields...), false)
		l.must(err)
		got := []report.Placement{}
		for _, answer := range answers {
			for _, in := range l.live(answer.Job.Name) {
				got = append(got, report.Placement{Job: in.Job, Index: in.Index, Node: in.Node, Devices: in.Devices})
			}
		}
		for where, want := range planned {
			if diff := cmp.Diff(want, got); diff != "" {
				t.Fatalf("round %d: the run differs from the %s plan:\n%s", round, where, diff)
			}
		}
		if explained.Verdict == report.VerdictPlaceable && explained.Node != got[0].Node {
			t.Fatalf("round %d: explain said %s, and it went to %s", round, explained.Node, got[0].Node)
		}
		if name := oracle.Pick(dice, live...); len(l.live(name)) > 0 {
			l.must(l.Stop(admin, name, nil))
		}
	}
	if mattered < 10 {
		t.Errorf("the mix changed only %d of 30 plans, so its loss could go unseen", mattered)
	}
}

func TestTheMixIsStoredOnlyWhenItChanges(t *testing.T) {
	l := labOf(t, "n1 gpu=4")
	for _, step := range []struct {
		fields string
		seen   int64 // 0 if the mix is not to be stored
	}{
		{"name: a, resources: {gpu: 1}", 1},
		{"name: a, resources: {gpu: 1}", 0},
		{"name: b, resources: {cpu: 1}", 0},
		{"name: c, resources: {gpu: 64}", 2},
		{"name: d, strategy: thrifty", 3},
	} {
		l.submit(step.fields)
		if mix := l.Flush().Mix; (mix == nil) != (step.seen == 0) || mix != nil && mix.Seen != step.seen {
			t.Errorf("after {%s} the mix to store is %+v; want %d seen", step.fields, mix, step.seen)
		}
	}
}

func shapeJob(i int) string {
	return fmt.Sprintf("name: j%d, hold: true, noWait: true, resources: {gpu: 1, memory: %dMi}", i, 1+i)
}

func TestASubmissionStoresOneDemandAndARestartLosesNone(t *testing.T) {
	l := labOf(t)
	for i := range 64 {
		l.join(fmt.Sprintf("n%d gpu=1", i))
	}
	// There are more shapes than the mix keeps, so some are dropped too.
	const shapes = 600
	repriced := 0
	for i := range shapes {
		l.submit(shapeJob(i))
		before := maps.Clone(l.store)
		l.commit()
		written := 0
		for key, value := range l.store {
			switch {
			case bytes.Equal(value, before[key]):
			case key == "c/p/":
				repriced++
			case key == "c/m/" || strings.HasPrefix(key, "c/d/"):
				written += len(value)
			}
		}
		if written == 0 || written > 40 {
			t.Fatalf("submission %d stores %d bytes of the mix", i, written)
		}
	}
	if repriced > shapes/10 {
		t.Errorf("%d of %d submissions stored the prices", repriced, shapes)
	}
	if diff := cmp.Diff(l.Snapshot().Mix, l.reloaded().Snapshot().Mix); diff != "" {
		t.Errorf("a restart changed the mix:\n%s", diff)
	}
}

func TestASmallFleetDoesNotStoreALongPriceListEachTime(t *testing.T) {
	l := labOf(t, "n1 gpu=4", "n2 gpu=4")
	const shapes = 500
	prices := 0
	for i := range shapes {
		l.submit(strings.Replace(shapeJob(i), "gpu: 1", "gpu: 0.01", 1))
		prices += len(l.Flush().Prices)
	}
	if prices == 0 || prices > 64*shapes {
		t.Errorf("%d submissions stored %d prices", shapes, prices)
	}
}

func TestAMixThatWasStoredWholeLoadsAndIsThenStoredInParts(t *testing.T) {
	l := labOf(t, "n1 gpu=4")
	for i := range 5 {
		l.submit(shapeJob(i))
	}
	whole := l.Snapshot().Mix
	c, err := cluster.Load(cluster.Config{}, cluster.Records{Mix: &whole}, time.Unix(1, 0))
	l.must(err)
	if diff := cmp.Diff(whole, c.Snapshot().Mix); diff != "" {
		t.Fatalf("loading changed the mix:\n%s", diff)
	}
	_, err = c.Submit(admin, l.jobs(shapeJob(0)), false)
	l.must(err)
	d := c.Flush()
	again, err := cluster.Load(cluster.Config{}, cluster.Records{Mix: d.Mix, Demands: d.Demands, Prices: d.Prices}, time.Unix(1, 0))
	l.must(err)
	if diff := cmp.Diff(c.Snapshot().Mix, again.Snapshot().Mix); diff != "" || len(d.Demands) != 5 {
		t.Errorf("%d of 5 demands were stored, and a restart changed the mix by:\n%s", len(d.Demands), diff)
	}
}

func TestAClusterFileWithAFaultyMixIsRefused(t *testing.T) {
	_, err := cluster.FromSnapshot(fleet.Snapshot{Mix: fleet.Mix{Demands: []fleet.Demand{{Count: 1}}}})
	labOf(t).refused(err, refusal.Invalid, "mix: demands[0]: it asks for no resource; correct it, or drop the mix")
}

func TestAFileGivesNoNodeShareLargerThanItsNode(t *testing.T) {
	l := labOf(t, "n1 gpu=2 cpu=8")
	l.run("name: train, resources: {gpu: 1}")
	l.rejoin("n1", func(r *cluster.NodeReport) { r.Resources.CPU = 1000 })
	s := l.Snapshot()
	_, err := cluster.FromSnapshot(s)
	l.must(err)
	s.Running[0].NodeShare.CPU++
	_, err = cluster.FromSnapshot(s)
	l.contains(err, "is more than node n1 has")
}
