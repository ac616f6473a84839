package cluster_test

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"testing"

	"github.com/berth/berth/affinity"
	"github.com/berth/berth/fleet"
	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/internal/input/refusal"
	"github.com/berth/berth/internal/sched/effort"
	"github.com/berth/berth/internal/sched/oracle"
	"github.com/berth/berth/job"
)

// The bound on a step: a few slices, and a little for each record that the command itself must change.
const (
	testSlice       = 2 * effort.Millisecond
	stepEffort      = 6 * testSlice
	effortPerRecord = 8 * effort.Microsecond
)

const (
	largeFleet = 600
	largeCount = 4000
	// hugeCount is so many that to edit them all would pass the bound several times over.
	hugeCount = 20_000
)

// load plays large commands on a large cluster, and holds every step to the bound.
type load struct {
	*lab
	dice oracle.Dice
	jobs int
	// sliced counts the steps that left work for later, and abandoned the questions that were too long.
	sliced, abandoned int
}

func TestNoStepExceedsItsBound(t *testing.T) {
	sliced, abandoned := 0, 0
	for seed := range max(*seeds/12, 1) {
		t.Run(fmt.Sprint("seed", seed), func(t *testing.T) {
			l := &load{lab: newLab(t, cluster.Config{SliceEffort: testSlice}), dice: oracle.NewDice(uint64(seed))}
			l.addNodes(largeFleet)
			for range 30 {
				l.command()
				for l.Busy() && !l.dice.OneIn(200) {
					l.bounded("a slice", 0, func() error { l.Advance(l.now); return nil })
				}
			}
			sliced, abandoned = sliced+l.sliced, abandoned+l.abandoned
		})
	}
	t.Run("one huge job", func(t *testing.T) {
		l := &load{lab: newLab(t, cluster.Config{SliceEffort: testSlice})}
		l.changeHugeJob()
	})
	t.Run("one huge fleet", func(t *testing.T) {
		l := &load{lab: newLab(t, cluster.Config{SliceEffort: testSlice})}
		l.changeHugeFleet()
	})
	t.Run("one long queue", func(t *testing.T) { askAboutALongQueue(t) })
	if sliced == 0 || abandoned == 0 {
		t.Errorf("%d steps were cut short, and %d questions; the commands are too small to test the bound", sliced, abandoned)
	}
}

// changeHugeJob allows no step more than one look at each of a job's instances.
func (l *load) changeHugeJob() {
	l.addNodes(largeFleet)
	small := slices.Repeat(l.lab.jobs("hold: true, resources: {cpu: 0.01}"), hugeCount/4)
	_, err := l.Submit(admin, small, false)
	l.must(err)
	l.catchUp()
	submit := func(fields string, replace bool) func() error {
		jobs := l.lab.jobs(fmt.Sprintf("name: huge, count: %d, restart: always, %s", hugeCount, fields))
		return func() error { _, err := l.Submit(admin, jobs, replace); return err }
	}
	for _, change := range []struct {
		what  string
		apply func() error
	}{
		{"submitting", submit("hold: true, resources: {cpu: 0.1}", false)},
		{"replacing", submit("hold: true, resources: {cpu: 100}", true)},
		{"rolling what waits", submit("hold: true, resources: {cpu: 200}", false)},
		{"stopping", func() error { return l.Stop(admin, "huge", nil) }},
		{"submitting again", submit("hold: true, resources: {cpu: 0.1}", false)},
		{"scaling up", func() error { return l.Scale(admin, "huge", 2*hugeCount) }},
		{"scaling down", func() error { return l.Scale(admin, "huge", hugeCount/2) }},
		{"stopping its owner's jobs", func() error { _, err := l.StopOwner(admin, admin.Name, true); return err }},
	} {
		const scanned = hugeCount / 16
		l.bounded(change.what, scanned, func() error { l.must(change.apply()); return nil })
		for l.Busy() {
			l.bounded("a slice of "+change.what, scanned, func() error { l.Advance(l.now); return nil })
		}
	}
	if counts := l.Counts(); counts.Jobs+counts.Waiting+counts.Active != 0 {
		l.t.Errorf("the counts end at %+v", counts)
	}
}

