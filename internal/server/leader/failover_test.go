package leader

import (
	"context"
	"errors"
	"slices"
	"testing"

	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/internal/server/store"
	"github.com/berth/berth/internal/server/store/storetest"
)

func TestAFollowerPointsToTheLeaderAndThenTakesItsPlace(t *testing.T) {
	config := store.Config{Endpoints: storetest.Start(t, 1, nil).Endpoints()}
	a, stopA := start(t, config, "a")
	b, _ := start(t, config, "b")
	terms := make(chan context.Context, 1)
	go b.EachTerm(t.Context(), func(term context.Context) { terms <- term })

	if err := b.Do(t.Context(), addNode("no")); !errors.Is(err, ErrNotLeader) || b.Status().Leader != "a" || b.Status().Leading {
		t.Fatalf("got %v with %+v", err, b.Status())
	}
	request := Request{Caller: "alice", ID: "1"}
	_, err := a.Once(t.Context(), request, func(c *cluster.Cluster) ([]byte, error) { return []byte("from a"), addNode("n1")(c) })
	must(t, err)
	must(t, b.Deposit(t.Context(), "note", []byte("from b")))
	note, err := a.Record(t.Context(), "note")
	if string(note.Value) != "from b" {
		t.Fatalf("got %q, %v", note.Value, err)
	}

	stopA()
	<-terms
	answer, err := b.Once(t.Context(), request, func(c *cluster.Cluster) ([]byte, error) { return nil, addNode("twice")(c) })
	if got := nodes(t, b); string(answer) != "from a" || !slices.Equal(got, []string{"n1"}) || b.ClusterID() != a.ClusterID() {
		t.Errorf("answer %q, %v; nodes %v", answer, err, got)
	}
	if !errors.Is(context.Cause(note.Life), ErrUnavailable) {
		t.Errorf("the old leader's record lives on: %v", context.Cause(note.Life))
	}
}

func TestAChangeThatCannotBeCommittedIsNeitherAnsweredNorSeen(t *testing.T) {
	etcd := storetest.Start(t, 1, nil)
	l, _ := start(t, store.Config{Endpoints: etcd.Endpoints()}, "a")
	must(t, l.Do(t.Context(), addNode("kept")))
	for name, fn := range map[string]func(*cluster.Cluster) error{"change": addNode("lost"), "read": func(*cluster.Cluster) error { return nil }} {
		term, err := l.Term(t.Context())
		must(t, err)
		err = l.Do(t.Context(), func(c *cluster.Cluster) error {
			return errors.Join(fn(c), etcd.ExpireLeases()) // as if the process had been paused here
		})
		if !errors.Is(err, ErrUnavailable) || term.Err() == nil {
			t.Fatalf("%s: got %v, and the term has %v", name, err, term.Err())
		}
		if got := nodes(t, l); !slices.Equal(got, []string{"kept"}) {
			t.Errorf("%s: after reloading there is %v", name, got)
		}
	}
}
