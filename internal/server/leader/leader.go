// Package leader is the one writer. It holds the cluster in memory, runs
// requests on it one at a time, and answers each once it is committed.
//
// While one commit is on its way to the disk, the next gathers requests, so a
// busy leader makes few large commits and an idle one adds no delay.
package leader

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"strings"
	"sync/atomic"
	"time"

	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/internal/server/store"
)

var (
	// ErrNotLeader means that another server leads, at Status().Leader. Nothing was changed.
	ErrNotLeader = errors.New("another server leads")
	// ErrUnavailable means try again. A change may have been made, so send the same request id.
	ErrUnavailable = errors.New("the server is unavailable")
	// ErrFull means that the store has no room. Nothing was changed.
	ErrFull = store.ErrFull
)

// longestWait is how long a request waits for an election, a load, or a place in the queue.
const longestWait = 10 * time.Second

// Config sets up a Leader.
type Config struct {
	Cluster cluster.Config
	Address string       // where other servers can reach this one
	Log     *slog.Logger // nil discards
	// StuckAfter is far longer than any step of the writer should take. Zero means 10 seconds.
	StuckAfter time.Duration
	// Loaded, if set, is called each time that the state has been loaded. It must not block.
	Loaded func()
	// Admins, if set, finds the admins' names in the stored records; see [cluster.Records].
	Admins func(records map[string][]byte) map[string]bool
}

// Leader is a server's part in leading. It leads or follows, as elections go.
type Leader struct {
	store     *store.Store
	config    Config
	log       *slog.Logger
	clusterID string
	role      atomic.Pointer[role] // written by Run alone
	feed      feed
	commits   atomic.Uint64
	written   atomic.Uint64
	copies    atomic.Uint64

	// Brief questions take turns so that a change never finds more than one of them
	// ahead of it, and long ones so that there is at most one copy in memory.
	briefTurn, longTurn *fairTurn
}

// role is what the server is now. With no term, leader or err, it is about to become something.
type role struct {
	term   *term
	leader string
	err    error
	over   chan struct{} // closed when another role replaces this one
}

// New prepares a Leader. Requests wait for Run.
func New(ctx context.Context, s *store.Store, config Config) (*Leader, error) {
	id, err := s.Constant(ctx, "cluster", func() ([]byte, error) { return []byte(strings.ToLower(rand.Text())), nil })
	if err != nil {
		return nil, err
	}
	config.StuckAfter = cmp.Or(config.StuckAfter, 10*time.Second)
	l := &Leader{store: s, config: config, log: cmp.Or(config.Log, slog.New(slog.DiscardHandler)), clusterID: string(id)}
	l.briefTurn, l.longTurn = newFairTurn(0), newFairTurn(mostLongQuestions)
	l.role.Store(&role{over: make(chan struct{})})
	return l, nil
}

// Run campaigns and leads until ctx ends, and then finishes its commit and
// resigns. It returns an error only if the store can never be used.
func (l *Leader) Run(ctx context.Context) (err error) {
	defer func() {
		l.become(role{err: fmt.Errorf("%w: %w", ErrUnavailable, cmp.Or(err, errStopping))})
	}()
	for delay := time.Duration(0); ; {
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(delay):
		}
		began := time.Now()
		w, err := l.store.Campaign(ctx, l.config.Address, func(address string) {
			// Under its own address the key is an earlier life's, and forwarding would go round in a circle.
			if address == l.config.Address {
				address = ""
			}
			if was := l.role.Load(); address != was.leader || address != "" && was.err != nil {
				l.become(role{leader: address})
			}
		})
		if err == nil {
			err = l.lead(ctx, w)
		}
		if ctx.Err() != nil {
			return nil
		}
		if errors.Is(err, store.ErrUnusable) {
			return err
		}
		if errors.Is(err, ErrFull) {
			l.become(role{err: err})
		} else {
			l.become(role{})
		}
		if time.Since(began) > time.Minute {
			delay = 0
		}
		delay = min(2*delay+50*time.Millisecond, 2*time.Second)
		l.log.Warn("not leading; will campaign again", "error", err)
	}
}

var errStopping = errors.New("it is shutting down")

func (l *Leader) become(r role) {
	r.over = make(chan struct{})
	close(l.role.Swap(&r).over)
	l.feed.wakeAll()
}

