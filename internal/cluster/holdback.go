package cluster

import (
	"fmt"

	"github.com/berth/berth/internal/input/refusal"
	"github.com/berth/berth/internal/sched/heap"
	"github.com/berth/berth/report"
)

// A job's holdback has the instances that its parents or its throttle keep out of the queue.
//
// The scheduler knows nothing of them, so they reserve no room, do not age, and cannot time
// out. Every instance of such a job comes here last before it waits for a node. The worker
// releases them, lowest index first, and places nothing until it has released all that it
// may. So a gang enters the queue whole, and the next of a sweep can have the room of the last.

var byIndex = &heap.Order[*instance]{
	Less:  func(a, b *instance) bool { return a.Index < b.Index || a.Index == b.Index && a.ID < b.ID },
	Place: func(in *instance) *int32 { return &in.inHoldback },
}

// countForHoldback follows a live instance into the indexes (1), or out of them (-1).
func (j *jobState) countForHoldback(in *instance, sign int32) {
	switch {
	case in.waitsFor(ForRelease) && sign > 0:
		j.lists().heldBack.Add(in)
	case in.waitsFor(ForRelease):
		j.heldBack.Remove(in)
	case in.waitsFor(ForNode):
		j.queued += sign
	case in.Node != "":
		j.placed += sign
	}
}

// mayRelease reports whether an instance that is held back may now wait for a node.
func (j *jobState) mayRelease() bool {
	if j.heldBack.Len() == 0 || j.AwaitsParents || j.isPaused() {
		return false
	}
	return j.MaxRunning == 0 || int(j.queued+j.placed) < j.MaxRunning
}

// noteRelease follows any change to a job or one of its instances.
func (l *ledger) noteRelease(j *jobState) {
	last := len(l.releases) - 1
	if j.mayRelease() && (last < 0 || l.releases[last] != j) {
		l.releases = append(l.releases, j)
	}
}

// releaseNext releases an instance or is done with a job, and reports whether there was either to do.
func (w *worker) releaseNext() bool {
	if len(w.releases) == 0 {
		return false
	}
	j := w.releases[len(w.releases)-1]
	if j.mayRelease() {
		in := j.heldBack.First()
		w.edit(in, func() { in.Wait, in.Queued = ForNode, w.now })
	}
	if !j.mayRelease() {
		w.releases = w.releases[:len(w.releases)-1]
	}
	return true
}

// SetMaxRunning changes a live job's throttle, and with 0 lifts it. It stops nothing that has a node.
func (c *Cluster) SetMaxRunning(by Caller, ref string, most int) error {
	j, err := c.ownJob(&by, ref)
	if err != nil {
		return err
	}
	if !j.isLive() {
		return refusal.New(refusal.Conflict, "job %q has ended; submit it again with the limit that you want", j.Name)
	}
	throttled := j.current().spec.Whole()
	throttled.MaxRunning = most
	if err := checkSupposed(throttled); err != nil {
		return refusal.New(refusal.Invalid, "job %q: %w", j.Name, err)
	}
	c.record(report.Event{Actor: by.Name, Action: "job.throttle", Job: j.Name, Detail: fmt.Sprintf("from %s to %s", limitText(j.MaxRunning), limitText(most))})
	c.editJob(j, func() { j.MaxRunning = most })
	c.adjust(j, c.NewSlice())
	c.proceed()
	return nil
}

func limitText(most int) string {
	if most == 0 {
		return "no limit"
	}
	return fmt.Sprint(most)
}

func throttledReason(most int) string {
	return "it runs at most " + count(most, "instance") + " at once"
}

// queuesTooMany reports whether the job has instances in the queue that a lowered throttle forbids.
func (j *jobState) queuesTooMany() bool {
	return j.MaxRunning > 0 && j.queued > 0 && int(j.queued+j.placed) > j.MaxRunning
}

// throttle is how far [lifecycle.throttleSome] has got: the last id that it has seen, and how many it has left in the queue.
type throttle struct {
	seen uint64
	kept int
}

// throttleSome holds back the youngest of those in the queue, and reports whether it has finished.
func (l *lifecycle) throttleSome(a *adjustment, slice Slice) bool {
	j, t := a.job, &a.throttle
	if !j.queuesTooMany() {
		return true
	}
	return l.visitSome(j, &t.seen, slice, func(in *instance) {
		switch {
		case !in.waitsFor(ForNode):
		case t.kept+int(j.placed) < j.MaxRunning:
			t.kept++
		default:
			l.edit(in, func() { in.Wait = ForRelease })
		}
	})
}