// changeHugeFleet allows no step anything for the number of nodes, or for the members of a gang once their nodes are chosen.
func (l *load) changeHugeFleet() {
	const size = hugeCount / 4
	_, ids := externalNodes("n", size)
	everywhere := fleet.Change{Operation: fleet.Update, Nodes: []fleet.NodeAttributes{{Where: "zone", Attributes: []fleet.Attribute{{Name: "note", Value: "1"}}}}}
	l.addNodes(size)
	l.inSlices("adding nodes")

	l.submit(fmt.Sprintf("name: gang, count: %d, gang: true, hold: true, resources: {cpu: 1}", hugeCount))
	for l.Counts().Active == 0 && l.Busy() {
		l.Advance(l.now)
	}
	if active := l.Counts().Active; active == 0 || active > hugeCount/8 {
		l.t.Errorf("the step that chose the gang's nodes recorded %d of them", active)
	}
	l.inSlices("recording a gang")
	l.must(l.Stop(admin, "gang", nil))
	l.catchUp()

	l.submit(fmt.Sprintf("name: web, count: %d, restart: always, hold: true, resources: {cpu: 1}, spread: [{over: zone}]", hugeCount))
	l.catchUp()
	l.bounded("scaling down", hugeCount/32, func() error { return l.Scale(admin, "web", 1) })
	l.inSlices("scaling down")

	for _, change := range []struct {
		what    string
		command cluster.FleetCommand
	}{
		{"setting attributes", func(c *cluster.Cluster) error { _, err := c.ChangeAttributes(admin, everywhere); return err }},
		{"retyping", func(c *cluster.Cluster) error { return c.Retype(admin, "note", fleet.Number) }},
		{"cordoning", func(c *cluster.Cluster) error { return c.Cordon(admin, ids, true) }},
		{"draining", func(c *cluster.Cluster) error { return c.Drain(admin, ids, false) }},
		{"removing", func(c *cluster.Cluster) error { return c.RemoveNodes(admin, ids, true) }},
	} {
		l.changeFleet(change.what, change.command)
		l.inSlices(change.what)
	}
	if counts := l.Counts(); counts.NodesUp != 0 || counts.Waiting != 1 {
		l.t.Errorf("the counts end at %+v", counts)
	}
}

func (l *load) inSlices(what string) {
	l.t.Helper()
	for l.Busy() {
		l.bounded("a slice of "+what, 0, func() error { l.Advance(l.now); return nil })
	}
}

// changeFleet does as the server does, up to the acceptance.
func (l *load) changeFleet(what string, command cluster.FleetCommand) {
	l.t.Helper()
	for l.EditingNodes() {
		l.bounded("a slice before "+what, 0, func() error { l.Advance(l.now); return nil })
	}
	var err error
	l.bounded(what, 0, func() error { err = l.ChangeFleetAtOnce(command); return nil })
	if !errors.Is(err, cluster.ErrLargeChange) {
		l.bounded(what, 0, func() error { return err })
		return
	}
	var change *cluster.FleetChange
	l.bounded("beginning "+what, 0, func() error { change, err = l.BeginFleetChange(command); return nil })
	l.must(err)
	l.must(change.Plan())
	for done := false; !done; {
		l.bounded("staging "+what, 0, func() (err error) { done, err = l.StageFleetChange(change); return err })
	}
	l.bounded("accepting "+what, 0, func() error { return l.AcceptFleetChange(change) })
}

func (l *load) bounded(what string, records int, step func() error) {
	l.t.Helper()
	before := l.Effort()
	if err := step(); err != nil && refusal.ClassOf(err) == 0 {
		l.t.Fatal(err)
	}
	if spent, bound := l.Effort()-before, int64(stepEffort+records*effortPerRecord); spent > bound {
		l.t.Errorf("%s, which names %d records, cost %d µs; the bound is %d", what, records, spent/effort.Microsecond, bound/effort.Microsecond)
	}
	if l.Busy() {
		l.sliced++
	}
	l.Flush()
}

func (l *load) addNodes(count int) {
	nodes := make([]fleet.Node, count)
	for n := range nodes {
		nodes[n] = fleet.Node{ID: fmt.Sprint("n", n), External: true, Resources: job.Resources{CPU: 16_000, Memory: 64 << 30}, Attributes: []fleet.Attribute{
			{Name: "zone", Value: fmt.Sprint("z", n%4)}, {Name: "rack", Value: fmt.Sprint("r", n/20)}, {Name: "slot", Value: strconv.Itoa(n)},
		}}
	}
	types := map[string]fleet.Type{"slot": fleet.Number}
	l.changeFleet("adding nodes", func(c *cluster.Cluster) error { return c.AddNodes(admin, types, nodes) })
}

func (l *load) rule(word, text string) affinity.Rule {
	rule, err := affinity.ParseRule(word, text)
	l.must(err)
	return rule
}

