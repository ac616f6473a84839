package plan

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/berth/berth/fleet"
	"github.com/berth/berth/internal/kube"
	"github.com/berth/berth/internal/sched/placement"
	"github.com/berth/berth/job"
	"github.com/berth/berth/report"
)

const scoringNote = "of the nodes that fit a pod, Kubernetes may choose another than Berth does"

// Plan places the manifests' DaemonSets, whose pods can go nowhere else; then what the
// what-if displaces, the other workloads, and jobs. With none of those to place, it
// places the pending pods.
func (c Cluster) Plan(jobs []job.Job, whatIf fleet.WhatIf) (report.Plan, error) {
	workloads, remarks := c.admitted()
	p, instances, err := c.applyWorkloads(workloads, whatIf)
	if err != nil {
		return report.Plan{}, err
	}
	p.remarks.Merge(remarks)

	forPending := len(jobs)+len(workloads)+len(whatIf.Without) == 0
	relabels := len(whatIf.Changes) > 0
	if forPending {
		instances = append(instances, podInstances(p.pending, relabels)...)
		if len(instances) == 0 && !relabels {
			p.remarks.Add("the dump", "has no pending pod to place; give new work after -f, or a what-if such as --without")
		}
	} else {
		p.notePending()
	}
	for i, j := range jobs {
		j.Name = cmp.Or(j.Name, fmt.Sprintf("job-%d", i+1))
		var warnings []string
		instances, warnings, err = p.appendJob(instances, j)
		if err != nil {
			return report.Plan{}, err
		}
		for _, text := range warnings {
			p.remarks.Add(j.Name+":", text)
		}
	}

	plan, _ := p.plan(instances)
	if forPending && relabels && len(p.pending) > 0 {
		unchanged, err := c.Plan(nil, fleet.WhatIf{})
		if err != nil {
			return report.Plan{}, err
		}
		p.noteEffect(unchanged, plan)
	}
	plan.Warnings = append([]string{}, p.remarks.Lines()...)
	if slices.ContainsFunc(p.bindings, func(b binding) bool { return b.pod.Pin == "" }) {
		plan.Warnings = append(plan.Warnings, scoringNote)
	}
	return plan, nil
}

// applyWorkloads returns a planner without the pods that the workloads replace, and
// the instances to place: the workloads' own, and those that the what-if displaces.
func (c Cluster) applyWorkloads(workloads []*kube.Workload, whatIf fleet.WhatIf) (*planner, []instance, error) {
	replaced := map[*kube.Workload][]*kube.Pod{}
	p, err := c.newPlanner(whatIf, func(pod *kube.Pod) bool {
		at := slices.IndexFunc(workloads, func(w *kube.Workload) bool { return w.Replaces(pod) })
		if at >= 0 && !pod.IsTerminating() {
			replaced[workloads[at]] = append(replaced[workloads[at]], pod)
		}
		return at >= 0
	})
	if err != nil {
		return nil, nil, err
	}
	titles := map[string]int{}
	for _, w := range workloads {
		titles[w.Title()]++
	}
	var daemons []instance
	others := podInstances(p.displaced, false)
	for _, w := range workloads {
		p.noteNamespace(w, c.Dump.Pods)
		present := replaced[w]
		if len(present) > 0 && w.IsCronJob() {
			p.remarks.Add(w.Title(), "has a run in the cluster, and by its concurrencyPolicy the next starts once that is over")
			present = nil
		}
		if len(present) > 0 {
			p.remarks.Add(w.Title(), "is in the cluster already; this plan takes its pods there away first, as a finished rollout would")
		}
		name := w.Title()
		if titles[name] > 1 && w.IsNamed() {
			name = w.FullName()
		}
		switch {
		case w.IsDaemonSet():
			p.stopUntargeted(w, present)
			daemons = append(daemons, p.daemonInstances(name, w)...)
		case w.IsSuspendedCronJob():
			p.remarks.Add(w.Title(), "is a suspended CronJob, so it has no next run")
		default:
			others = append(others, p.replace(name, w, c.Dump, present)...)
		}
		if len(daemons)+len(others) > maxInstances {
			return nil, nil, errTooMany
		}
	}
	return p, append(daemons, others...), nil
}

// plan schedules the instances and reports the result. It also returns the instance behind each of its Unplaced.
func (p *planner) plan(instances []instance) (report.Plan, []instance) {
	placements, unplaced := p.schedule(instances)
	unplaced = slices.DeleteFunc(unplaced, func(in instance) bool { return in.optional })
	plan := report.Plan{
		Placements: placements,
		Unplaced:   []report.Unplaced{},
		Stops:      append([]report.Affected{}, p.stops...),
		Drift:      append([]report.Affected{}, p.drift...),
	}
	for i, reason := range p.reasons(unplaced) {
		in := unplaced[i]
		plan.Unplaced = append(plan.Unplaced, report.Unplaced{Job: in.name, Index: in.index, Reason: reason})
		if in.pod == nil {
			continue
		}
		p.notePreemption(in.pod)
		if in.pod.Node != "" {
			plan.Stops = append(plan.Stops, report.Affected{Job: in.name, Node: in.pod.Node, Reason: "node " + in.pod.Node + " is gone"})
		}
	}
	return plan, unplaced
}

// reasons says why each of the instances has no node. Neighbours that are alike share one question to the engine.
func (p *planner) reasons(unplaced []instance) []string {
	reasons := make([]string, len(unplaced))
	var daemon *kube.Pod
	var failureByNode map[string]string // for daemon's DaemonSet
	for i := range unplaced {
		in := &unplaced[i]
		hold := p.hold(in.pod)
		switch {
		case hold != nil:
			reasons[i] = hold.Reason
		case in.pod != nil && p.fleet.Has(in.pod.Pin):
			if daemon == nil || !daemon.Unpinned().IsLike(in.pod.Unpinned()) {
				daemon = in.pod
				failureByNode = p.daemonFailures(daemon)
			}
			reasons[i] = failureByNode[in.pod.Pin]
		case i > 0 && in.isLike(&unplaced[i-1]):
			reasons[i] = reasons[i-1]
		default:
			reasons[i] = p.engine.Reason(placement.Question{Request: p.requestFor(in), Count: in.gangSize()})
		}
	}
	return reasons
}

// requestFor readies the engine for a question about an instance.
func (p *planner) requestFor(in *instance) *placement.Request {
	if in.pod != nil {
		return p.newRequest(p.translate(in.pod))
	}
	p.prepareForJob(in.job)
	return p.newRequest(in.job)
}
