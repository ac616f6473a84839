package plan

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/berth/berth/fleet"
	"github.com/berth/berth/internal/input/refusal"
	"github.com/berth/berth/internal/input/spelling"
	"github.com/berth/berth/internal/kube"
	"github.com/berth/berth/internal/sched/compact"
	"github.com/berth/berth/internal/sched/placement"
	"github.com/berth/berth/job"
	"github.com/berth/berth/report"
)

// maxTried bounds the instances placed to learn whether all would fit.
const maxTried = 5000

// Question is about Job if that is set; else about a workload of the manifests,
// if there are any; else about a pod of the dump.
type Question struct {
	// Name is a pod's or a workload's, with or without its namespace. A lone workload needs none.
	Name   string
	Job    *job.Job
	WhatIf fleet.WhatIf
	// All lists every node, and Nodes only those; by default the most informative are listed.
	All   bool
	Nodes []string
}

// Explain says where a pod can go, and why not elsewhere. A pod that is in the
// dump is judged as if it had yet to be placed; if the what-if takes its node,
// then at its turn in the plan.
func (c Cluster) Explain(q Question) (x report.Explanation, _ error) {
	about, err := c.subject(q)
	if err != nil {
		return x, err
	}
	moved, err := c.planDisplacement(q.WhatIf, about.replaces)
	if err != nil {
		return x, err
	}
	pod, w := about.choosePod(moved), about.workload
	siblings := 0 // the workload's pods that go on running beside its next
	p, err := c.newPlanner(q.WhatIf, func(other *kube.Pod) bool {
		if w != nil && w.Replaces(other) && !about.replaces(other) {
			siblings++
		}
		return other == pod || about.replaces(other)
	})
	if err != nil {
		return x, err
	}
	if err := p.checkNodes(q.Nodes); err != nil {
		return x, err
	}
	if w == nil || !w.IsDaemonSet() { // a plan places DaemonSets first
		p.applyMovesBefore(pod, moved)
	}

	question := placement.Question{Count: 1, All: q.All, Nodes: q.Nodes}
	switch {
	case pod == nil:
		x, err = p.explainJob(*q.Job, question)
	case w == nil:
		x = p.explainDumpedPod(pod, moved, question)
	case w.IsDaemonSet():
		x = p.explainDaemonSet(w, question)
	default:
		x = p.explainWorkload(w, question)
	}

	if siblings > 0 {
		x.Notes = append(x.Notes, fmt.Sprintf("the cluster has %d of its pods already, and this is about one more beside them, as the first of a new revision; plan shows the end of a rollout", siblings))
	}
	if w != nil {
		p.noteNamespace(w, c.Dump.Pods)
		planMayDiffer := siblings > 0 || len(c.Workloads()) > 1
		if x.Verdict == report.VerdictPlaceable && planMayDiffer {
			err = c.explainInPlan(&x, w, q.WhatIf)
		}
	}
	if len(moved.unplaced) > 0 {
		x.Notes = append(x.Notes, fmt.Sprintf("%d of the pods that lose their node find no other; plan lists them", len(moved.unplaced)))
	}
	p.notePending()
	x.Notes = append(x.Notes, p.remarks.Lines()...)
	return x, err
}

func (p *planner) checkNodes(names []string) error {
	for _, name := range names {
		if !p.fleet.Has(name) {
			return refusal.New(refusal.NotFound, "there is no node %q%s", name, spelling.Hint(name, p.engine.Select(nil)...))
		}
	}
	return nil
}

func (p *planner) explainPod(pod *kube.Pod, question placement.Question) report.Explanation {
	j := p.translate(pod)
	question.Request = p.newRequest(j)
	x, mends := p.engine.Explain(question)
	if x.Verdict == report.VerdictPlaceable {
		x.Why = []string{"of the nodes that best meet its preferences and spreads, it has the most CPU and memory free; Kubernetes may choose another that fits"}
	} else {
		p.notePreemption(pod)
		if pod.HasLinkedRules() {
			x.Mends = p.linkedMends(pod, j, mends)
		}
		if p.fleet.Has(pod.Pin) {
			x.Summary = p.daemonFailures(pod)[pod.Pin]
		}
	}
	hold := p.hold(pod)
	if hold != nil {
		markHeld(&x, hold)
	}
	return x
}

