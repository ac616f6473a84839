package sched

import (
	"github.com/berth/berth/internal/sched/compact"
	"github.com/berth/berth/internal/sched/heap"
	"github.com/berth/berth/internal/sched/placement"
	"github.com/berth/berth/internal/sched/undo"
	"github.com/berth/berth/job"
)

// What a group asks for may depend on more than the engine knows, as a Kubernetes
// pod's rules depend on the pods that run. The caller then takes each turn in steps:
// Peek, Restate and Place. If Place fails it calls Suspend, because the obstacle to
// today's request says nothing of when the next one is worth trying.

// InitUnstated readies a group that must be given a job by [Scheduler.Restate] before it is tried.
func (s *Scheduler[T]) InitUnstated(g *Group[T], turn Turn) {
	g.turn, g.account = turn, s.anyone
	g.waiting = heap.New(s.memberOrder, g.one[:])
}

// Restate replaces the job that g asks for, and wakes g. None of its members may hold an allocation.
func (s *Scheduler[T]) Restate(g *Group[T], spec *job.Job) {
	s.queue.leaveClass(g) // a class is indexed by its request
	undo.Set(s.journal, &g.isGang, spec.IsGang())
	undo.Set(s.journal, &g.Request, placement.Request{})
	s.engine.Init(&g.Request, compact.Alone(spec), placement.Submitter{})
	g.Request.Tag = g
	if g.Waiting() > 0 {
		s.queue.wake(g)
	}
}

// Suspend puts a waiting group to sleep until [Scheduler.WakeAll] or a change to a
// node. Instances that come and go do not wake it.
func (s *Scheduler[T]) Suspend(g *Group[T]) { s.queue.park(g, placement.Obstacle{}, false) }