func (l *load) anyJob(name string, count int) job.Job {
	d := l.dice
	j := job.Job{Name: name, Count: count, Hold: true, Restart: job.RestartAlways, Labels: []string{fmt.Sprint("app:", d.IntN(3))}}
	j.Resources = job.Resources{CPU: oracle.Pick[int64](d, 500, 1000, 4000), Memory: int64(1+d.IntN(4000)) << 20}
	for d.OneIn(2) {
		j.Affinities = append(j.Affinities, l.rule(oracle.Pick(d, "on", "prefer-on"), fmt.Sprint("slot>=", d.IntN(largeFleet))))
	}
	switch d.IntN(6) {
	case 0:
		j.Spread = []job.Spread{{Over: "zone"}}
	case 1:
		j.Spread = []job.Spread{{Over: "rack", MaxSkew: 2}, {Over: affinity.NodeScope}}
	case 2:
		j.Limits = []job.Limit{{Max: new(1)}}
	case 3:
		j.Affinities = append(j.Affinities, l.rule(oracle.Pick(d, "not-with", "prefer-with"), fmt.Sprint("app=", d.IntN(3))))
	}
	return j
}

func (l *load) anyService() (name string, instances int) {
	name = fmt.Sprint("service", l.dice.IntN(3))
	j, _ := l.Job(admin, name)
	return name, j.Waiting + j.Active
}

func (l *load) someNodes() (ids []string) {
	for n := l.dice.IntN(4); n < largeFleet; n += oracle.Pick(l.dice, 4, largeFleet) {
		ids = append(ids, fmt.Sprint("n", n))
	}
	return ids
}

func (l *load) command() {
	d := l.dice
	name, instances := l.anyService()
	count, nodes := 1+d.IntN(largeCount), l.someNodes()
	scanned := instances / 8 // a new count takes a look at each instance
	switch d.IntN(13) {
	case 0, 1, 2:
		jobs := []job.Job{l.anyJob(name, count)}
		l.bounded(fmt.Sprintf("submitting %+v", jobs), scanned, func() error { _, err := l.Submit(admin, jobs, d.OneIn(2)); return err })
	case 3:
		jobs := make([]job.Job, count/4+1)
		for i := range jobs {
			l.jobs++
			jobs[i] = l.anyJob(fmt.Sprint("j", l.jobs), 1)
		}
		jobs = append(jobs, l.anyJob(name, count))
		batch := l.BeginBatch(admin, jobs, true)
		for done := false; !done; {
			l.bounded("staging many jobs", 0, func() (err error) { done, err = l.Stage(batch); l.must(err); return nil })
		}
		l.bounded("submitting them", scanned, func() error { return l.close(batch) })
	case 4:
		l.bounded("scaling", scanned, func() error { return l.Scale(admin, name, count) })
	case 5:
		l.bounded("stopping", 0, func() error { return l.Stop(admin, name, nil) })
	case 6:
		on := d.OneIn(2)
		l.changeFleet("cordoning", func(c *cluster.Cluster) error { return c.Cordon(admin, nodes, on) })
	case 7:
		l.changeFleet("draining", func(c *cluster.Cluster) error { return c.Drain(admin, nodes, false) })
	case 8:
		l.bounded("rebalancing", 0, func() error { return l.Rebalance(admin, name) })
	case 9:
		change := setting(nodes[0], oracle.Pick(d, "slot", "note"), strconv.Itoa(d.IntN(largeFleet)))
		l.changeFleet("setting an attribute", func(c *cluster.Cluster) error { _, err := c.ChangeAttributes(admin, change); return err })
	case 10:
		l.bounded("stopping an owner's jobs", 0, func() error { _, err := l.StopOwner(admin, admin.Name, d.OneIn(2)); return err })
	default:
		l.ask(l.anyJob(name, 25*count))
	}
}

// ask holds that a question is abandoned soon after its allowance, whatever its size. Undoing it may cost as much again.
func (l *load) ask(j job.Job) {
	l.catchUp()
	for what, question := range map[string]func(){
		"plan":        func() { _, _ = l.Plan(admin, []job.Job{j}, fleet.WhatIf{Without: []string{"zone=z1"}}) },
		"explanation": func() { _, _ = l.Explain(admin, cluster.Question{Job: &j, All: true}) },
	} {
		before := l.Effort()
		if !l.Briefly(question) {
			l.abandoned++
		}
		if spent := l.Effort() - before; spent > 2*cluster.BriefEffort+stepEffort {
			l.t.Errorf("the %s of %+v cost %d µs", what, j, spent/effort.Microsecond)
		}
	}
}