func (p *planner) explainDumpedPod(pod *kube.Pod, moved displacement, question placement.Question) report.Explanation {
	x := p.explainPod(pod, question)
	switch {
	case p.fleet.Has(pod.Node):
		markPlaced(&x, pod)
	case moved.displaced[pod]:
		x.Notes = slices.Insert(x.Notes, 0, fmt.Sprintf("this is about %s, which loses its node, %s", pod.Title(), pod.Node))
	case moved.deletes(pod):
		x.Notes = slices.Insert(x.Notes, 0, fmt.Sprintf("this is about %s, which goes with its node, %s", pod.Title(), cmp.Or(pod.Node, pod.Pin)))
	}
	return x
}

// markPlaced turns the explanation of a pod that is judged afresh into that of one which has its node.
func markPlaced(x *report.Explanation, pod *kube.Pod) {
	if x.Verdict != report.VerdictPlaceable {
		x.Notes = slices.Insert(x.Notes, 0, "it could not be placed again now: "+x.Summary)
	}
	x.Verdict, x.Node = report.VerdictPlaced, pod.Node
	x.Why, x.Mends = []string{}, []report.Mend{}
	x.Summary = pod.Title() + " is bound to " + pod.Node
}

// explainWorkload is about w's next pod. If that fits, the mends are for the first that does not.
func (p *planner) explainWorkload(w *kube.Workload, question placement.Question) report.Explanation {
	x := p.explainPod(w.Pod(0), question)
	replicas := replicaInstances(w.Title(), w, min(w.Replicas(), maxTried))
	unplaced := p.noteHowManyFit(&x, replicas)
	if len(unplaced) > 0 {
		x.Mends = p.mendsFor(unplaced[0])
	}
	return x
}

// noteHowManyFit places all the instances if the first fits, and returns those that find no node.
func (p *planner) noteHowManyFit(x *report.Explanation, instances []instance) []instance {
	if x.Verdict != report.VerdictPlaceable || len(instances) < 2 {
		return nil
	}
	plan, unplaced := p.plan(instances)
	if len(unplaced) > 0 {
		x.Notes = append(x.Notes, fmt.Sprintf("there is room now for only %d more; for the next, %s", len(plan.Placements), plan.Unplaced[0].Reason))
	}
	return unplaced
}

// explainInPlan gives the mends for the first of w's pods that a plan leaves without a node.
// A plan differs from the question in that old pods have ended, and other workloads take room.
func (c Cluster) explainInPlan(x *report.Explanation, w *kube.Workload, whatIf fleet.WhatIf) error {
	workloads, _ := c.admitted()
	p, instances, err := c.applyWorkloads(workloads, whatIf)
	if err != nil {
		return err
	}
	plan, unplaced := p.plan(instances)
	x.Mends = []report.Mend{}
	at := slices.IndexFunc(unplaced, func(in instance) bool { return in.pod.Node == "" && w.Owns(in.pod) })
	if at >= 0 {
		failed := unplaced[at]
		x.Notes = append(x.Notes, fmt.Sprintf("plan leaves %s/%d without a node: %s", failed.name, failed.index, plan.Unplaced[at].Reason))
		x.Mends = p.mendsFor(failed)
	}
	return nil
}

// mendsFor is for a later pod of a workload whose first fits.
func (p *planner) mendsFor(in instance) []report.Mend {
	mends := p.explainPod(in.pod, placement.Question{Count: 1}).Mends
	for i := range mends {
		mends[i].Text = fmt.Sprintf("for %s/%d, %s", in.name, in.index, mends[i].Text)
	}
	return mends
}

// explainJob is about one of Berth's own jobs.
func (p *planner) explainJob(j job.Job, question placement.Question) (report.Explanation, error) {
	j.Name = cmp.Or(j.Name, "job-1")
	j.Count = max(j.Count, 1)
	instances, _, err := p.appendJob(nil, j) // the explanation has the warnings itself
	if err != nil {
		return report.Explanation{}, err
	}
	question.Request = p.requestFor(&instances[0])
	question.Count = j.Count
	x, _ := p.engine.Explain(question)
	if x.Verdict == report.VerdictPlaceable {
		// The rules that stand for taints follow the author's own, and are not the author's to be told of.
		asWritten := instances[0].job.Job
		asWritten.Affinities = j.Affinities
		x.Why = placement.Why(compact.Alone(&asWritten), p.standing(question.Request, x.Node), placement.NodeShare{})
	}
	if !j.IsGang() { // a gang's verdict is about all its members already
		p.noteHowManyFit(&x, instances[:min(len(instances), maxTried)])
	}
	return x, nil
}

// standing says which of a request's rules a feasible node meets.
func (p *planner) standing(request *placement.Request, node string) (standing placement.Standing) {
	p.engine.Suppose(func() {
		var trial placement.Allocation
		p.engine.PlaceOn(&trial, request, node, placement.Options{})
		standing = trial.Standing
	})
	return standing
}
