package sched

import (
	"cmp"
	"slices"

	"github.com/berth/berth/internal/sched/heap"
	"github.com/berth/berth/internal/sched/placement"
	"github.com/berth/berth/job"
)

// Turn is a group's place in the queue: by priority, then by age.
type Turn struct {
	Priority int
	// Job grows with each job. A job may have several groups, which Version tells apart.
	Job     uint64
	Version int
}

func (t Turn) compare(o Turn) int {
	return cmp.Or(cmp.Compare(o.Priority, t.Priority), cmp.Compare(t.Job, o.Job), t.Version-o.Version)
}

// Group is instances that ask for the same thing. The caller owns its memory, so that
// scheduling allocates none, and must not copy it. T is what the caller calls an instance.
type Group[T any] struct {
	Request placement.Request

	spec    *job.Job
	turn    Turn
	waiting heap.Heap[*Member[T]]
	one     [1]*Member[T] // most groups never have more

	class *class[T]
	// Its places in its class and among the awake groups.
	inClass, inAwake int32
	// wokenFor has the nodes whose room woke it, if nothing else did. If others have
	// taken that room by its turn, it goes back to sleep without being tried.
	wokenFor []string
}

// Member is one instance of a group. The caller owns its memory too.
type Member[T any] struct {
	Value      T
	Allocation placement.Allocation

	ticket  Ticket
	inGroup int32
}

// Ticket is what the queue knows of a waiting member.
type Ticket struct {
	// Index, and then ID, order a group's members.
	Index int
	ID    uint64
	// Since is when it began to wait, in nanoseconds on the clock that [Scheduler.Review] is given.
	Since int64
	// Avoid lists nodes to use only if no other will do.
	Avoid []string
}

// IsWaiting reports whether m is in the queue.
func (m *Member[T]) IsWaiting() bool { return m.inGroup != 0 }

func compareMembers[T any](a, b *Member[T]) int {
	return cmp.Or(a.ticket.Index-b.ticket.Index, cmp.Compare(a.ticket.ID, b.ticket.ID))
}

func compareGroups[T any](a, b *Group[T]) int { return a.turn.compare(b.turn) }

// Waiting counts the members in the queue.
func (g *Group[T]) Waiting() int { return g.waiting.Len() }

// First returns the waiting member that is tried next, or nil.
func (g *Group[T]) First() *Member[T] { return g.waiting.First() }

// Members lists the waiting members in order.
func (g *Group[T]) Members() []*Member[T] {
	return slices.SortedFunc(slices.Values(g.waiting.Items()), compareMembers)
}

// IsAwake reports whether g has yet to be tried since something changed for it.
func (g *Group[T]) IsAwake() bool { return g.inAwake != 0 }

// Class is equal for groups that wait behind the same obstacle. It is nil for one that has not failed.
func (g *Group[T]) Class() any {
	if g.class == nil {
		return nil
	}
	return g.class
}
