package cluster_test

import (
	"flag"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/berth/berth/fleet"
	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/internal/input/refusal"
	"github.com/berth/berth/internal/sched/oracle"
	"github.com/berth/berth/job"
	"github.com/berth/berth/report"
)

var seeds = flag.Int("seeds", 24, "how many histories to play")

// history plays random commands on a lab, and checks every promise after each.
type history struct {
	*lab
	dice oracle.Dice
	log  []string
	// specs has each version of each job, by job id and version.
	specs map[string]*job.Job
	// mayStop has the jobs that a command has given leave to stop; forced, whether any may be.
	mayStop map[string]bool
	forced  bool
	final   map[string]report.State
	seen    map[string]int
	// sweeps is nil in the histories that have no throttles, retries or parents.
	sweeps *sweepOracle
}

// sliced reports whether commands leave their work to later slices, with other commands between.
func (h *history) sliced() bool { return h.config.SliceEffort != 0 }

func TestSeededHistoriesKeepEveryPromise(t *testing.T) {
	seen := map[string]int{}
	for seed := range *seeds * 3 / 2 {
		t.Run(fmt.Sprint("seed", seed), func(t *testing.T) {
			config := cluster.Config{ReserveAfter: 20 * time.Second, KeepInstances: 40, KeepEvents: 10}
			if seed%3 == 2 {
				config.SliceEffort = 1
			}
			h := &history{
				lab: newLab(t, config), dice: oracle.NewDice(uint64(seed)),
				specs: map[string]*job.Job{}, final: map[string]report.State{}, seen: seen,
			}
			if seed >= *seeds {
				h.sweeps = newSweepOracle()
			}
			h.dice.Images = seed%4 == 3
			h.usage = &usageOracle{now: h.now, hours: map[string]float64{}}
			defer func() {
				if t.Failed() {
					for _, line := range h.log[max(0, len(h.log)-12):] {
						t.Log(line)
					}
				}
			}()
			for range 3 + h.dice.IntN(5) {
				h.joinAny()
			}
			for range 150 {
				h.step()
			}
			h.comeToRest()
		})
	}
	for _, outcome := range []string{"throttled", "retry", "try again", "start after parent", "parent failed", "placement", "waiting", "reservation", "ROLLING", "REPLACED", "move", "offline", "LOST", "work on a cordoned device", "usage", "backlog", "abandoned question", "preemption", "endpoint", "NOT_READY", "ROLLED_BACK", "rollback by hand"} {
		if seen[outcome] == 0 && !t.Failed() {
			t.Errorf("no history had the outcome %q, so it went untested: %v", outcome, seen)
		}
	}
}

func (h *history) note(format string, args ...any) {
	h.log = append(h.log, fmt.Sprintf(format, args...))
}

func (h *history) anyNode() string { return fmt.Sprint("n", h.dice.IntN(8)) }
func (h *history) anyName() string { return fmt.Sprint("j", h.dice.IntN(8)) }

func (h *history) joinAny() {
	id := h.anyNode()
	r, known := h.reports[id]
	if !known {
		n := h.dice.Node(id)
		r = cluster.NodeReport{ID: id, Resources: n.Resources, Devices: n.Devices, Attributes: h.dice.Attributes(fleet.OwnerNode)}
		r.Platform, r.NoImages = n.Platform, n.NoImages
	}
	if !known || h.dice.OneIn(8) {
		r.AgentID = fmt.Sprint("agent", h.dice.Int())
	}
	h.note("join %s %s", id, r.AgentID)
	h.reports[id] = r
	h.must(h.Join(r))
	if h.dice.Images {
		h.SetImages(id, h.dice.HeldImages())
	}
}

func (h *history) anyJob() job.Job {
	d := h.dice
	j := d.Job(h.anyName())
	if d.OneIn(2) { // fewer hard rules, so that more of it runs and moves
		j.Affinities = j.Affinities[:min(len(j.Affinities), 1)]
	}
	j.Restart, j.Priority = oracle.Pick(d, job.RestartNever, job.RestartOnFailure, job.RestartAlways, job.RestartAlways), oracle.Pick(d, 0, 0, 0, 1)
	// The naive evaluator cannot choose as thrifty does, and whether a gang fits depends on the choices.
	if !j.IsGang() && d.OneIn(3) {
		j.Strategy = job.StrategyThrifty
	}
	j.Preemptible = d.OneIn(3)
	if d.OneIn(10) {
		j.ScheduleTimeout = 30 * time.Second
	} else {
		j.NoWait = d.OneIn(15)
	}
	if j.Hold && d.OneIn(4) {
		j.TimeLimit = 45 * time.Second
	}
	h.makeSweep(&j)
	h.makeService(&j)
	return j
}

