package leader

import (
	"slices"
	"sync"
)

// maxRemembered bounds the feed's history, counted in commits plus the names in them.
const maxRemembered = 1 << 16

// Change names what commits touched, up to a revision.
type Change struct {
	Revision uint64
	Nodes    []string // whose record, attributes or assignments changed
	Jobs     []string // by name
}

// Revision numbers the last commit that this server made or loaded. It never goes back, even across leaders.
// Read it before a Do that lists things, and ChangesSince will miss nothing that came after the list.
func (l *Leader) Revision() uint64 {
	l.feed.mu.Lock()
	defer l.feed.mu.Unlock()
	return l.feed.revision
}

// ChangesSince joins the commits after a revision, with each name once and in order.
// If they are no longer known, ok is false and only Revision is set: list everything again.
func (l *Leader) ChangesSince(revision uint64) (all Change, ok bool) {
	f := &l.feed
	f.mu.Lock()
	all.Revision = f.revision
	if revision > f.revision || f.revision-revision > uint64(len(f.history)) {
		f.mu.Unlock()
		return all, false
	}
	changes := slices.Clone(f.history[len(f.history)-int(f.revision-revision):])
	f.mu.Unlock()
	for _, c := range changes {
		all.Nodes, all.Jobs = append(all.Nodes, c.Nodes...), append(all.Jobs, c.Jobs...)
	}
	slices.Sort(all.Nodes)
	slices.Sort(all.Jobs)
	all.Nodes, all.Jobs = slices.Compact(all.Nodes), slices.Compact(all.Jobs)
	return all, true
}

// Topic picks the commits that wake a Subscription: those that touch Node, or Job. Set
// at most one. The zero Topic picks every commit.
type Topic struct{ Node, Job string }

// Subscription wakes its holder, who then reads what it needs. Wake-ups that are
// not taken merge into one, so a slow holder costs the writer nothing.
type Subscription struct {
	// C gets a value after a commit on the topic, and whenever the server starts or stops leading.
	C     <-chan struct{}
	wake  chan struct{}
	topic Topic
	feed  *feed
}

// Subscribe starts a Subscription. Subscribe first and read second, and no change is missed.
func (l *Leader) Subscribe(topic Topic) *Subscription {
	f := &l.feed
	wake := make(chan struct{}, 1)
	s := &Subscription{wake, wake, topic, f}
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.subscribers == nil {
		f.subscribers = map[Topic]map[*Subscription]struct{}{}
	}
	if f.subscribers[topic] == nil {
		f.subscribers[topic] = map[*Subscription]struct{}{}
	}
	f.subscribers[topic][s] = struct{}{}
	return s
}

// Close ends the Subscription.
func (s *Subscription) Close() {
	f := s.feed
	f.mu.Lock()
	defer f.mu.Unlock()
	if delete(f.subscribers[s.topic], s); len(f.subscribers[s.topic]) == 0 {
		delete(f.subscribers, s.topic)
	}
}

type feed struct {
	mu          sync.Mutex
	revision    uint64
	history     []Change // one for each of the latest revisions, without gaps
	weight      int
	subscribers map[Topic]map[*Subscription]struct{}
}

func (c Change) weight() int { return 1 + len(c.Nodes) + len(c.Jobs) }

// restart begins a term. If anything was committed since this server last led, its history has a gap.
func (f *feed) restart(revision uint64) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if revision != f.revision {
		f.revision, f.history, f.weight = revision, nil, 0
	}
}

func (f *feed) publish(c Change) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.revision, f.history, f.weight = c.Revision, append(f.history, c), f.weight+c.weight()
	for f.weight > maxRemembered && len(f.history) > 1 {
		f.weight -= f.history[0].weight()
		f.history[0] = Change{}
		f.history = f.history[1:]
	}
	f.wake(Topic{})
	for _, node := range c.Nodes {
		f.wake(Topic{Node: node})
	}
	for _, job := range c.Jobs {
		f.wake(Topic{Job: job})
	}
}

func (f *feed) wakeAll() {
	f.mu.Lock()
	defer f.mu.Unlock()
	for topic := range f.subscribers {
		f.wake(topic)
	}
}

func (f *feed) wake(topic Topic) {
	for s := range f.subscribers[topic] {
		select {
		case s.wake <- struct{}{}:
		default:
		}
	}
}
