package kube

import (
	"context"
	"fmt"

	"github.com/go-logr/logr"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apiserver/pkg/util/feature"
	"k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/events"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler"
	"k8s.io/kubernetes/pkg/scheduler/apis/config"
	"k8s.io/kubernetes/pkg/scheduler/apis/config/scheme"
	"k8s.io/kubernetes/pkg/scheduler/framework"

	"github.com/berth/berth/bench/workload"
)

// mostBinding is how many binds may be under way. Each has a goroutine.
const mostBinding = 1024

var discard = logr.Discard()

// Scheduler is the real kube-scheduler, with its queue, and with a client that does nothing.
// It is told of each change by the calls that its informers' handlers would make, so it pays for no watch.
type Scheduler struct {
	ctx    context.Context
	stream *workload.Stream
	sched  *scheduler.Scheduler
	client *fake.Clientset
	// pods is the informer's store, where the scheduler looks for a pod that it could not place.
	pods  cache.Store
	nodes map[string]*v1.Node

	// binding has the node chosen for each pod whose bind has yet to come through bound.
	binding map[string]string
	bound   chan *v1.Binding
}

// NewScheduler returns a tuned scheduler that has the initial requests, placed as start says. It lasts until ctx ends.
func NewScheduler(ctx context.Context, stream *workload.Stream, start workload.Log) (*Scheduler, error) {
	s := &Scheduler{
		ctx: klog.NewContext(ctx, discard), stream: stream, nodes: map[string]*v1.Node{},
		binding: map[string]string{}, bound: make(chan *v1.Binding, mostBinding),
	}
	if err := s.build(); err != nil {
		return nil, err
	}
	for _, n := range stream.Workload.Nodes {
		if err := s.change(&workload.Change{Kind: workload.Join, Node: n}); err != nil {
			return nil, err
		}
	}
	for _, pod := range initialPods(stream, start) {
		if err := s.add(pod); err != nil {
			return nil, err
		}
	}
	return s, nil
}

func (s *Scheduler) build() error {
	s.client = fake.NewSimpleClientset(&v1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: namespace}})
	s.client.PrependReactor("create", "pods", func(action clienttesting.Action) (bool, runtime.Object, error) {
		binding, ok := action.(clienttesting.CreateAction).GetObject().(*v1.Binding)
		if ok {
			s.bound <- binding
		}
		return ok, binding, nil
	})
	s.client.PrependReactor("patch", "pods", func(clienttesting.Action) (bool, runtime.Object, error) { return true, nil, nil })
	if err := feature.DefaultMutableFeatureGate.SetFromMap(map[string]bool{fastPath: true}); err != nil {
		return err
	}
	decoded, _, err := scheme.Codecs.UniversalDecoder().Decode([]byte(configuration(s.stream.Workload)), nil, nil)
	if err != nil {
		return err
	}
	informers := scheduler.NewInformerFactory(s.client, 0, nil)
	noEvents := func(string) events.EventRecorderLogger { return &events.FakeRecorder{} }
	s.sched, err = scheduler.New(s.ctx, s.client, informers, nil, noEvents, scheduler.WithProfiles(decoded.(*config.KubeSchedulerConfiguration).Profiles...))
	if err != nil {
		return err
	}
	choose := s.sched.SchedulePod
	s.sched.SchedulePod = func(ctx context.Context, f framework.Framework, state fwk.CycleState, info *framework.QueuedPodInfo) (scheduler.ScheduleResult, error) {
		result, err := choose(ctx, f, state, info)
		// Binds may overtake each other, so it is the choices that are logged.
		if err == nil {
			s.binding[info.Pod.Name] = result.SuggestedHost
			s.stream.Placed(workload.RequestNumber(info.Pod.Name), workload.At(result.SuggestedHost))
		}
		return result, err
	}
	informers.Start(s.ctx.Done())
	informers.WaitForCacheSync(s.ctx.Done())
	s.pods = informers.Core().V1().Pods().Informer().GetStore()
	s.sched.SchedulingQueue.Run(discard)
	return s.sched.WaitForHandlersSync(s.ctx)
}

