package sched

import (
	"cmp"
	"slices"

	"github.com/berth/berth/internal/sched/compact"
	"github.com/berth/berth/internal/sched/heap"
	"github.com/berth/berth/internal/sched/placement"
)

// Terms are those on which a group waits.
type Terms[T any] struct {
	Turn
	// Account is its owner's. The groups that have none share one.
	Account   *Account[T]
	Submitter placement.Submitter
	// Caps bounds what the account may hold once a member has been placed, in the units
	// of [job.Resources.Get]. The map is never changed.
	Caps map[string]int64
}

// Group is instances that ask for the same thing. The caller owns its memory, so that
// scheduling allocates none, and must not copy it. T is what the caller calls an instance.
type Group[T any] struct {
	Request placement.Request

	turn    Turn
	account *Account[T]
	caps    map[string]int64
	waiting heap.Heap[*Member[T]]
	one     [1]*Member[T] // most groups never have more
	// patient counts the waiting members whose tickets say so.
	patient int32
	isGang  bool
	// isPart is set if its job names a group, and parts once that is linked; see [Scheduler.Link].
	isPart bool
	parts  *[]*Group[T]

	class *class[T]
	// Its places in its class and among its account's awake groups.
	inClass, inAwake int32
	reservation      *reservation[T]
	// estimate is nil until one is needed.
	estimate *estimate
}

// Member is one instance of a group. The caller owns its memory too.
type Member[T any] struct {
	Value      T
	Allocation placement.Allocation

	ticket ticket
}

// ticket is a [Ticket] in half the memory, and the member's place in its group.
type ticket struct {
	since          int64
	index, inGroup int32
	// wishes is nil unless it has any.
	wishes *wishes
}

type wishes struct {
	avoid        []string
	avoidDevices *placement.NodeDevices
	patient      bool
}

// Ticket is what the queue knows of a waiting member.
type Ticket struct {
	// Index, and then the ID of their allocations, order a group's members.
	Index int
	// Since is when it began to wait, on the scheduler's clock.
	Since int64
	// Avoid lists nodes to use only if no other will do.
	Avoid []string
	// AvoidDevices is nil, or as in [placement.Options].
	AvoidDevices *placement.NodeDevices
	// Patient lets it wait though its job says not to.
	Patient bool
}

func (t Ticket) packed() ticket {
	packed := ticket{since: t.Since, index: int32(t.Index)}
	if len(t.Avoid) > 0 || t.AvoidDevices != nil || t.Patient {
		packed.wishes = &wishes{t.Avoid, t.AvoidDevices, t.Patient}
	}
	return packed
}

// IsWaiting reports whether m is in the queue.
func (m *Member[T]) IsWaiting() bool { return m.ticket.inGroup != 0 }

func compareMembers[T any](a, b *Member[T]) int {
	if a.ticket.index != b.ticket.index {
		return cmp.Compare(a.ticket.index, b.ticket.index)
	}
	return cmp.Compare(a.Allocation.ID, b.Allocation.ID)
}

// groupOf returns the group that a request belongs to, or nil.
func groupOf[T any](request *placement.Request) *Group[T] {
	g, _ := request.Tag.(*Group[T])
	return g
}

func (g *Group[T]) spec() *compact.Job { return g.Request.Job() }

// Version is that of its [Turn].
func (g *Group[T]) Version() int { return int(g.turn.Version) }

// Account is its owner's.
func (g *Group[T]) Account() *Account[T] { return g.account }

// Waiting counts the members in the queue.
func (g *Group[T]) Waiting() int { return g.waiting.Len() }

// together counts the members that its next turn would place.
func (g *Group[T]) together() int {
	switch {
	case !g.isGang:
		return 1
	case g.Waiting() == 0:
		return max(g.spec().Count, 1)
	}
	return g.Waiting()
}

// First returns the waiting member that is tried next, or nil.
func (g *Group[T]) First() *Member[T] { return g.waiting.First() }

// since is when that member began to wait, or Never.
func (g *Group[T]) since() int64 {
	if g.Waiting() == 0 {
		return placement.Never
	}
	return g.First().ticket.since
}

// Members lists the waiting members in order.
func (g *Group[T]) Members() []*Member[T] {
	members := slices.Clone(g.waiting.Items())
	slices.SortFunc(members, compareMembers)
	return members
}

// IsAwake reports whether g has yet to be tried since something changed for it.
func (g *Group[T]) IsAwake() bool { return g.inAwake != 0 }

// WaitsForOthers reports whether g was last found to need running work to end.
func (g *Group[T]) WaitsForOthers() bool { return g.class != nil && g.class.lane != nil }

// Class is equal for groups that wait behind the same obstacle. It is nil for one that has not failed.
func (g *Group[T]) Class() any {
	if g.class == nil {
		return nil
	}
	return g.class
}
