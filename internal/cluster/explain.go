package cluster

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/berth/berth/fleet"
	"github.com/berth/berth/internal/input/refusal"
	"github.com/berth/berth/internal/sched/placement"
	"github.com/berth/berth/job"
	"github.com/berth/berth/report"
)

// Question asks about a submitted job, by Name or "@ID", or about one that is not.
type Question struct {
	Name string
	// Index picks an instance of Name; nil picks the first that waits, else the first.
	Index *int
	// Job needs no command.
	Job    *job.Job
	WhatIf fleet.WhatIf
	// All lists every node, and Nodes only those; by default the most instructive are listed.
	All   bool
	Nodes []string
}

// Explain answers a question, and changes nothing.
func (c *Cluster) Explain(by Caller, q Question) (x report.Explanation, err error) {
	c.suppose(func(*dryRun) {
		if err = c.assume(by, q.WhatIf); err != nil {
			return
		}
		if len(q.Nodes) > 0 {
			var nodes []*node
			nodes, err = c.resolveAll(q.Nodes)
			q.Nodes = nil
			for _, n := range nodes {
				q.Nodes = append(q.Nodes, n.ID)
			}
		}
		switch {
		case err != nil:
		case q.Job != nil:
			x, err = c.explainNew(&by, q)
		default:
			x, err = c.explainSubmitted(&by, q)
		}
	})
	return x, err
}

func (c *Cluster) explainNew(by *Caller, q Question) (report.Explanation, error) {
	spec := *q.Job
	if err := checkSupposed(&spec); err != nil {
		return report.Explanation{}, refusal.New(refusal.Invalid, "%w", err)
	}
	warnings, err := c.engine.Review(&spec)
	if err != nil {
		return report.Explanation{}, refusal.New(refusal.Invalid, "%w", err)
	}
	spec.Name, spec.Count = cmp.Or(spec.Name, c.supposedName(&spec, nil, new(0))), spec.Size()
	caps := c.capsOf(by)
	spec.TimeLimit = cmp.Or(spec.TimeLimit, caps.TimeLimit)
	warnings = append(warnings, c.assumeReplaced(by, spec.Name)...)
	g, waiting := c.newcomer(by, &spec), new(lineup)
	question := placement.Question{
		Request: &g.Request, Count: spec.Count, Options: c.sched.Options(g), All: q.All, Nodes: q.Nodes,
		Waiting: c.sched.WaitingRequests(), Before: c.sched.WaitersBefore(g, c.hasOwnPriority(by), waiting), Allows: caps.mayAlter(&spec),
	}
	x, _ := c.engine.Explain(question)
	together, evicted := 1, 0
	if spec.IsGang() {
		together = spec.Count
	}
	if err := caps.allow(&spec); err != nil {
		warnings = append(warnings, "a submission would be refused: "+err.Error())
	} else if c.explainEviction(&x, g, together) {
		evicted = together
	} else {
		c.explainQueue(&x, g, &spec, question.Allows, waiting)
	}
	if spec.Group != "" {
		warnings = append(warnings, "this is the job by itself; 'berth plan' places it with the rest of its group")
	}
	for _, warning := range warnings {
		if !slices.Contains(x.Notes, warning) {
			x.Notes = append(x.Notes, warning)
		}
	}
	if spec.MaxRunning > 0 && spec.MaxRunning < spec.Count {
		spec.Count = spec.MaxRunning
		x.Notes = append(x.Notes, throttledReason(spec.MaxRunning))
	}
	if err := c.explainParents(&x, by, q.Job); err != nil {
		return report.Explanation{}, err
	}
	const mostTried = 5000
	if x.Verdict == report.VerdictPlaceable && !spec.IsGang() && spec.Count > 1 {
		for placed := evicted; placed < min(spec.Count, mostTried); placed++ {
			allocation, obstacle := &placement.Allocation{}, c.whyCapped(g)
			if obstacle == "" && c.engine.Place(allocation, question.Request, question.Options) {
				c.sched.Added(allocation, int64(c.now))
				continue
			}
			if obstacle == "" {
				if _, ok := c.supposeEviction(&x, g, 1); ok {
					continue
				}
				obstacle = c.engine.Reason(question)
			}
			x.Notes = append(x.Notes, fmt.Sprintf("only %d of its %d instances fit now; for the next, %s", placed, spec.Count, obstacle))
			break
		}
	}
	return x, nil
}

