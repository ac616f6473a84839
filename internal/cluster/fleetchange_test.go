package cluster_test

import (
	"errors"
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/berth/berth/fleet"
	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/internal/input/refusal"
	"github.com/berth/berth/internal/sched/effort"
	"github.com/berth/berth/job"
)

// thinSlices hold a few records each.
var thinSlices = cluster.Config{SliceEffort: 10 * effort.Microsecond}

func externalNodes(prefix string, count int) (nodes []fleet.Node, ids []string) {
	for i := range count {
		id := fmt.Sprint(prefix, i)
		ids = append(ids, id)
		nodes = append(nodes, fleet.Node{
			ID: id, Host: "host-" + id, Resources: job.Resources{CPU: 4000, Memory: 16 << 30, GPU: 2000},
			Attributes: []fleet.Attribute{{Name: "slot", Value: fmt.Sprint(i)}},
		})
	}
	return nodes, ids
}

// fleetLab has eight nodes with a service on the first, attributes that wait for a host, and a job that waits for numbers.
func fleetLab(t *testing.T) *lab {
	l := newLab(t, thinSlices)
	nodes, _ := externalNodes("n", 8)
	l.must(l.AddNodes(admin, nil, nodes))
	l.set("host-m3", "rack", "r1")
	l.submit("name: web, hold: true, restart: always")
	l.submit("name: picky, hold: true, affinities: [{on: 'slot=07'}]")
	l.catchUp()
	l.commit()
	return l
}

// stageChange takes a change as far as its acceptance.
func (l *lab) stageChange(command cluster.FleetCommand) *cluster.FleetChange {
	l.t.Helper()
	change, err := l.BeginFleetChange(command)
	l.must(err)
	l.must(change.Plan())
	for done := false; !done; l.commit() {
		done, err = l.StageFleetChange(change)
		l.must(err)
	}
	return change
}

func (l *lab) expectLike(want *lab) {
	l.t.Helper()
	l.catchUp()
	l.commit()
	if got := l.Snapshot(); !reflect.DeepEqual(got, want.Snapshot()) {
		l.t.Fatalf("the cluster is\n%+v\nwant\n%+v", got, want.Snapshot())
	}
	for key := range l.store {
		if strings.HasPrefix(key, "c/f/") {
			l.t.Fatalf("the edit %s is still stored", key)
		}
	}
}

func TestFleetChangeIsWholeOrAbsentAfterACrash(t *testing.T) {
	more, _ := externalNodes("m", 8)
	_, ids := externalNodes("n", 6)
	replace := fleet.Change{Operation: fleet.Replace, Nodes: []fleet.NodeAttributes{
		{Where: "slot", Attributes: []fleet.Attribute{{Name: "slot", Value: "7", Type: fleet.Number}}},
	}}
	for name, command := range map[string]cluster.FleetCommand{
		"add":     func(c *cluster.Cluster) error { return c.AddNodes(admin, nil, more) },
		"replace": func(c *cluster.Cluster) error { _, err := c.ChangeAttributes(admin, replace); return err },
		"retype":  func(c *cluster.Cluster) error { return c.Retype(admin, "slot", fleet.Number) },
		"cordon":  func(c *cluster.Cluster) error { return c.Cordon(admin, ids, true) },
		"devices": func(c *cluster.Cluster) error {
			return c.CordonDevices(admin, ids, map[string][]string{"gpu": {"1"}}, true)
		},
		"drain":  func(c *cluster.Cluster) error { return c.Drain(admin, ids, true) },
		"remove": func(c *cluster.Cluster) error { return c.RemoveNodes(admin, ids, true) },
	} {
		t.Run(name, func(t *testing.T) {
			whole := fleetLab(t)
			whole.must(command(whole.Cluster))
			whole.catchUp()

			l := fleetLab(t)
			if err := l.ChangeFleetAtOnce(command); !errors.Is(err, cluster.ErrLargeChange) {
				t.Fatalf("in one step, it gave %v", err)
			}
			l.stageChange(command)
			l.restart()
			l.expectLike(fleetLab(t))

			l.must(l.AcceptFleetChange(l.stageChange(command)))
			_, err := l.Copy().Ask(func() bool { return false }, func(c *cluster.Cluster) {
				if !reflect.DeepEqual(c.Snapshot().Nodes, whole.Snapshot().Nodes) {
					t.Error("a question sees part of the change")
				}
			})
			l.must(err)
			restarts := 0
			for ; l.EditingNodes(); restarts++ {
				l.restart() // which does a slice
			}
			if restarts < 3 {
				t.Fatalf("it took only %d slices", restarts)
			}
			l.expectLike(whole)

			l = fleetLab(t)
			l.must(l.AcceptFleetChange(l.stageChange(command)))
			l.expectLike(whole)
		})
	}
}

func TestFleetChangeHoldsBackWhatConflicts(t *testing.T) {
	l := fleetLab(t)
	l.join("a1 rack=r2")
	more, _ := externalNodes("m", 8)
	add := func(c *cluster.Cluster) error { return c.AddNodes(admin, nil, more) }
	check := func() {
		t.Helper()
		newcomer, changed := l.reports["a1"], l.reports["a1"]
		newcomer.ID, changed.Attributes = "m7", nil
		_, begun := l.BeginFleetChange(add)
		for i, err := range []error{begun, l.ChangeFleetAtOnce(add), l.Join(newcomer), l.Join(changed)} {
			if !errors.Is(err, cluster.ErrFleetChanging) {
				t.Errorf("call %d gave %v", i, err)
			}
		}
		l.must(l.Join(l.reports["a1"]))
	}
	change := l.stageChange(add)
	check()
	l.must(l.AcceptFleetChange(change))
	check()
	l.catchUp()
	l.join("a2")
}

func TestRemovalIsRefusedForWorkPlacedSinceItsPlan(t *testing.T) {
	l, untouched := fleetLab(t), fleetLab(t)
	change := l.stageChange(func(c *cluster.Cluster) error { return c.RemoveNodes(admin, []string{"n5", "n6"}, false) })
	for _, each := range []*lab{l, untouched} {
		each.submit("name: late, hold: true, affinities: [{on: 'slot=6'}]")
		each.catchUp()
	}
	l.refused(l.AcceptFleetChange(change), refusal.Conflict, `"n6" still has 1 instance`)
	l.DropFleetChange(change)
	l.expectLike(untouched)
}
