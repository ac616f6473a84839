package simulation

import (
	"context"
	"strings"
	"time"

	"github.com/berth/berth/internal/server/store/storetest"
)

// strike is one fault. Each ends by itself.
func (w *world) strike() {
	s, n, length := pick(w, w.servers), pick(w, w.nodes), w.upTo(12*time.Second)
	for _, other := range w.servers {
		if other.term() != nil && w.chance(0.7) {
			s = other
		}
	}
	switch w.random.IntN(9) {
	case 0:
		w.note("server crashes", s.name)
		s.crash(length)
	case 1:
		w.note("server is cut off from etcd", s.name)
		s.cutUntil = time.Now().Add(length)
	case 2:
		w.note("lease is lost unawares") // as by a pause
		w.etcd.ExpireLeases(time.Now().Add(time.Hour))
	case 3:
		w.note("agent crashes", n.name)
		n.crash(length / 4)
	case 4:
		w.note("node is cut off", n.name)
		n.cutOff(length)
	case 5:
		w.note("stream breaks", n.name)
		n.hangUp()
	case 6:
		w.note("node reboots", n.name)
		n.reboot(length)
	case 7:
		w.note("node is reinstalled", n.name)
		n.reboot(length)
		n.wipe()
	case 8:
		w.note("disk fills", n.name)
		n.fillDisk(length)
	}
}

// link carries one life's calls to etcd.
func (s *server) link(life context.Context) storetest.Link {
	return func(ctx context.Context, name string, apply func()) error {
		if life.Err() != nil {
			return life.Err() // the dead say nothing, not even that they resign
		}
		reply := make(chan error, 1)
		s.send(s.name+" "+name, func() {
			// Whether a call that was given up at once was made at all is a race.
			if ctx.Err() == nil {
				s.carry(name, apply, reply)
			}
		})
		select {
		case err := <-reply:
			return err
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (s *server) carry(name string, apply func(), reply chan<- error) {
	if time.Now().Before(s.cutUntil) {
		return
	}
	there, back, answer := s.latency(), s.latency(), error(nil)
	if s.stormy && s.chance(s.lossiness) {
		kind, _, _ := strings.Cut(name, " ")
		switch s.random.IntN(4) {
		case 0:
			s.note(kind+" is lost", s.name, name)
			return
		case 1:
			s.note(kind+" lands unanswered", s.name, name)
			s.after(there, apply)
			return
		case 2:
			s.note(kind+" is slow", s.name, name)
			there = s.upTo(8 * time.Second)
		case 3:
			s.note(kind+" fails and lands later", s.name, name)
			s.after(s.upTo(8*time.Second), apply)
			apply, answer = func() {}, storetest.ErrTimedOut
		}
	}
	s.after(there, func() {
		apply()
		s.after(back, func() { reply <- answer })
	})
}
