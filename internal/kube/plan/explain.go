package kubeplan

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/berth/berth/fleet"
	"github.com/berth/berth/internal/input/refusal"
	"github.com/berth/berth/internal/input/spelling"
	"github.com/berth/berth/internal/kube"
	"github.com/berth/berth/internal/sched/placement"
	"github.com/berth/berth/job"
	"github.com/berth/berth/report"
)

// Question is about Job if that is set; else about a workload of the manifests,
// if there are any; else about a pod of the dump.
type Question struct {
	// Name is a pod's or a workload's, with or without its namespace. A lone workload needs none.
	Name   string
	Job    *job.Job
	WhatIf fleet.WhatIf
	// All lists every node, and Nodes only those; by default the most telling are listed.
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
	lost, err := c.rehearse(q.WhatIf, about.replaces)
	if err != nil {
		return x, err
	}
	pod, w, siblings := about.worstOff(lost), about.workload, 0
	s, err := c.stage(q.WhatIf, func(p *kube.Pod) bool {
		if w != nil && w.Replaces(p) && !about.replaces(p) {
			siblings++
		}
		return p == pod || about.replaces(p)
	})
	if err != nil {
		return x, err
	}
	if err := s.checkNodes(q.Nodes); err != nil {
		return x, err
	}
	if w == nil || !w.IsDaemonSet() { // a plan places DaemonSets first
		s.replay(lost, pod)
	}
	question := placement.Question{Count: 1, All: q.All, Nodes: q.Nodes}
	switch {
	case pod == nil:
		x, err = s.explainJob(*q.Job, question)
	case w == nil:
		x = s.explainDumped(pod, lost, question)
	case w.IsDaemonSet():
		x = s.explainDaemonSet(w, question)
	default:
		x = s.explainWorkload(w, question)
	}
	if siblings > 0 {
		x.Notes = append(x.Notes, fmt.Sprintf("the cluster has %d of its pods already, and this is about one more beside them, as the first of a new revision; plan shows the end of a rollout", siblings))
	}
	if w != nil {
		s.noteNamespace(w, c.Dump.Pods)
		if x.Verdict == report.VerdictPlaceable && (siblings > 0 || len(c.Workloads()) > 1) {
			err = c.explainInPlan(&x, w, q.WhatIf)
		}
	}
	if len(lost.stranded) > 0 {
		x.Notes = append(x.Notes, fmt.Sprintf("%d of the pods that lose their node find no other; plan lists them", len(lost.stranded)))
	}
	s.notePending()
	x.Notes = append(x.Notes, s.remarks.Lines()...)
	return x, err
}

func (s *scene) explainDumped(p *kube.Pod, lost loss, question placement.Question) report.Explanation {
	x := s.explainPod(p, question)
	switch {
	case s.fleet.Has(p.Node):
		asPlaced(&x, p)
	case lost.displaced[p]:
		x.Notes = slices.Insert(x.Notes, 0, fmt.Sprintf("this is about %s, which loses its node, %s", p.Title(), p.Node))
	case lost.ends(p):
		x.Notes = slices.Insert(x.Notes, 0, fmt.Sprintf("this is about %s, which goes with its node, %s", p.Title(), cmp.Or(p.Node, p.Pin)))
	}
	return x
}

// explainWorkload is about w's next pod. If that fits, the mends are for the first that does not.
func (s *scene) explainWorkload(w *kube.Workload, question placement.Question) report.Explanation {
	x := s.explainPod(w.Pod(0), question)
	var all []turn
	for index := range min(w.Replicas(), mostTried) {
		all = append(all, turn{name: w.Title(), index: index, count: 1, pod: w.Pod(index)})
	}
	if left := s.noteRoom(&x, all); len(left) > 0 {
		x.Mends = s.mendsFor(left[0])
	}
	return x
}