func (c *Cluster) explainSubmitted(by *Caller, q Question) (report.Explanation, error) {
	j, err := c.findJob(by, q.Name)
	if err != nil {
		return report.Explanation{}, err
	}
	in, v := j.instanceToExplain(q.Index), j.current()
	if in == nil && q.Index != nil {
		return report.Explanation{}, refusal.New(refusal.NotFound, "job %q has no index %d; 'berth ps %s' lists them", j.Name, *q.Index, j.Name)
	}
	if in != nil {
		v = in.version
	}
	question, waiting := c.question(v), new(lineup)
	question.All, question.Nodes = q.All, q.Nodes
	question.Before = c.sched.WaitersBefore(v.lead(), c.hasOwnPriority(by) && (by.Name == j.Owner || j.OwnPriority), waiting)
	if by.Name == j.Owner {
		question.Allows = c.capsOf(by).mayAlter(v.spec.Whole())
	}
	if !v.spec.IsGang() {
		question.Count = max(v.group.Waiting(), 1)
	}
	delay, _ := c.rolloutFailure(by, j)
	if blocked := j.blockedInstance(); blocked != nil {
		delay = c.whyBlocked(blocked)
	}
	// What has a place is judged as if it had yet to get one.
	if in != nil && v.spec.IsGang() {
		c.supposeGone(j)
	} else if in != nil && in.allocation().Placed() {
		c.engine.Remove(in.allocation())
	}
	x, _ := c.engine.Explain(question)
	if in == nil {
		return x, nil
	}
	if !v.spec.IsGang() || in.Node != "" {
		x.Index = in.Index
	}
	switch {
	case in.Node != "" && in.Phase != Waiting:
		if x.Verdict != report.VerdictPlaceable && in.isActive() {
			x.Notes = append([]string{"it could not be placed again now: " + x.Summary}, x.Notes...)
		}
		x.Verdict, x.Node, x.Why, x.Mends = report.VerdictPlaced, in.Node, placement.Why(v.spec, in.Standing, in.NodeShare), []report.Mend{}
		x.Summary = fmt.Sprintf("%s was placed on %s, and is %s", in, in.Node, in.State())
		if in.cause() == report.CauseNotReady {
			x.Notes = append(x.Notes, in.reasonFor(by))
		}
		if avoided := in.nodesToAvoid(); len(avoided) > 0 {
			x.Why = append(x.Why, fmt.Sprintf("it avoided %s where it could, having failed there", strings.Join(distinct(avoided), ", ")))
		}
	case in.Stop == ByParent:
		ruleOut(&x, in.Reason)
	case in.hasEnded():
		x.Notes = append([]string{fmt.Sprintf("%s is %s: %s", in, in.State(), in.reasonFor(by))}, x.Notes...)
	case !in.waitsFor(ForNode) || !v.group.IsReady():
		x.Summary = c.newReasons().ofInstance(by, in)
		if x.Verdict == report.VerdictPlaceable {
			x.Verdict = report.VerdictWaiting
		}
		if in.waitsFor(ForVictims) {
			c.explainClaim(&x, in)
		}
	default:
		c.explainQueue(&x, v.lead(), v.spec.Whole(), question.Allows, waiting)
	}
	x.Notes = append(x.Notes, c.avoidanceNotes(v)...)
	if delay != "" {
		x.Notes = append(x.Notes, delay)
	}
	return x, nil
}

// instanceToExplain picks the instance that a question about a job is most likely about.
func (j *jobState) instanceToExplain(index *int) (best *instance) {
	interest := func(in *instance) int {
		switch {
		case in.Phase == Waiting:
			return 3
		case in.Unschedulable && in.version == j.current():
			return 2
		case in.isActive():
			return 1
		}
		return 0
	}
	for in := range j.instances.after(0) {
		if (index == nil || in.Index == *index) && (best == nil || cmp.Or(interest(in)-interest(best), best.Index-in.Index) >= 0) {
			best = in
		}
	}
	return best
}
