// Package kubeplan answers plan and explain about a Kubernetes cluster's dump.
//
// What a pod's rules mean can depend on the pods that run, so each is translated
// just before the engine places it. That is why a dump is not turned into a
// snapshot for the cluster package.
package kubeplan

import (
	"math"
	"slices"

	"github.com/berth/berth/fleet"
	"github.com/berth/berth/internal/kube"
	"github.com/berth/berth/internal/kube/translate"
	"github.com/berth/berth/internal/sched/placement"
	"github.com/berth/berth/report"
)

// Cluster is a dump, and the manifests whose workloads are to be placed on it.
// Questions change neither.
type Cluster struct {
	Dump      *kube.Objects
	Manifests []*kube.Objects
}

// Workloads are those of all the manifests, in order.
func (c Cluster) Workloads() (all []*kube.Workload) {
	for _, file := range c.Manifests {
		all = append(all, file.Workloads...)
	}
	return all
}

// admitted are the workloads as the API server would leave them: of two with one name
// the later, and each with what it adds to pods. The remarks name those given twice.
func (c Cluster) admitted() (all []*kube.Workload, remarks kube.Remarks) {
	positions := map[string]int{}
	for _, w := range c.Workloads() {
		w = w.Admitted(c.files()...)
		if at, given := positions[w.FullName()]; given && w.IsNamed() {
			remarks.Add(w.Title(), "is given twice, and the later takes the place of the earlier, as with kubectl apply")
			all[at] = w
			continue
		}
		positions[w.FullName()] = len(all)
		all = append(all, w)
	}
	return all, remarks
}

func (c Cluster) files() []*kube.Objects { return append([]*kube.Objects{c.Dump}, c.Manifests...) }

// scene is the cluster for the length of one question.
type scene struct {
	engine *placement.Engine
	fleet  *translate.Fleet
	// nodes are those that the what-if leaves.
	nodes []*kube.Node
	// seen is the job whose tolerations the engine's nodes are set for.
	seen *translate.Job
	// lowest is the lowest priority of a running pod.
	lowest int32
	// bound are the pods that have been given a node, in order.
	bound []binding

	// displaced need a node because of the what-if: they have lost theirs, or a
	// DaemonSet makes them for one with new labels. pending had none before it.
	displaced, pending []*kube.Pod
	nominees           []nominee
	drift, stops       []report.Affected
	remarks            kube.Remarks
}

type binding struct {
	pod  *kube.Pod
	node string
}

// stage makes a what-if true, and leaves out the pods that skip picks.
func (c Cluster) stage(whatIf fleet.WhatIf, skip func(*kube.Pod) bool) (*scene, error) {
	nodes, err := suppose(c.Dump.Nodes, whatIf)
	if err != nil {
		return nil, err
	}
	s := &scene{engine: placement.New(), nodes: nodes, lowest: math.MaxInt32}
	s.fleet = translate.NewFleet(nodes, c.files()...)
	for n := range s.fleet.Nodes() {
		s.engine.SetNode(n)
	}
	s.noteGaps(c.Dump.Pods)
	before, after := byName(c.Dump.Nodes), byName(nodes)
	s.fleet.Gone = slices.DeleteFunc(slices.Clone(c.Dump.Nodes), func(n *kube.Node) bool { return after[n.Name] != nil })
	for _, p := range c.Dump.Pods {
		switch was, is := before[p.Node], after[p.Node]; {
		case skip(p) || before[p.Pin] != nil && after[p.Pin] == nil:
		case was == nil:
			s.addPending(p)
		case is == nil:
			if p.Outlives() {
				s.displaced = append(s.displaced, p)
			}
		case is != was && p.IsDaemon() && c.isDeselected(p, was, is):
			s.stops = append(s.stops, report.Affected{Job: p.Title(), Node: p.Node, Reason: "its DaemonSet no longer selects this node"})
		default:
			if s.seat(p, p.Node); is != was && p.Selects(was) && !p.Selects(is) {
				s.drift = append(s.drift, report.Affected{Job: p.Title(), Node: p.Node, Reason: "its nodeSelector or node affinity no longer holds; it runs on"})
			}
		}
	}
	for _, is := range nodes {
		if was := before[is.Name]; is != was {
			s.displaced = append(s.displaced, slices.DeleteFunc(c.newDaemons(was, is), skip)...)
		}
	}
	if len(whatIf.Changes) > 0 && len(c.Dump.DaemonSets) == 0 && slices.ContainsFunc(c.Dump.Pods, (*kube.Pod).IsDaemon) {
		s.remarks.Add("the dump", "lacks the DaemonSets, which may start or stop pods where labels change; to plan those, add daemonsets to the kubectl command")
	}
	return s, nil
}

func (s *scene) addPending(p *kube.Pod) {
	s.pending = append(s.pending, p)
	if s.fleet.Has(p.Nominated) {
		s.nominees = append(s.nominees, nominee{p, &placement.Allocation{}})
		s.remarks.Add(p.Title(), "is nominated for a node, which keeps room for it; other pods' affinities and spreads do not count it there")
	}
}

func byName(nodes []*kube.Node) map[string]*kube.Node {
	index := make(map[string]*kube.Node, len(nodes))
	for _, n := range nodes {
		index[n.Name] = n
	}
	return index
}

// seat puts a pod on a node, whatever the rules say.
func (s *scene) seat(p *kube.Pod, node string) {
	running, guards := s.fleet.Running(p, node)
	t := s.engine.NewRequest(running)
	t.Reword(&guards.Phrases)
	s.engine.Restore(&placement.Allocation{}, t, node, nil)
	s.lowest = min(s.lowest, p.Priority())
	s.note(p.Family(), guards.Caveats)
}

// admit readies the engine for j, until the next call.
func (s *scene) admit(j *translate.Job) *placement.Request {
	for n := range s.fleet.Changes(s.seen, j) {
		s.engine.SetNode(n)
	}
	s.seen = j
	t := s.engine.NewRequest(&j.Job)
	t.Reword(&j.Phrases)
	return t
}

func (s *scene) admitJob(j *translate.Job) *placement.Request {
	s.keepRoomFrom(nil)
	return s.admit(j)
}

func (s *scene) admitPod(p *kube.Pod) (*translate.Job, *placement.Request) {
	s.keepRoomFrom(p)
	j := s.fleet.Waiting(p, s.engine.NodesOf)
	s.note(p.Family(), j.Caveats)
	return j, s.admit(j)
}
