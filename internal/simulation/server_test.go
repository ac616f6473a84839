package simulation

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing/synctest"
	"time"

	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/internal/server/leader"
	"github.com/berth/berth/internal/server/store"
)

// server is a real store and leader, which crash and start again.
type server struct {
	*world
	name     string
	cutUntil time.Time

	life   context.Context
	die    context.CancelFunc
	leader *leader.Leader // nil until this life has reached etcd
	hub    hub
}

func (w *world) startServer(name string) *server {
	s := &server{world: w, name: name}
	s.start()
	return s
}

func (s *server) start() {
	life, die := context.WithCancel(context.Background())
	s.life, s.die = life, die
	config := store.Config{Endpoints: []string{"a model"}, Client: s.etcd.Client(s.link(life))}
	go func() {
		err := s.live(life, config)
		s.send(s.name+" exits", func() {
			switch {
			case life.Err() != nil:
			case errors.Is(err, store.ErrUnusable):
				s.violate(nothingLost, "%s: %v", s.name, err)
			default:
				s.crash(time.Second)
			}
		})
	}()
}

func (s *server) live(life context.Context, config store.Config) error {
	state, err := store.Open(life, config)
	if err != nil {
		return err
	}
	defer state.Close()
	settings := cluster.Config{ReserveAfter: 5 * time.Second}
	if s.sliced {
		settings.SliceEffort = 1
	}
	l, err := leader.New(life, state, leader.Config{Address: s.name, Cluster: settings})
	if err != nil {
		return err
	}
	s.send(s.name+" is up", func() { s.leader = l })
	return l.Run(life)
}

func (s *server) crash(down time.Duration) {
	if s.life.Err() == nil {
		s.die()
		s.leader = nil
		s.after(down, s.start)
	}
}

// term is nil unless s thinks that it leads.
func (s *server) term() context.Context {
	if s.leader == nil || !s.leader.Status().Leading {
		return nil
	}
	term, _ := s.leader.Term(s.life)
	return term
}

// dial picks a server, and follows its word on who leads. It returns nil if that leads nowhere.
func (w *world) dial() *server {
	s := pick(w, w.servers)
	if s.leader != nil {
		address := s.leader.Status().Leader
		if i := slices.IndexFunc(w.servers, func(s *server) bool { return s.name == address }); i >= 0 {
			s = w.servers[i]
		}
	}
	if s.term() == nil {
		return nil
	}
	return s
}

// call makes a call to s's leader, and returns once that has taken it, so that calls keep their order.
func (s *server) call(call func(context.Context, *leader.Leader) error, then func(error)) {
	s.counts["calls"]++
	name, life, l := fmt.Sprintf("answer %08d", s.counts["calls"]), s.life, s.leader
	go func() {
		err := call(life, l)
		s.send(name, func() {
			if life.Err() != nil {
				err = leader.ErrUnavailable
			}
			then(err)
		})
	}()
	synctest.Wait()
}

func (s *server) do(fn func(*cluster.Cluster) error, then func(error)) {
	s.call(func(ctx context.Context, l *leader.Leader) error { return l.Do(ctx, fn) }, then)
}