func (h *history) step() {
	d := h.dice
	if !h.Busy() {
		h.mayStop, h.forced = map[string]bool{}, false
	}
	before := h.instances(cluster.InstanceQuery{})
	name, node := h.anyName(), h.anyNode()
	switch roll := d.IntN(100); {
	case h.sweeps != nil && d.OneIn(4):
		h.changeSweep(name, before)
	case d.OneIn(8):
		h.changeService(name, before)
	case roll < 22:
		h.submitAny(h.anyJob(), d.OneIn(3))
	case roll < 27:
		var index *int
		if d.OneIn(3) {
			index = new(d.IntN(3))
		}
		h.mayStop[name] = true
		h.command("stop "+name, func() error { return h.Stop(admin, name, index) })
	case roll < 32:
		count := d.IntN(6)
		h.mayStop[name] = true
		h.command(fmt.Sprint("scale ", name, " ", count), func() error { return h.Scale(admin, name, count) })
	case roll < 38:
		change := fleet.Change{Operation: fleet.Replace, Nodes: []fleet.NodeAttributes{{Node: node, Attributes: d.Attributes(fleet.OwnerAdmin)}}}
		h.command("attributes of "+node, func() error { _, err := h.ChangeAttributes(admin, change); return err })
	case roll < 41:
		devices, on := d.Devices(), !d.OneIn(3)
		// Devices that are picked at random are seldom in use.
		if at := slices.IndexFunc(before, func(in report.Instance) bool { return len(in.Devices) > 0 && !in.State.Final() }); at >= 0 && d.OneIn(2) {
			node, devices = before[at].Node, before[at].Devices
		}
		h.command(fmt.Sprint("cordon ", node, " ", devices, " ", on), func() error { return h.CordonDevices(admin, []string{node}, devices, on) })
	case roll < 44:
		on := d.OneIn(5)
		h.command(fmt.Sprint("cordon ", node, " ", on), func() error { return h.Cordon(admin, []string{node}, on) })
	case roll < 47:
		force := d.OneIn(4)
		h.forced = h.forced || force
		h.command(fmt.Sprint("drain ", node, " ", force), func() error { return h.Drain(admin, []string{node}, force) })
	case roll < 49:
		h.command("rebalance", func() error { return h.Rebalance(admin, "") })
	case roll < 50:
		h.command("remove "+node, func() error { return h.RemoveNodes(admin, []string{node}, true) })
	case roll < 53:
		h.note("down %s", node)
		h.MarkDown([]string{node})
	case roll < 61:
		h.joinAny()
	case roll < 75:
		h.note("agents obey")
		for _, id := range h.AgentNodes() {
			if !d.OneIn(4) {
				h.obeyOn(id)
			}
		}
	case roll < 83:
		if running := slices.DeleteFunc(slices.Clone(before), func(in report.Instance) bool { return in.State != report.Running }); len(running) > 0 {
			in, code := oracle.Pick(d, running...), d.IntN(2)
			h.note("%s/%d (%s) exits %d", in.Job, in.Index, in.ID, code)
			h.exitInstance(in, code)
		}
	case roll < 85:
		h.command("renew "+name, func() error { return h.Renew(admin, name) })
	case roll < 94:
		wait := oracle.Pick(d, time.Second, 3*time.Second, 25*time.Second, 3*time.Minute)
		h.note("%s pass", wait)
		h.pass(wait)
	case roll < 97:
		h.catchUp()
		h.checkQuestions()
	case h.Busy():
		h.note("restart with a backlog")
		h.restart()
	default:
		h.note("restart")
		h.checkReload()
	}
	if h.Busy() && d.OneIn(2) {
		h.note("catch up")
		h.catchUp()
	}
	h.checkInstances(before)
	h.checkSweeps(before)
	h.checkEndpoints()
	h.checkUsage()
	if h.Busy() {
		h.seen["backlog"]++
	} else {
		h.checkWorld()
	}
}

