package kubeplan

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/berth/berth/fleet"
	"github.com/berth/berth/internal/input/refusal"
	"github.com/berth/berth/internal/kube"
	"github.com/berth/berth/internal/kube/translate"
	"github.com/berth/berth/internal/sched/placement"
	"github.com/berth/berth/job"
	"github.com/berth/berth/report"
)

// mostPlanned is a cluster's limit on live instances.
const mostPlanned = 1_000_000

// turn is what is placed at once: a pod, an instance of one of Berth's jobs, or a gang.
type turn struct {
	name         string
	index, count int
	pod          *kube.Pod
	native       *translate.Job
	// optional is set for a pod that was pending anyway, so that only its start is news.
	optional bool
}

func (t *turn) isLike(o *turn) bool {
	return t.native == o.native && (t.pod == nil || t.pod.IsLike(o.pod))
}

// Plan places the manifests' DaemonSets, whose pods can go nowhere else; then what the
// what-if displaces, the other workloads, and jobs. With none of those to place, it
// places the pending pods.
func (c Cluster) Plan(jobs []job.Job, whatIf fleet.WhatIf) (report.Plan, error) {
	workloads, remarks := c.admitted()
	s, queue, err := c.stageWorkloads(workloads, whatIf)
	if err != nil {
		return report.Plan{}, err
	}
	s.remarks.Merge(remarks)
	forPending := len(jobs)+len(workloads)+len(whatIf.Without) == 0
	if forPending {
		queue = append(queue, turnsOf(s.pending, len(whatIf.Changes) > 0)...)
		if len(queue)+len(whatIf.Changes) == 0 {
			s.remarks.Add("the dump", "has no pending pod to place; give new work after -f, or a what-if such as --without")
		}
	} else {
		s.notePending()
	}
	for i, j := range jobs {
		j.Name = cmp.Or(j.Name, fmt.Sprintf("job-%d", i+1))
		if queue, err = s.appendJob(queue, j); err != nil {
			return report.Plan{}, err
		}
	}
	plan, _ := s.placeAll(queue)
	if forPending && len(whatIf.Changes) > 0 && len(s.pending) > 0 {
		unchanged, err := c.Plan(nil, fleet.WhatIf{})
		if err != nil {
			return report.Plan{}, err
		}
		s.noteEffect(unchanged, plan)
	}
	plan.Warnings = append([]string{}, s.remarks.Lines()...)
	if slices.ContainsFunc(s.bound, func(b binding) bool { return b.pod.Pin == "" }) {
		plan.Warnings = append(plan.Warnings, scoringNote)
	}
	return plan, nil
}

// stageWorkloads takes away the pods that the workloads replace, and queues theirs and those that the what-if displaces.
func (c Cluster) stageWorkloads(workloads []*kube.Workload, whatIf fleet.WhatIf) (*scene, []turn, error) {
	replaced := map[*kube.Workload][]*kube.Pod{}
	s, err := c.stage(whatIf, func(p *kube.Pod) bool {
		at := slices.IndexFunc(workloads, func(w *kube.Workload) bool { return w.Replaces(p) })
		if at >= 0 && !p.IsTerminating() {
			replaced[workloads[at]] = append(replaced[workloads[at]], p)
		}
		return at >= 0
	})
	if err != nil {
		return nil, nil, err
	}
	var daemons []turn
	titles := map[string]int{}
	for _, w := range workloads {
		titles[w.Title()]++
	}
	queue := turnsOf(s.displaced, false)
	for _, w := range workloads {
		s.noteNamespace(w, c.Dump.Pods)
		if len(replaced[w]) > 0 && w.IsCronJob() {
			s.remarks.Add(w.Title(), "has a run in the cluster, and by its concurrencyPolicy the next starts once that is over")
			replaced[w] = nil
		}
		if len(replaced[w]) > 0 {
			s.remarks.Add(w.Title(), "is in the cluster already; this plan takes its pods there away first, as a finished rollout would")
		}
		name := w.Title()
		if titles[name] > 1 && w.IsNamed() {
			name = w.FullName()
		}
		switch {
		case w.IsDaemonSet():
			s.stopUntargeted(w, replaced[w])
			daemons = append(daemons, s.daemonTurns(name, w)...)
		case w.IsSuspendedCronJob():
			s.remarks.Add(w.Title(), "is a suspended CronJob, so it has no next run")
		default:
			queue = append(queue, s.replicaTurns(name, w, c.Dump, replaced[w])...)
		}
		if len(daemons)+len(queue) > mostPlanned {
			return nil, nil, errTooMany
		}
	}
	return s, append(daemons, queue...), nil
}

const scoringNote = "of the nodes that fit a pod, Kubernetes may choose another than Berth does"

var errTooMany = refusal.New(refusal.TooLarge, "a plan takes at most %d instances; plan fewer at once", mostPlanned)

func turnsOf(pods []*kube.Pod, optional bool) (queue []turn) {
	for _, p := range pods {
		queue = append(queue, turn{name: p.Title(), count: 1, pod: p, optional: optional})
	}
	slices.SortStableFunc(queue, func(a, b turn) int { return cmp.Compare(b.pod.Priority(), a.pod.Priority()) })
	return queue
}

// replicaTurns has a turn for each of w's pods, in place of those that were present.
func (s *scene) replicaTurns(name string, w *kube.Workload, dump *kube.Objects, present []*kube.Pod) (queue []turn) {
	replicas, kept := dump.Replicas(w, len(present))
	if kept {
		s.remarks.Add(w.Title(), "states no replicas, so it keeps the number that it has in the dump; --count gives another")
	}
	s.scaleDown(w, present, replicas)
	for index := range replicas {
		queue = append(queue, turn{name: name, index: index, count: 1, pod: w.Pod(index)})
	}
	return queue
}