// Work takes one step, and has the scheduler try the first pod in its queue. Unless there is a backlog, that is the new one.
func (s *Scheduler) Work() error {
	step, err := s.stream.Next()
	if err != nil {
		return err
	}
	if step.Change != nil {
		s.stream.Changed(step.Change)
		if err := s.change(step.Change); err != nil {
			return err
		}
	}
	if err := s.remove(step.End); err != nil {
		return err
	}
	if err := s.add(podOf(s.stream.Workload, step.Arrive)); err != nil {
		return err
	}
	s.sched.ScheduleOne(s.ctx)
	if s.stream.Workload.Room == workload.Tight && s.stream.IsWaiting(step.Arrive) {
		if err := s.remove(step.Arrive); err != nil {
			return err
		}
	}
	for len(s.bound) > 0 || len(s.binding) > mostBinding/2 {
		if err := s.confirmBind(); err != nil {
			return err
		}
	}
	s.client.ClearActions()
	return nil
}

// Finish waits for the binds.
func (s *Scheduler) Finish() error {
	for len(s.binding) > 0 {
		if err := s.confirmBind(); err != nil {
			return err
		}
	}
	return nil
}

func (s *Scheduler) pod(name string) *v1.Pod {
	pod, _, _ := s.pods.GetByKey(namespace + "/" + name) // it is only asked for those that it was given
	return pod.(*v1.Pod)
}

func (s *Scheduler) add(pod *v1.Pod) error {
	pod.UID = types.UID(pod.Name)
	if err := s.pods.Add(pod); err != nil {
		return err
	}
	if pod.Spec.NodeName == "" {
		s.sched.SchedulingQueue.Add(s.ctx, pod)
		return nil
	}
	if err := s.sched.Cache.AddPod(discard, pod); err != nil {
		return err
	}
	s.wake(framework.EventAssignedPodAdd, nil, pod)
	return nil
}

func (s *Scheduler) confirmBind() error {
	binding := <-s.bound
	if binding.Target.Name != s.binding[binding.Name] {
		return fmt.Errorf("%s was bound to %s, and not to %s", binding.Name, binding.Target.Name, s.binding[binding.Name])
	}
	delete(s.binding, binding.Name)
	pod := *s.pod(binding.Name)
	pod.Spec.NodeName = binding.Target.Name
	return s.add(&pod)
}

func (s *Scheduler) remove(request int) error {
	if s.stream.HasEnded(request) { // it was withdrawn
		return nil
	}
	name := workload.RequestName(request)
	for s.binding[name] != "" {
		if err := s.confirmBind(); err != nil {
			return err
		}
	}
	pod := s.pod(name)
	s.stream.Ended(request)
	if err := s.pods.Delete(pod); err != nil {
		return err
	}
	if pod.Spec.NodeName == "" {
		s.sched.SchedulingQueue.Delete(discard, pod)
		return nil
	}
	if err := s.sched.Cache.RemovePod(discard, pod); err != nil {
		return err
	}
	s.wake(framework.EventAssignedPodDelete, pod, nil)
	return nil
}

// change leaves the pods of a node that has gone to be removed in their turn. They count for nothing meanwhile.
func (s *Scheduler) change(change *workload.Change) error {
	name := change.Node.Name
	old := s.nodes[name]
	if change.Kind == workload.Leave {
		delete(s.nodes, name)
		s.wake(fwk.ClusterEvent{Resource: fwk.Node, ActionType: fwk.Delete}, old, nil)
		return s.sched.Cache.RemoveNode(discard, old)
	}
	node := nodeOf(change.Node)
	s.nodes[name] = node
	if change.Kind == workload.Join {
		s.sched.Cache.AddNode(discard, node)
		s.wake(fwk.ClusterEvent{Resource: fwk.Node, ActionType: fwk.Add}, nil, node)
		return nil
	}
	s.sched.Cache.UpdateNode(discard, old, node)
	for _, event := range framework.NodeSchedulingPropertiesChange(node, old) {
		s.wake(event, old, node)
	}
	return nil
}

func (s *Scheduler) wake(event fwk.ClusterEvent, before, after any) {
	s.sched.SchedulingQueue.MoveAllToActiveOrBackoffQueue(discard, event, before, after, nil)
}
