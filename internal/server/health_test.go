package server

import (
	"context"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/internal/server/leader"
	"github.com/berth/berth/internal/server/store"
)

// lines passes on what is logged, and drops what nobody waits for.
type lines chan string

func (l lines) Write(line []byte) (int, error) {
	select {
	case l <- string(line):
	default:
	}
	return len(line), nil
}

// startLeader runs one until the test ends.
func startLeader(t *testing.T, config leader.Config) *leader.Leader {
	state, err := store.Open(t.Context(), store.Config{Dir: t.TempDir()})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(state.Close)
	l, err := leader.New(t.Context(), state, config)
	if err != nil {
		t.Fatal(err)
	}
	var running sync.WaitGroup
	running.Go(func() { _ = l.Run(t.Context()) })
	t.Cleanup(running.Wait)
	return l
}

func TestAStuckWriterShowsInHealthzAndTheLog(t *testing.T) {
	log := make(lines, 100)
	l := startLeader(t, leader.Config{StuckAfter: 50 * time.Millisecond, Log: slog.New(slog.NewTextHandler(log, nil))})
	var running sync.WaitGroup
	defer running.Wait()
	ctx := t.Context()
	s := &Server{service: &service{leader: l}}
	s.MarkServing()
	healthz := func() *httptest.ResponseRecorder {
		reply := httptest.NewRecorder()
		probe(s.healthy)(reply, nil)
		return reply
	}

	stuck, release := context.WithCancel(ctx)
	defer release()
	running.Go(func() { _ = l.Do(ctx, func(*cluster.Cluster) error { <-stuck.Done(); return nil }) })
	// The report has the stack of the step, and so this test's name.
	for line := range log {
		if strings.Contains(line, "the writer is stuck") && strings.Contains(line, t.Name()+".func") && healthz().Code != http.StatusOK {
			break
		}
	}
	if reply := healthz(); reply.Code != http.StatusServiceUnavailable || !strings.Contains(reply.Body.String(), "stuck") {
		t.Errorf("/healthz gives %d %s", reply.Code, reply.Body)
	}

	release()
	for healthz().Code != http.StatusOK {
		time.Sleep(time.Millisecond)
	}
}
