package kube

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"
	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	watchtools "k8s.io/client-go/tools/watch"

	"github.com/berth/berth/bench/measure"
	"github.com/berth/berth/bench/process"
	"github.com/berth/berth/bench/workload"
)

// Cluster is a [measure.API] of real servers. They are frozen but for [Cluster.Drive], as
// a scheduler with a backlog never rests, and would take the cores from Berth.
type Cluster struct {
	plane
	stream       *workload.Stream
	stopWatching context.CancelFunc
	// tries gets a value for each pod that the scheduler binds or finds no node for. It is closed when the watch ends.
	tries chan struct{}
}

// Start runs the programs in the directory bin with their state in dir, and gives them the initial requests, placed as start says.
func Start(ctx context.Context, bin, dir, gogc string, stream *workload.Stream, start workload.Log) (*Cluster, error) {
	c := &Cluster{
		plane:  plane{bin: bin, dir: dir, gogc: gogc, configuration: configuration(stream.Workload)},
		stream: stream, tries: make(chan struct{}, measure.Clients),
	}
	ctx, c.stopWatching = context.WithCancel(ctx)
	if err := c.setUp(ctx, start); err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

func (c *Cluster) setUp(ctx context.Context, start workload.Log) error {
	if err := c.startAPI(ctx); err != nil {
		return err
	}
	group, creating := errgroup.WithContext(ctx)
	group.SetLimit(measure.Clients)
	for _, n := range c.stream.Workload.Nodes {
		group.Go(func() error { return c.Change(creating, &workload.Change{Kind: workload.Join, Node: n}) })
	}
	for _, pod := range initialPods(c.stream, start) {
		group.Go(func() error { return c.create(creating, pod) })
	}
	if err := group.Wait(); err != nil {
		return err
	}
	if err := c.watchPods(ctx); err != nil {
		return err
	}
	c.stream.SetLoose(true)
	if err := c.startScheduler(ctx); err != nil {
		return err
	}
	return c.signal(syscall.SIGSTOP)
}

// Close ends the servers.
func (c *Cluster) Close() {
	c.stopWatching()
	c.stop()
}

// Drive is [measure.Drive], with the servers awake.
func (c *Cluster) Drive(ctx context.Context, clients int, span time.Duration, mostSteps int) (measure.Sample, error) {
	if err := c.signal(syscall.SIGCONT); err != nil {
		return measure.Sample{}, err
	}
	sample, err := measure.Drive(ctx, c, c.stream, clients, span, mostSteps)
	return sample, errors.Join(err, c.signal(syscall.SIGSTOP))
}

func (c *Cluster) signal(signal os.Signal) (err error) {
	for _, p := range c.processes {
		err = errors.Join(err, p.Signal(signal))
	}
	return err
}

// Check replays all that has happened.
func (c *Cluster) Check() error {
	checker := NewChecker(c.stream.Workload)
	checker.Lag = measure.Lag
	return c.stream.Drain(checker.Replay)
}

func (c *Cluster) watchPods(ctx context.Context) error {
	pods := c.client.CoreV1().Pods(namespace)
	now, err := pods.List(ctx, metav1.ListOptions{Limit: 1})
	if err != nil {
		return err
	}
	watcher, err := watchtools.NewRetryWatcherWithContext(ctx, now.ResourceVersion, &cache.ListWatch{
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			if c.stream.Workload.Room == workload.Ample {
				options.FieldSelector = "spec.nodeName!="
			}
			return pods.Watch(ctx, options)
		},
	})
	if err != nil {
		return err
	}
	go func() {
		defer close(c.tries)
		for event := range watcher.ResultChan() {
			pod, ok := event.Object.(*v1.Pod)
			if ok && event.Type != watch.Deleted && pod.DeletionTimestamp == nil {
				c.note(ctx, pod)
			}
		}
	}()
	return nil
}

func (c *Cluster) note(ctx context.Context, pod *v1.Pod) {
	// With no kubelet, the only condition is the scheduler's, PodScheduled.
	if len(pod.Status.Conditions) == 0 {
		return
	}
	request := workload.RequestNumber(pod.Name)
	switch {
	case pod.Spec.NodeName != "":
		c.stream.Placed(request, workload.At(pod.Spec.NodeName))
	case c.stream.Workload.Room == workload.Tight:
		c.stream.Ended(request)
		// It is withdrawn; see [initialPods]. The servers may be frozen before they answer, so nothing waits for that.
		go func() {
			if err := c.Stop(ctx, request); err != nil && ctx.Err() == nil {
				log.Printf("withdrawing %s: %v", pod.Name, err)
			}
		}()
	}
	select {
	case c.tries <- struct{}{}:
	default:
	}
}

func (c *Cluster) create(ctx context.Context, pod *v1.Pod) error {
	_, err := c.client.CoreV1().Pods(namespace).Create(ctx, pod, metav1.CreateOptions{})
	return err
}

// Submit creates a pod, and waits for the scheduler's next try. So it always has pods to work on, and is never swamped.
func (c *Cluster) Submit(ctx context.Context, request int) error {
	if err := c.create(ctx, podOf(c.stream.Workload, request)); err != nil {
		return err
	}
	select {
	case _, ok := <-c.tries:
		if !ok {
			return errors.New("the watch of pods has ended")
		}
		return nil
	case <-ctx.Done():
		return fmt.Errorf("waiting for kube-scheduler: %w", ctx.Err())
	}
}

// Stop deletes a pod, with no grace period.
func (c *Cluster) Stop(ctx context.Context, request int) error {
	err := c.client.CoreV1().Pods(namespace).Delete(ctx, workload.RequestName(request), *metav1.NewDeleteOptions(0))
	if apierrors.IsNotFound(err) && c.stream.Workload.Room == workload.Tight { // it was withdrawn
		return nil
	}
	return err
}

// Change makes one call.
func (c *Cluster) Change(ctx context.Context, change *workload.Change) (err error) {
	nodes := c.client.CoreV1().Nodes()
	switch change.Kind {
	case workload.Join:
		_, err = nodes.Create(ctx, nodeOf(change.Node), metav1.CreateOptions{})
	case workload.Leave:
		err = nodes.Delete(ctx, change.Node.Name, metav1.DeleteOptions{})
	case workload.Relabel:
		_, err = nodes.Update(ctx, nodeOf(change.Node), metav1.UpdateOptions{})
	}
	return err
}

// Usage is that of all three servers.
func (c *Cluster) Usage() (process.Usage, error) { return process.Measure(c.processes...) }