// noteRoom places all the turns if the first fits, and returns those that find no node.
func (s *scene) noteRoom(x *report.Explanation, all []turn) []turn {
	if x.Verdict != report.VerdictPlaceable || len(all) < 2 {
		return nil
	}
	plan, left := s.placeAll(all)
	if len(left) > 0 {
		x.Notes = append(x.Notes, fmt.Sprintf("there is room now for only %d more; for the next, %s", len(plan.Placements), plan.Unplaced[0].Reason))
	}
	return left
}

// mostTried bounds the instances placed to learn whether all would fit.
const mostTried = 5000

// explainInPlan gives the mends for the first of w's pods that a plan leaves without a node.
// A plan differs from the question in that old pods have ended, and other workloads take room.
func (c Cluster) explainInPlan(x *report.Explanation, w *kube.Workload, whatIf fleet.WhatIf) error {
	workloads, _ := c.admitted()
	s, queue, err := c.stageWorkloads(workloads, whatIf)
	if err != nil {
		return err
	}
	plan, left := s.placeAll(queue)
	x.Mends = []report.Mend{}
	if at := slices.IndexFunc(left, func(t turn) bool { return t.pod.Node == "" && w.Owns(t.pod) }); at >= 0 {
		x.Notes = append(x.Notes, fmt.Sprintf("plan leaves %s/%d without a node: %s", left[at].name, left[at].index, plan.Unplaced[at].Reason))
		x.Mends = s.mendsFor(left[at])
	}
	return nil
}

// mendsFor is for a later pod of a workload whose first fits.
func (s *scene) mendsFor(t turn) []report.Mend {
	mends := s.explainPod(t.pod, placement.Question{Count: 1}).Mends
	for i := range mends {
		mends[i].Text = fmt.Sprintf("for %s/%d, %s", t.name, t.index, mends[i].Text)
	}
	return mends
}

func (s *scene) explainPod(p *kube.Pod, question placement.Question) report.Explanation {
	j, tenant := s.admitPod(p)
	question.Request = tenant
	x, mends := s.engine.Explain(question)
	if x.Verdict == report.VerdictPlaceable {
		x.Why = []string{"of the nodes that best meet its preferences and spreads, it has the most CPU and memory free; Kubernetes may choose another that fits"}
	} else {
		s.notePreemption(p)
		if p.HasLinkedRules() {
			x.Mends = s.linkedMends(p, j, mends)
		}
		if s.fleet.Has(p.Pin) {
			x.Summary = s.daemonFailures(p)[p.Pin]
		}
	}
	if hold := s.hold(p); hold != nil {
		asHeld(&x, hold)
	}
	return x
}

func (s *scene) explainJob(j job.Job, question placement.Question) (x report.Explanation, _ error) {
	j.Name, j.Count = cmp.Or(j.Name, "job-1"), max(j.Count, 1)
	all, err := s.appendJob(nil, j)
	if err != nil {
		return x, err
	}
	s.remarks.Forget(j.Name + ":") // the explanation has these itself
	question.Request, question.Count = s.admitJob(all[0].native), j.Count
	x, _ = s.engine.Explain(question)
	x.Why = slices.DeleteFunc(x.Why, func(why string) bool { return strings.Contains(why, "(taint ") })
	s.noteRoom(&x, all[:min(len(all), mostTried)])
	return x, nil
}

func asPlaced(x *report.Explanation, p *kube.Pod) {
	if x.Verdict != report.VerdictPlaceable {
		x.Notes = append([]string{"it could not be placed again now: " + x.Summary}, x.Notes...)
	}
	x.Verdict, x.Node, x.Why, x.Mends = report.VerdictPlaced, p.Node, []string{}, []report.Mend{}
	x.Summary = p.Title() + " is bound to " + p.Node
}

func (s *scene) checkNodes(names []string) error {
	for _, name := range names {
		if !s.fleet.Has(name) {
			return refusal.New(refusal.NotFound, "there is no node %q%s", name, spelling.Hint(name, s.engine.Select(nil)...))
		}
	}
	return nil
}
