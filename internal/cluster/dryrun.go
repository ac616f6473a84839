package cluster

import (
	"fmt"
	"slices"

	"github.com/berth/berth/internal/grow"
	"github.com/berth/berth/internal/sched/placement"
	"github.com/berth/berth/report"
)

// dryRun follows a trial of real commands, to say what they did. Its methods do
// nothing on nil, so the commands need not know whether they are in one.
type dryRun struct {
	// touched has each instance that changed, at its inDryRun.
	touched []touch
	// unplayed are those changed since the agents' part was last played.
	unplayed []*instance
	placed   []*instance
	// leaving were on their way out before the trial, so their going is not its doing.
	leaving map[*instance]bool
	// asked are the jobs whose waiting instances count as unplaced, new or not.
	asked        []*jobState
	fleetChanged bool
	warnings     []string
	// promise is nil unless one is being made.
	promise *Promise
}

// touch is an instance that a trial has changed, with as much of its record before as the plan needs.
type touch struct {
	in                           *instance
	node                         string
	stop                         StopCause
	isNew, wasActive, wasWaiting bool
}

// before says how in was, if the trial has changed it. inDryRun may be left from another trial.
func (p *dryRun) before(in *instance) (was touch, touched bool) {
	if int(in.inDryRun) < len(p.touched) && p.touched[in.inDryRun].in == in {
		return p.touched[in.inDryRun], true
	}
	return touch{}, false
}

// noteInstance takes a record with no ID for a new instance.
func (p *dryRun) noteInstance(in *instance, before InstanceRecord) {
	if p == nil {
		return
	}
	_, known := p.before(in)
	if !known {
		in.inDryRun = int32(len(p.touched))
		isNew := before.ID == 0
		p.touched = grow.Append(p.touched, touch{
			in: in, node: before.Node, stop: before.Stop,
			isNew: isNew, wasActive: !isNew && before.isActive(), wasWaiting: !isNew && before.Phase == Waiting,
		})
	}
	if last := len(p.unplayed) - 1; last < 0 || p.unplayed[last] != in {
		p.unplayed = grow.Append(p.unplayed, in)
	}
}

func (p *dryRun) notePlaced(in *instance) {
	if p != nil {
		p.placed = grow.Append(p.placed, in)
	}
}

func (p *dryRun) noteFleetChange() {
	if p != nil {
		p.fleetChanged = true
	}
}

// includeMovesOf has the moves that j has under way played too, as any further move waits for them.
func (p *dryRun) includeMovesOf(j *jobState) {
	hasNewcomers := func(v *version) bool { return v.newcomers > 0 }
	if p == nil || !j.isMoving() && !slices.ContainsFunc(j.versions, hasNewcomers) {
		return
	}
	for in := range j.live() {
		_, touched := p.before(in)
		if !touched && (in.Role == Predecessor || in.Stop != NotStopped) {
			p.leaving[in] = true
		}
		if in.Role.isOnProbation() || in.Stop != NotStopped {
			p.unplayed = append(p.unplayed, in)
		}
	}
}

// includeStopping has an instance that was stopping before the trial played too, as a claim awaits it.
func (p *dryRun) includeStopping(in *instance) {
	if p == nil {
		return
	}
	if _, touched := p.before(in); !touched {
		p.leaving[in] = true
	}
	p.unplayed = append(p.unplayed, in)
}

const mostWarnings = 100

func (p *dryRun) warn(warnings ...string) {
	if p != nil {
		room := max(0, mostWarnings-len(p.warnings))
		p.warnings = append(p.warnings, warnings[:min(len(warnings), room)]...)
	}
}

func (p *dryRun) warnf(format string, args ...any) {
	if p != nil && len(p.warnings) < mostWarnings {
		p.warn(fmt.Sprintf(format, args...))
	}
}