func (h *history) submitAny(j job.Job, replace bool) {
	h.mayStop[j.Name] = h.mayStop[j.Name] || replace || h.onlyCountDiffers(j)
	h.command(fmt.Sprintf("submit replace=%v %+v", replace, j), func() error {
		jobs := []job.Job{j}
		answers, err := h.Submit(admin, jobs, replace)
		if err == nil {
			if answer := answers[0].Job; answer.Rollout != nil && answer.Rollout.FromVersion > answer.Version && answers[0].Outcome == report.Rolling {
				h.specs[fmt.Sprint(answer.ID, "/", answer.Rollout.FromVersion)] = &jobs[0] // it could not wait, and has been rolled back already
			}
			h.seen[string(answers[0].Outcome)]++
			h.specs[fmt.Sprint(answers[0].Job.ID, "/", answers[0].Job.Version)] = &answers[0].Job.Spec
			h.noteParents(answers[0])
		}
		return err
	})
}

func (h *history) onlyCountDiffers(j job.Job) bool {
	live, err := h.Job(admin, j.Name)
	live.Spec.Count, live.Spec.MaxRunning, live.Spec.Parallel = j.Count, j.MaxRunning, j.Parallel
	return err == nil && reflect.DeepEqual(live.Spec, j)
}

// state is all that can be seen of a cluster.
func state(c *cluster.Cluster) []any {
	instances, _, _ := c.Instances(admin, cluster.InstanceQuery{}, cluster.Page{})
	nodes, _, _ := c.Nodes("", cluster.Page{})
	jobs, _ := c.Jobs(admin, false, nil, cluster.Page{})
	holders, _ := c.Holders(cluster.Page{})
	counts := c.Counts()
	counts.Placed = 0
	return []any{instances, nodes, jobs, holders, c.Snapshot(), c.Events(cluster.EventQuery{}), c.UsageHistory().Totals(), counts}
}

func (h *history) same(what string, want, got any) {
	h.t.Helper()
	if reflect.DeepEqual(want, got) {
		return
	}
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		h.t.Fatalf("%s:\n%s", what, diff)
	}
}

func (h *history) leavesNoTrace(what string, ask func()) {
	h.t.Helper()
	h.commit()
	before := state(h.Cluster)
	ask()
	h.same(what+" changed the cluster", before, state(h.Cluster))
	if delta := h.Flush(); !delta.Empty() {
		h.t.Fatalf("%s left something to commit: %+v", what, delta)
	}
}

// abandon, now and then, asks a question and gives it up at a random checkpoint.
func (h *history) abandon(what string, question func()) {
	h.t.Helper()
	if !h.dice.OneIn(3) {
		return
	}
	h.leavesNoTrace(what+" that was abandoned", func() {
		if !h.AbandonAtCheckpoint(h.dice.IntN(12), question) {
			h.seen["abandoned question"]++
		}
	})
}

// command runs a change as a dry run and then for real.
func (h *history) command(text string, change func() error) {
	h.note("%s", text)
	if h.Busy() {
		if err := change(); err != nil && refusal.ClassOf(err) == 0 {
			h.t.Fatal(err)
		}
		return
	}
	h.abandon("a dry run", func() { _, _ = h.Preview(change) })
	var plan report.Plan
	var err error
	h.leavesNoTrace("a dry run", func() { plan, err = h.Preview(change) })
	if err != nil {
		h.leavesNoTrace("a refused command", func() {
			if real := change(); refusal.ClassOf(real) == 0 || real.Error() != err.Error() {
				h.t.Fatalf("the dry run failed with %q, and the command with %v", err, real)
			}
		})
		return
	}
	before, world := h.instances(cluster.InstanceQuery{LiveOnly: true}), h.world()
	h.must(change())
	if h.sliced() && h.dice.OneIn(2) {
		return
	}
	h.catchUp()
	for _, p := range plan.Placements {
		if p.From != "" {
			h.seen["move"]++
		}
	}
	// Where processes must first stop or prove themselves, the plan looks further ahead than the cluster has got.
	after := h.instances(cluster.InstanceQuery{LiveOnly: true})
	jobs, _ := h.Jobs(admin, true, nil, cluster.Page{})
	if slices.ContainsFunc(slices.Concat(before, after), func(in report.Instance) bool { return in.Stopping || in.Node == "" && in.Reason[:2] == "it" }) ||
		slices.ContainsFunc(plan.Placements, func(p report.Placement) bool { return p.From != "" }) ||
		slices.ContainsFunc(plan.Stops, func(s report.Affected) bool { return strings.HasPrefix(s.Reason, "preempted") }) ||
		slices.ContainsFunc(jobs, func(j report.Job) bool { return j.Waiting+j.Active > j.Count }) {
		return
	}
	h.checkPlacements(plan, world, before, after)
}

