package sched

import (
	"reflect"
	"slices"

	"github.com/berth/berth/fleet"
	"github.com/berth/berth/internal/sched/placement"
)

// news is what has happened to the nodes since the classes were last woken. It
// is gathered, so that a command which changes many nodes wakes each class once.
type news struct {
	// freed are the nodes on which room was freed.
	freed []string
	// changed are those that may now suit work which they did not.
	changed []string
	// anyChange is set by every change to a node, a removal included.
	anyChange bool
	// domainsChanged is set if instances have moved between domains, with a node whose attribute changed.
	domainsChanged bool
}

func (n *news) clear() { *n = news{freed: n.freed[:0], changed: n.changed[:0]} }

func (n *news) isEmpty() bool { return !n.anyChange && len(n.freed) == 0 }

// appendNode leaves out an immediate repeat, as when a node's instances all end.
func appendNode(nodes []string, id string) []string {
	if len(nodes) > 0 && nodes[len(nodes)-1] == id {
		return nodes
	}
	return append(nodes, id)
}

// SetNode adds a node or replaces its description; what runs there stays.
func (s *Scheduler[T]) SetNode(spec fleet.Node) {
	if len(s.queue.classes) > 0 {
		s.noteNodeChange(spec)
	}
	s.engine.SetNode(spec)
	s.noteProspects()
	s.checkReservationOn(spec.ID)
}

func (s *Scheduler[T]) noteNodeChange(after fleet.Node) {
	before, occupied := s.engine.Node(after.ID)
	isRead := s.changesAttributeInUse(before.Attributes, after.Attributes)
	before.Attributes = after.Attributes
	if before.Down && !after.Down {
		s.noteGangsOn(after.ID)
	}
	s.news.anyChange = true
	s.news.domainsChanged = s.news.domainsChanged || isRead && occupied
	if isRead || !reflect.DeepEqual(before, after) {
		s.news.changed = appendNode(s.news.changed, after.ID)
	}
}

func (s *Scheduler[T]) changesAttributeInUse(before, after []fleet.Attribute) bool {
	inUse := func(attributes []fleet.Attribute) []fleet.Attribute {
		return slices.DeleteFunc(slices.Clone(attributes), func(a fleet.Attribute) bool { return s.queue.attributes[a.Name] == 0 })
	}
	return !slices.Equal(inUse(before), inUse(after))
}

// RemoveNode forgets a node, which must hold no allocation.
func (s *Scheduler[T]) RemoveNode(id string) {
	holder := s.engine.ReservedFor(id)
	if holder != nil {
		s.CancelReservation(groupOf[T](holder))
	}
	s.noteProspects()
	s.engine.RemoveNode(id)
	s.news.anyChange = true
}

// Added tells the scheduler of an allocation that the caller has made through the engine, for an instance that started at since.
func (s *Scheduler[T]) Added(a *placement.Allocation, since int64) {
	a.Since = since
	g := groupOf[T](a.Request())
	if g != nil {
		s.charge(g, 1)
	}
	s.queue.wakeWatchers(a.Request())
}

// Release frees an allocation's room, if it holds any.
func (s *Scheduler[T]) Release(a *placement.Allocation) {
	if !a.Placed() {
		return
	}
	s.noteRoom(a.Node())
	s.engine.Remove(a)
	s.queue.wakeWatchers(a.Request())
	g := groupOf[T](a.Request())
	if g == nil || g.Request.IsLasting() {
		s.noteProspects()
	}
	s.askForReview()
	if g != nil {
		s.charge(g, -1)
		s.meter.Spend(turnEffort * len(g.account.capped))
		s.queue.wakeCapped(g.account)
	}
}

func (s *Scheduler[T]) noteRoom(node string) {
	if len(s.queue.pools) > 0 {
		s.news.freed = appendNode(s.news.freed, node)
	}
}

// WakeAll has every sleeping group tried again. It is for a caller whose requests
// depend on more than the engine knows.
func (s *Scheduler[T]) WakeAll() {
	for _, c := range s.queue.classes {
		for _, g := range c.groups.Items() {
			s.queue.wake(g)
		}
	}
}