// suppose runs trial on the real cluster, and then undoes all that it did. The
// journal takes back the records. What is only counted or queued is put back here.
func (c *Cluster) suppose(trial func(*dryRun)) {
	c.finish()
	counters, placed, changed := c.counters, c.counts.Placed, c.changed
	pending, rolloutsDue, releases := c.todo, c.rolloutsDue, c.releases
	defer func() {
		c.counters, c.counts.Placed, c.changed = counters, placed, changed
		c.todo, c.rolloutsDue, c.dryRun = pending, rolloutsDue, nil
		c.releases = releases
	}()
	c.todo, c.rolloutsDue, c.changed = todo{}, false, changes{}
	c.releases = nil
	c.dryRun = &dryRun{leaving: map[*instance]bool{}}
	c.sched.Suppose(func() { trial(c.dryRun) })
}

// Preview runs change, which may make any calls on the cluster, as a dry run.
// Processes are taken to start, to be ready and to stop as asked, so a rollover or a drain is
// shown to its end.
func (c *Cluster) Preview(change func() error) (plan report.Plan, err error) {
	var drifted []*instance
	c.suppose(func(p *dryRun) {
		if err = change(); err == nil {
			c.play(p)
			plan, drifted = c.summarise(p)
		}
		if c.isCopy && len(drifted) == 0 {
			c.journal.Forget() // nothing will look at the cluster again
		}
	})
	if err != nil {
		return report.Plan{}, err
	}
	// Drift that was there already is not the change's doing.
	kept := plan.Drift[:0]
	for i, in := range drifted {
		if !in.allocation().Placed() || len(c.engine.Drift(in.allocation())) == 0 {
			kept = append(kept, plan.Drift[i])
		}
	}
	plan.Drift = kept
	return plan, nil
}

// play does the agents' part for the instances that the trial has touched.
func (c *Cluster) play(p *dryRun) {
	for c.finish(); len(p.unplayed) > 0; c.finish() {
		batch := p.unplayed
		p.unplayed = nil
		for _, in := range batch {
			switch {
			case !in.isActive() || in.Phase == Silent:
			case in.Stop != NotStopped:
				c.end(in, Outcome{State: report.Stopped, Reason: in.Reason}, byAgent)
			case in.Role.isOnProbation():
				c.trust(in)
			}
		}
		c.proceed()
	}
}

// slot is an index of a job, through all of its instances.
type slot struct {
	job   *jobState
	index int
}

// stoppedWaiting lists the instances that the trial has ended while they waited, and whose indexes do not go on.
func (p *dryRun) stoppedWaiting() (stops []report.Affected) {
	var ended []*instance
	for _, was := range p.touched {
		if in := was.in; was.wasWaiting && in.hasEnded() && in.Stop != NotStopped && in.Stop != ByParent && !p.leaving[in] {
			ended = append(ended, in)
		}
	}
	if len(ended) == 0 {
		return nil
	}
	// An index that also has a running instance, as in a move, is listed by that one.
	listed := map[slot]bool{}
	for _, was := range p.touched {
		if was.isNew || was.wasActive {
			listed[slot{was.in.job(), was.in.Index}] = true
		}
	}
	for _, in := range ended {
		if !listed[slot{in.job(), in.Index}] {
			stops = append(stops, report.Affected{Job: in.job().Name, Index: in.Index, Reason: in.Reason})
		}
	}
	return stops
}