// scaleDown stops the running pods that get no successor. It picks as a StatefulSet does, by the highest number.
func (s *scene) scaleDown(w *kube.Workload, present []*kube.Pod, replicas int) {
	running := slices.DeleteFunc(slices.Clone(present), func(p *kube.Pod) bool { return p.Node == "" })
	slices.SortFunc(running, func(a, b *kube.Pod) int {
		return cmp.Or(cmp.Compare(len(a.Title()), len(b.Title())), cmp.Compare(a.Title(), b.Title()))
	})
	for _, p := range running[min(replicas, len(running)):] {
		s.stops = append(s.stops, report.Affected{Job: p.Title(), Node: p.Node, Reason: fmt.Sprintf("%s is scaled from %d to %d", w.Title(), len(present), replicas)})
	}
}

func (s *scene) appendJob(queue []turn, j job.Job) ([]turn, error) {
	warnings, err := s.engine.Review(&j)
	if err != nil {
		return nil, refusal.New(refusal.Invalid, "job %q: %w", j.Name, err)
	}
	for _, text := range warnings {
		s.remarks.Add(j.Name+":", text)
	}
	native, count := s.fleet.Native(j), max(j.Count, 1)
	if len(queue)+count > mostPlanned {
		return nil, errTooMany
	}
	if j.IsGang() {
		return append(queue, turn{name: j.Name, count: count, native: native}), nil
	}
	for index := range count {
		queue = append(queue, turn{name: j.Name, index: index, count: 1, native: native})
	}
	return queue, nil
}

// placeAll goes round the queue until nothing more fits, as a pod may need a later one. It returns the turns that are left too.
func (s *scene) placeAll(queue []turn) (report.Plan, []turn) {
	plan := report.Plan{Placements: []report.Placement{}, Unplaced: []report.Unplaced{}, Stops: append([]report.Affected{}, s.stops...), Drift: append([]report.Affected{}, s.drift...)}
	for before := -1; before < len(plan.Placements); {
		before = len(plan.Placements)
		queue = s.round(queue, &plan)
	}
	queue = slices.DeleteFunc(queue, func(t turn) bool { return t.optional })
	for i, reason := range s.reasons(queue) {
		t := queue[i]
		if t.pod != nil {
			s.notePreemption(t.pod)
		}
		if t.pod != nil && t.pod.Node != "" {
			plan.Stops = append(plan.Stops, report.Affected{Job: t.name, Node: t.pod.Node, Reason: "node " + t.pod.Node + " is gone"})
		}
		for member := range t.count {
			plan.Unplaced = append(plan.Unplaced, report.Unplaced{Job: t.name, Index: t.index + member, Reason: reason})
		}
	}
	return plan, queue
}

// reasons says why each of the turns has no node.
func (s *scene) reasons(left []turn) []string {
	reasons := make([]string, len(left))
	var daemon *kube.Pod
	var failures map[string]string
	for i := range left {
		t := &left[i]
		switch hold := s.hold(t.pod); {
		case hold != nil:
			reasons[i] = hold.Reason
		case t.pod != nil && s.fleet.Has(t.pod.Pin):
			if daemon == nil || !daemon.Unpinned().IsLike(t.pod.Unpinned()) {
				daemon, failures = t.pod, s.daemonFailures(t.pod)
			}
			reasons[i] = failures[t.pod.Pin]
		case i > 0 && t.isLike(&left[i-1]):
			reasons[i] = reasons[i-1]
		default:
			_, tenant := s.admitTurn(t)
			reasons[i] = s.engine.Reason(placement.Question{Request: tenant, Count: t.count})
		}
	}
	return reasons
}

func (s *scene) admitTurn(t *turn) (*translate.Job, *placement.Request) {
	if t.pod == nil {
		return t.native, s.admitJob(t.native)
	}
	return s.admitPod(t.pod)
}

// round tries each turn once, and returns those that found no node.
func (s *scene) round(queue []turn, plan *report.Plan) (left []turn) {
	var (
		j      *translate.Job
		tenant *placement.Request
		placed bool
	)
	for i := range queue {
		t := &queue[i]
		if s.hold(t.pod) != nil {
			left = append(left, *t)
			continue
		}
		if j == nil || !t.isLike(&queue[i-1]) || placed && j.Once {
			j, tenant = s.admitTurn(t)
			placed = true
		}
		if placed = placed && s.place(t, tenant, plan); !placed {
			left = append(left, *t)
		}
	}
	return left
}

func (s *scene) place(t *turn, tenant *placement.Request, plan *report.Plan) bool {
	members := make([]*placement.Allocation, t.count)
	for i := range members {
		members[i] = &placement.Allocation{}
	}
	if !s.engine.PlaceGang(members, tenant, placement.Options{}) {
		return false
	}
	for i, r := range members {
		// A dump does not say which devices are in use, so none is named.
		p := report.Placement{Job: t.name, Index: t.index + i, Node: r.Node(), Devices: map[string][]string{}}
		if t.pod != nil {
			p.From, s.bound = t.pod.Node, append(s.bound, binding{t.pod, p.Node})
			s.engine.Remove(r)
			s.seat(t.pod, p.Node)
			s.endNomination(t.pod)
		}
		plan.Placements = append(plan.Placements, p)
	}
	return true
}
