package plan

import (
	"math"
	"slices"

	"github.com/berth/berth/fleet"
	"github.com/berth/berth/internal/kube"
	"github.com/berth/berth/internal/kube/translate"
	"github.com/berth/berth/internal/sched"
	"github.com/berth/berth/internal/sched/placement"
	"github.com/berth/berth/report"
)

// planner is the state of the cluster during one question. It is thrown away
// afterwards, so a question changes it freely.
//
// In Berth a node is cordoned or down for everyone, but a pod can tolerate either.
// So the engine holds the nodes as one job sees them, and a pod is judged only after
// [planner.translate] or [planner.prepareForJob] has made that job its own.
type planner struct {
	scheduler *sched.Scheduler[*instance]
	engine    *placement.Engine // the scheduler's
	fleet     *translate.Fleet
	// nodes are those that the what-if leaves.
	nodes []*kube.Node
	// tolerating is the job whose tolerations the engine's nodes are set for.
	tolerating *translate.Job
	// lowestPriority is that of any running pod.
	lowestPriority int32
	// bindings are the pods that the plan has given a node, in order.
	bindings []binding

	// displaced pods need a node because of the what-if: they have lost theirs, or
	// a DaemonSet makes them for one with new labels.
	displaced []*kube.Pod
	// pending pods had no node before the what-if.
	pending      []*kube.Pod
	nominees     []nominee
	drift, stops []report.Affected
	remarks      kube.Remarks
}

type binding struct {
	pod  *kube.Pod
	node string
}

// newPlanner loads the dump with a what-if applied, and leaves out the pods that skip picks.
func (c Cluster) newPlanner(whatIf fleet.WhatIf, skip func(*kube.Pod) bool) (*planner, error) {
	nodes, err := applyWhatIf(c.Dump.Nodes, whatIf)
	if err != nil {
		return nil, err
	}
	scheduler := sched.New[*instance]()
	scheduler.Engine().GiveNoShares() // in Kubernetes, a pod holds only what it requests
	p := &planner{
		scheduler:      scheduler,
		engine:         scheduler.Engine(),
		fleet:          translate.NewFleet(nodes, c.files()...),
		nodes:          nodes,
		lowestPriority: math.MaxInt32,
	}
	for n := range p.fleet.Nodes() {
		scheduler.SetNode(n)
	}
	p.noteMissingPods(c.Dump.Pods)

	before, after := byName(c.Dump.Nodes), byName(nodes)
	for _, n := range c.Dump.Nodes {
		if after[n.Name] == nil {
			p.fleet.Gone = append(p.fleet.Gone, n)
		}
	}
	for _, pod := range c.Dump.Pods {
		pinnedNodeIsGone := before[pod.Pin] != nil && after[pod.Pin] == nil
		if !skip(pod) && !pinnedNodeIsGone {
			p.load(pod, before[pod.Node], after[pod.Node], c.Dump.DaemonSets)
		}
	}
	for _, n := range nodes {
		if n != before[n.Name] {
			created := newDaemonPods(c.Dump.DaemonSets, before[n.Name], n)
			p.displaced = append(p.displaced, slices.DeleteFunc(created, skip)...)
		}
	}
	if len(whatIf.Changes) > 0 && len(c.Dump.DaemonSets) == 0 && slices.ContainsFunc(c.Dump.Pods, (*kube.Pod).IsDaemon) {
		p.remarks.Add("the dump", "lacks the DaemonSets, which may start or stop pods where labels change; to plan those, add daemonsets to the kubectl command")
	}
	return p, nil
}

// load takes in one of the dump's pods, given its node before and after the what-if. Either may be nil.
func (p *planner) load(pod *kube.Pod, before, after *kube.Node, daemonSets []*kube.Workload) {
	relabelled := before != after
	switch {
	case before == nil:
		p.addPending(pod)
	case after == nil:
		if pod.Outlives() {
			p.displaced = append(p.displaced, pod)
		}
	case relabelled && pod.IsDaemon() && isDeselected(daemonSets, pod, before, after):
		p.stop(pod, "its DaemonSet no longer selects this node")
	default:
		p.bind(pod, pod.Node)
		if relabelled && pod.Selects(before) && !pod.Selects(after) {
			const reason = "its nodeSelector or node affinity no longer holds; it runs on"
			p.drift = append(p.drift, report.Affected{Job: pod.Title(), Node: pod.Node, Reason: reason})
		}
	}
}

func (p *planner) addPending(pod *kube.Pod) {
	p.pending = append(p.pending, pod)
	if p.isNominated(pod) {
		p.nominees = append(p.nominees, nominee{pod, &placement.Allocation{}})
		p.remarks.Add(pod.Title(), "is nominated for a node, which keeps room for it; other pods' affinities and spreads do not count it there")
	}
}

func (p *planner) stop(pod *kube.Pod, reason string) {
	p.stops = append(p.stops, report.Affected{Job: pod.Title(), Node: pod.Node, Reason: reason})
}

func byName(nodes []*kube.Node) map[string]*kube.Node {
	index := make(map[string]*kube.Node, len(nodes))
	for _, n := range nodes {
		index[n.Name] = n
	}
	return index
}

// bind puts a pod on a node in its running form, whatever the rules say.
func (p *planner) bind(pod *kube.Pod, node string) {
	running, antiAffinity := p.fleet.Running(pod, node)
	request := p.engine.NewRequest(running)
	request.Reword(&antiAffinity.Phrases)
	allocation := &placement.Allocation{}
	p.engine.Restore(allocation, request, node, nil)
	p.scheduler.Added(allocation, 0)
	p.lowestPriority = min(p.lowestPriority, pod.Priority())
	p.noteCaveats(pod, antiAffinity.Caveats)
}

// translate returns a waiting pod as a job, and readies the engine to judge it.
func (p *planner) translate(pod *kube.Pod) *translate.Job {
	p.reserveForNominees(pod)
	j := p.fleet.Waiting(pod, p.engine.NodesOf)
	p.noteCaveats(pod, j.Caveats)
	p.applyTolerations(j)
	return j
}

// prepareForJob readies the engine to judge one of Berth's own jobs.
func (p *planner) prepareForJob(j *translate.Job) {
	p.reserveForNominees(nil)
	p.applyTolerations(j)
}

// applyTolerations sets the nodes as j sees them. It goes past the scheduler, as
// nothing has changed for the groups that sleep: each gets its own view at its turn.
func (p *planner) applyTolerations(j *translate.Job) {
	for n := range p.fleet.Changes(p.tolerating, j) {
		p.engine.SetNode(n)
	}
	p.tolerating = j
}

// newRequest is for a question about j, whose answer uses the words of j's author.
func (p *planner) newRequest(j *translate.Job) *placement.Request {
	request := p.engine.NewRequest(&j.Job)
	request.Reword(&j.Phrases)
	return request
}