func (h *history) checkQuestions() {
	j := h.anyJob()
	j.Name = "probe"
	whatIf := fleet.WhatIf{Without: []string{"rack=r1"}, Changes: []fleet.Change{setting(h.anyNode(), "zone", "a")}}
	h.note("ask about %+v", j)
	h.abandon("a plan", func() { _, _ = h.Plan(admin, []job.Job{j}, whatIf) })
	h.abandon("an explanation", func() { _, _ = h.Explain(admin, cluster.Question{Job: &j, WhatIf: whatIf}) })
	h.leavesNoTrace("a question", func() {
		for _, whatIf := range []fleet.WhatIf{{}, whatIf} {
			_, _ = h.Plan(admin, []job.Job{j}, whatIf)
			_, _ = h.Explain(admin, cluster.Question{Job: &j, WhatIf: whatIf})
			_, _ = h.Explain(admin, cluster.Question{Name: h.anyName(), WhatIf: whatIf})
		}
	})
	plan := func(c *cluster.Cluster) report.Plan {
		answer, _ := c.Plan(admin, []job.Job{j}, whatIf)
		return answer
	}
	h.passReview()
	_, err := h.Copy().Ask(func() bool { return false }, func(c *cluster.Cluster) { h.same("a copy's plan differs", plan(h.Cluster), plan(c)) })
	h.must(err)
	// A snapshot shows one version of each job, and no moves under way.
	jobs, _ := h.Jobs(admin, true, nil, cluster.Page{})
	if h.AvoidsAny() || slices.ContainsFunc(jobs, func(j report.Job) bool { return j.Version > 1 }) {
		return
	}
	offline, err := cluster.FromSnapshot(h.Snapshot())
	h.must(err)
	j.After, j.AfterAny = nil, nil // a snapshot has no finished jobs
	probes := func(c *cluster.Cluster) []report.Placement {
		plan, _ := c.Plan(admin, []job.Job{j}, fleet.WhatIf{})
		return slices.DeleteFunc(plan.Placements, func(p report.Placement) bool { return p.Job != j.Name })
	}
	h.same("the offline plan differs", probes(h.Cluster), probes(offline))
	h.seen["offline"]++
}

// passReview is needed as a stalled move is looked at again within a second, and by a restart at once.
func (h *history) passReview() {
	for due, ok := h.NextDue(); ok && due.Sub(h.now) <= time.Second; due, ok = h.NextDue() {
		h.pass(time.Second)
	}
}

func (h *history) checkReload() {
	h.pass(time.Minute) // for which a failed search for a reservation is remembered
	h.passReview()
	h.pass(0) // forgets what is past keeping, as catching up would
	h.ReviewNow()
	h.catchUp()
	before := withoutGuesses(state(h.Cluster))
	h.restart()
	h.catchUp()
	h.same("a restart changed the cluster", before, withoutGuesses(state(h.Cluster)))
}

// withoutGuesses drops the times of reservations, as a guess moves with the clock. One that is a bound is in its job's reason too.
// It also drops the images that nodes hold, which their agents tell a new leader.
func withoutGuesses(state []any) []any {
	for _, part := range state {
		snapshot, _ := part.(fleet.Snapshot)
		for i := range snapshot.Nodes {
			snapshot.Nodes[i].Images = nil
		}
		for i := range snapshot.Reservations {
			snapshot.Reservations[i].FreeFor = 0
		}
	}
	return state
}

// comeToRest brings every node back, and holds that all moves and stops then end.
func (h *history) comeToRest() {
	h.note("come to rest")
	for i := range 8 {
		if r, ok := h.reports[fmt.Sprint("n", i)]; ok {
			h.must(h.Join(r))
		}
	}
	h.play(100, h.passProbes)
	for i := 0; i < 20 && h.isMovingAny(); i++ {
		h.play(20, h.passProbes)
	}
	h.obey()
	h.catchUp()
	h.checkWorld()
	slots := map[string]bool{}
	for _, in := range h.instances(cluster.InstanceQuery{LiveOnly: true}) {
		slot := fmt.Sprint(in.JobID, "/", in.Index)
		if slots[slot] || in.State != report.Running && !isReady(in) && !isHeldBack(in) || in.Stopping {
			h.t.Fatalf("not at rest: %+v", in)
		}
		slots[slot] = true
		if j := h.job(in.Job); in.Version != j.Version && j.Reason == "" {
			h.t.Fatalf("%+v is outdated, and nothing says why; its job's rollout is %+v", in, j.Rollout)
		}
	}
	jobs, _ := h.Jobs(admin, true, nil, cluster.Page{})
	for _, j := range jobs {
		if j.Waiting+j.Active == 0 && j.Count > 0 {
			h.t.Fatalf("%s is live with no instance", j.Name)
		}
	}
}