func (c *Cluster) summarise(p *dryRun) (plan report.Plan, drifted []*instance) {
	plan = report.Plan{Placements: []report.Placement{}, Unplaced: []report.Unplaced{}, Stops: []report.Affected{}, Drift: []report.Affected{}}
	// left has the node that each index had before the change took it away.
	left := make(map[slot]string, len(p.touched)-min(len(p.placed), len(p.touched)))
	for _, was := range p.touched {
		in := was.in
		switch {
		case !was.wasActive || p.leaving[in]:
		case in.Stop == ByPreemption: // it loses its work, even if its index finds another node
			plan.Stops = append(plan.Stops, report.Affected{Job: in.job().Name, Index: in.Index, Node: was.node, Reason: in.Reason})
		case in.hasEnded() || in.Stop != was.stop:
			left[slot{in.job(), in.Index}] = was.node
		}
	}
	for _, in := range p.placed {
		if at := (slot{in.job(), in.Index}); !in.hasEnded() {
			plan.Placements = append(plan.Placements, report.Placement{Job: in.job().Name, Index: in.Index, Node: in.Node, Devices: devicesByResource(in.Devices), From: left[at]})
			delete(left, at)
		}
	}
	reasons := c.newReasons()
	jobs, seen := p.asked, map[*jobState]bool{}
	plan.Stops = slices.Grow(plan.Stops, len(left))
	for _, was := range p.touched {
		in := was.in
		if was.isNew || in.Unschedulable || in.Stop == ByParent {
			jobs = append(jobs, in.job())
		}
		if node, ok := left[slot{in.job(), in.Index}]; ok && !was.isNew && was.node == node {
			plan.Stops = append(plan.Stops, report.Affected{Job: in.job().Name, Index: in.Index, Node: node, Reason: in.Reason})
		}
	}
	plan.Stops = append(plan.Stops, p.stoppedWaiting()...)
	for i, j := range jobs {
		if seen[j] {
			continue
		}
		seen[j] = true
		for in := range j.instances.after(0) {
			was, touched := p.before(in)
			if in.Phase == Waiting && (i < len(p.asked) || was.isNew && !in.Requeued) || (in.Unschedulable || in.Stop == ByParent) && touched {
				plan.Unplaced = append(plan.Unplaced, report.Unplaced{Job: j.Name, Index: in.Index, Reason: reasons.ofInstance(&allSeeing, in)})
			}
		}
	}
	for _, j := range c.runningRollouts() {
		if in := j.blockedInstance(); in != nil && (p.fleetChanged || seen[j]) {
			reason := c.whyBlocked(in)
			for _, in := range c.dueToMove(j) {
				plan.Unplaced = append(plan.Unplaced, report.Unplaced{Job: j.Name, Index: in.Index, Reason: reason})
			}
		}
	}
	drifted = c.findDrift(p, &plan)
	plan.Warnings = append([]string{}, p.warnings...)
	return plan, drifted
}

// findDrift looks at the instances that were running before the trial and that it could have affected.
func (c *Cluster) findDrift(p *dryRun, plan *report.Plan) (drifted []*instance) {
	const fewRequests = 8
	var requests []*placement.Request
	for _, was := range p.touched {
		in := was.in
		t := in.version.request()
		if in.Node != "" && len(requests) <= fewRequests && !slices.Contains(requests, t) {
			requests = append(requests, t)
		}
	}
	if len(requests) == 0 && !p.fleetChanged {
		return nil
	}
	minded := map[placement.Shape]bool{}
	for j := range c.jobs.after(0) {
		c.meter.Spend(100 + 100*int(j.active))
		c.meter.Checkpoint()
		if j.active == 0 {
			continue
		}
		if v := j.current(); !p.fleetChanged && len(requests) <= fewRequests && len(j.versions) == 1 {
			minds, known := minded[v.request().Shape()]
			if !known {
				minds = slices.ContainsFunc(requests, func(t *placement.Request) bool { return c.engine.Minds(v.request(), t) })
				minded[v.request().Shape()] = minds
			}
			if !minds {
				continue
			}
		}
		for in := range j.live() {
			was, touched := p.before(in)
			if !in.isActive() || touched && !was.wasActive {
				continue
			}
			if broken := c.engine.Drift(in.allocation()); len(broken) > 0 {
				drifted = append(drifted, in)
				plan.Drift = append(plan.Drift, report.Affected{Job: j.Name, Index: in.Index, Node: in.Node, Reason: broken[0]})
			}
		}
	}
	return drifted
}
