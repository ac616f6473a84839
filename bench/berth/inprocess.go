package berth

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/berth/berth/bench/measure"
	"github.com/berth/berth/bench/workload"
	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/internal/sched"
	"github.com/berth/berth/job"
)

// batch is the number of steps between two flushes. The leader gathers about half of its
// clients' calls while the other half's are being committed, and a step is two calls.
const batch = measure.Clients / 4

var admin = cluster.Caller{Name: "admin", Admin: true}

// Cluster drives the server's state machine as the leader does. Each request is a job of its own, which is
// checked, queued, placed and recorded, is later stopped, and is at last forgotten from the history.
type Cluster struct {
	cluster *cluster.Cluster
	stream  *workload.Stream
	owners  []cluster.Caller
	// firstJob is the id of request 0. Jobs are numbered in the order that they come.
	firstJob uint64
	// ahead is how far the cluster's clock is from the real one.
	ahead time.Duration
}

// NewCluster returns a cluster that has so many ended jobs in its history, and has been given the initial requests.
func NewCluster(stream *workload.Stream, history int) (*Cluster, error) {
	w := stream.Workload
	c := &Cluster{cluster: cluster.New(cluster.Config{}), stream: stream, firstJob: uint64(history) + 1}
	for i := range w.Owners {
		c.owners = append(c.owners, cluster.Caller{Name: ownerName(i)})
	}
	c.advance()
	if err := c.cluster.AddNodes(admin, nil, nodesOf(w.Nodes...)); err != nil {
		return nil, err
	}
	for i := range history {
		past := pastJob(i)
		if _, err := c.cluster.Submit(admin, []job.Job{past}, false); err != nil {
			return nil, err
		}
		if err := c.cluster.Stop(admin, past.Name, nil); err != nil {
			return nil, err
		}
		if i%batch == 0 {
			c.advance()
		}
	}
	for i := range w.Initial {
		if err := c.submit(i); err != nil {
			return nil, err
		}
		if i%batch == 0 {
			c.advance()
		}
	}
	// Whatever waits has now waited for long enough to reserve room.
	c.ahead = 2 * sched.DefaultPatience
	c.advance()
	return c, nil
}

// Work does a batch of steps.
func (c *Cluster) Work() error {
	for range batch {
		step, err := c.stream.Next()
		if err != nil {
			return err
		}
		if err := c.change(step.Change); err != nil {
			return err
		}
		if err := c.stop(step.End); err != nil {
			return err
		}
		if err := c.submit(step.Arrive); err != nil {
			return err
		}
	}
	c.advance()
	return nil
}

// Finish has nothing to do, as Work leaves nothing for later.
func (c *Cluster) Finish() error { return nil }

func (c *Cluster) submit(request int) error {
	w := c.stream.Workload
	_, err := c.cluster.Submit(c.owners[w.Owner(request)], []job.Job{jobOf(w, request)}, false)
	c.afterCommand()
	return err
}

func (c *Cluster) stop(request int) error {
	if c.stream.HasEnded(request) { // it was lost with its node
		return nil
	}
	err := c.cluster.Stop(c.owners[c.stream.Workload.Owner(request)], workload.RequestName(request), nil)
	c.afterCommand()
	return err
}

func (c *Cluster) change(change *workload.Change) (err error) {
	if change == nil {
		return nil
	}
	c.flush()
	c.stream.Changed(change)
	switch change.Kind {
	case workload.Join:
		err = c.cluster.AddNodes(admin, nil, nodesOf(change.Node))
	case workload.Leave:
		err = c.cluster.RemoveNodes(admin, []string{change.Node.Name}, true)
	case workload.Relabel:
		_, err = c.cluster.ChangeAttributes(admin, relabelling(change.Node))
	}
	if err != nil {
		return fmt.Errorf("changing %s: %w", change.Node.Name, err)
	}
	c.afterCommand()
	return nil
}

// afterCommand lets nothing pile up. A flush lists instances in the order of their first change,
// so behind a backlog only a flush for each command gives the order of their placements.
func (c *Cluster) afterCommand() {
	switch {
	case c.cluster.Busy():
		c.advance()
	case c.stream.Workload.Room == workload.Full:
		c.flush()
	}
}

// advance moves the clock, and does all the work that is left.
func (c *Cluster) advance() {
	for {
		c.cluster.Advance(time.Now().Add(c.ahead))
		c.flush()
		if !c.cluster.Busy() {
			return
		}
	}
}

func (c *Cluster) flush() {
	instances := c.cluster.Flush().Instances
	if c.stream.Workload.Room == workload.Tight {
		// One may have come first, and then taken the room of one that ended. No rule there depends on the order.
		slices.SortStableFunc(instances, func(a, b *cluster.InstanceRecord) int { return cmp.Compare(b.Phase, a.Phase) })
	}
	for _, in := range instances {
		request := int(in.Job) - int(c.firstJob)
		switch {
		case request < 0:
		case in.Phase == cluster.Ended:
			c.stream.Ended(request)
		case in.Phase == cluster.Running:
			where := workload.At(in.Node)
			for _, device := range in.Devices {
				where = where.WithGPU(device.Name)
			}
			c.stream.Placed(request, where)
		}
	}
}

// Steady sets a workload up in this process, with a full history.
func Steady(w *workload.Workload) (*measure.Steady, error) {
	stream := workload.NewStream(w)
	c, err := NewCluster(stream, History)
	return &measure.Steady{Scheduler: c, Stream: stream, Checker: workload.NewChecker(w)}, err
}
