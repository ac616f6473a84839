package leader

import (
	"slices"
	"testing"

	"github.com/berth/berth/job"
)

func woken(s *Subscription) bool {
	select {
	case <-s.C:
		return true
	default:
		return false
	}
}

func TestACommitWakesOnlyThoseItTouchesBeforeItIsAnswered(t *testing.T) {
	l := startAlone(t)
	nodes(t, l) // by now the term's first wake-up has passed
	all, n1, n2, db := l.Subscribe(Topic{}), l.Subscribe(Topic{Node: "n1"}), l.Subscribe(Topic{Node: "n2"}), l.Subscribe(Topic{Job: "db"})
	check := func(want ...bool) {
		t.Helper()
		if got := []bool{woken(all), woken(n1), woken(n2), woken(db)}; !slices.Equal(got, want) {
			t.Errorf("woken %v, want %v", got, want)
		}
	}
	ignored := l.Subscribe(Topic{})
	from := l.Revision()
	must(t, l.Do(t.Context(), addNode("n1")))
	check(true, true, false, false)
	must(t, l.Do(t.Context(), submit(job.Job{Name: "db"})))
	check(true, true, false, true)
	nodes(t, l)
	check(false, false, false, false)

	if c, ok := l.ChangesSince(from); !ok || c.Revision != from+2 || !slices.Equal(c.Nodes, []string{"n1"}) || !slices.Equal(c.Jobs, []string{"db"}) {
		t.Errorf("got %+v, %t", c, ok)
	}
	for _, s := range []*Subscription{all, n1, n2, db, ignored} {
		s.Close()
	}
	if len(l.feed.subscribers) != 0 {
		t.Error("closed subscriptions are kept")
	}
}

func TestAReaderTooFarBehindIsToldToListAgain(t *testing.T) {
	l := &Leader{}
	l.feed.restart(10)
	l.feed.publish(Change{Revision: 11, Nodes: make([]string, maxRemembered)})
	l.feed.publish(Change{Revision: 12, Jobs: []string{"a"}})
	for revision, want := range map[uint64]bool{0: false, 10: false, 11: true, 12: true, 13: false} {
		if c, ok := l.ChangesSince(revision); ok != want || c.Revision != 12 {
			t.Errorf("since %d: %+v, %t", revision, c, ok)
		}
	}
	l.feed.restart(13) // another server led in between
	if _, ok := l.ChangesSince(12); ok {
		t.Error("a gap went unnoticed")
	}
}