// await returns the first role that ok accepts, or that is an error.
func (l *Leader) await(ctx context.Context, ok func(*role) bool) (*role, error) {
	for {
		r := l.role.Load()
		if r.err != nil || ok(r) {
			return r, r.err
		}
		select {
		case <-r.over:
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}

func (r *role) leading() bool   { return r.term != nil && r.term.ctx.Err() == nil }
func (r *role) hasLeader() bool { return r.leading() || r.leader != "" }

var errNoLeader = fmt.Errorf("%w: no server leads yet; if this lasts, check that etcd is healthy", ErrUnavailable)

// current returns the term in which this server leads, after a short wait if nobody does.
func (l *Leader) current(ctx context.Context) (*term, error) {
	if r := l.role.Load(); r.leading() {
		return r.term, nil
	}
	ctx, cancel := context.WithTimeoutCause(ctx, longestWait, errNoLeader)
	defer cancel()
	r, err := l.await(ctx, (*role).hasLeader)
	if err != nil {
		return nil, err
	}
	if r.term == nil {
		return nil, fmt.Errorf("%w, at %s", ErrNotLeader, r.leader)
	}
	return r.term, nil
}

// Ready waits until this server leads or knows which one does.
func (l *Leader) Ready(ctx context.Context) error {
	_, err := l.await(ctx, (*role).hasLeader)
	return err
}

// Term returns a context that ends when this server stops leading, with
// ErrUnavailable or ErrFull as its cause. It fails as Do would.
func (l *Leader) Term(ctx context.Context) (context.Context, error) {
	t, err := l.current(ctx)
	if err != nil {
		return nil, err
	}
	return t.ctx, nil
}

// EachTerm calls fn whenever this server starts to lead, with a context that
// ends when it stops. The calls do not overlap. It returns when ctx ends.
func (l *Leader) EachTerm(ctx context.Context, fn func(term context.Context)) {
	for ctx.Err() == nil {
		r := l.role.Load()
		if r.leading() {
			termCtx, cancel := context.WithCancelCause(ctx)
			stop := context.AfterFunc(r.term.ctx, func() { cancel(context.Cause(r.term.ctx)) })
			fn(termCtx)
			<-termCtx.Done()
			stop()
			cancel(nil)
		}
		select {
		case <-r.over:
		case <-ctx.Done():
		}
	}
}

// Status is what health checks, metrics and forwarding need. Reading it never waits.
type Status struct {
	Leading  bool
	Leader   string // the leader's address, this server's own if Leading; empty if none is known
	Full     bool   // new work is being refused
	Queued   int    // requests that wait for the writer
	Revision uint64 // of the last commit
	Commits  uint64 // made by this process
	Written  uint64 // bytes in those commits
	Copies   uint64 // of the cluster, made for long questions
	// Stuck is how long the writer has been in one step, once that is far too long, and until then 0.
	Stuck time.Duration
}

// Status reports the present role.
func (l *Leader) Status() Status {
	r := l.role.Load()
	s := Status{Leader: r.leader, Full: errors.Is(r.err, ErrFull), Revision: l.Revision(), Commits: l.commits.Load(), Written: l.written.Load(), Copies: l.copies.Load()}
	if r.leading() {
		s.Leading, s.Leader = true, l.config.Address
		s.Full, s.Queued = r.term.writer.Room() != nil, len(r.term.queue)
		s.Stuck = r.term.stuckFor()
	}
	return s
}

// ClusterID is random, the same on every server, and kept by a restore.
func (l *Leader) ClusterID() string { return l.clusterID }

// Constant is store.Store's method of that name. It works on followers too.
func (l *Leader) Constant(ctx context.Context, name string, create func() ([]byte, error)) ([]byte, error) {
	return l.store.Constant(ctx, name, create)
}

// SwapConstant is store.Store's method of that name.
func (l *Leader) SwapConstant(ctx context.Context, name string, old, next []byte) (bool, error) {
	swapped, err := l.store.SwapConstant(ctx, name, old, next)
	if err != nil {
		return false, unavailable(err)
	}
	return swapped, nil
}

// WatchConstant is store.Store's method of that name.
func (l *Leader) WatchConstant(ctx context.Context, name string, current func() []byte, changed func()) {
	l.store.WatchConstant(ctx, name, current, changed)
}

// Backup writes all committed state, for store.Store's Restore.
func (l *Leader) Backup(ctx context.Context, to io.Writer) error {
	t, err := l.current(ctx)
	if err != nil {
		return err
	}
	if err = t.writer.Backup(ctx, to); errors.Is(err, store.ErrDeposed) {
		return unavailable(err)
	}
	return err
}

func unavailable(cause error) error {
	if errors.Is(cause, ErrFull) || errors.Is(cause, ErrUnavailable) {
		return cause
	}
	return fmt.Errorf("%w: %w", ErrUnavailable, cause)
}
