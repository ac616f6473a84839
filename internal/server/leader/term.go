package leader

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	"github.com/berth/berth/internal/server/store"
)

// maxGather bounds how long the loop runs requests before it starts their commit.
const maxGather = 5 * time.Millisecond

// mostSlicesAhead bounds the background work that gathers behind a commit. The next
// commit must take all of it, and every request that shares that commit waits for it.
const mostSlicesAhead = 3

// slowCommit is how long a commit may take before the agents' news counts as held up behind it.
const slowCommit = 3 * time.Second

// A term is one stretch of leading. Its loop owns the state.
type term struct {
	leader  *Leader
	writer  *store.Writer
	ctx     context.Context
	end     context.CancelCauseFunc
	queue   chan *call
	records *records

	// stepBegan is nil while the loop waits. watchdog fires if one step takes too long.
	stepBegan atomic.Pointer[time.Time]
	watchdog  *time.Timer

	state    *state
	open     []*call       // run, and waiting for the next commit
	dirty    bool          // calls or timers have run since the last commit began
	inFlight chan struct{} // closed when the commit under way has been answered; nil if there is none
	// commitBegan is zero once the cluster has been told all that there is to tell of the last commit's delay.
	commitBegan time.Time
	// slices counts those of the cluster's backlog since the last commit began.
	slices int
}

// A commit is what one write to the store makes true.
type commit struct {
	batch   store.Batch
	change  Change
	records map[string][]byte
	calls   []*call
}

// lead serves one term, and returns why it ended.
func (l *Leader) lead(ctx context.Context, w *store.Writer) error {
	defer w.Resign()
	t := &term{leader: l, writer: w, queue: make(chan *call, maxQueued)}
	t.ctx, t.end = context.WithCancelCause(context.Background())
	defer t.end(ErrUnavailable)
	defer context.AfterFunc(w.Term(), func() { t.end(unavailable(context.Cause(w.Term()))) })()
	defer context.AfterFunc(ctx, func() { t.end(unavailable(errStopping)) })()

	began := time.Now()
	if err := t.load(); err != nil {
		return err
	}
	t.records = newRecords(t.ctx, t.state.records)
	l.feed.restart(w.Revision())
	l.become(role{term: t})
	l.log.Info("leading", "revision", w.Revision(), "load", time.Since(began).Round(time.Millisecond))
	if l.config.Loaded != nil {
		l.config.Loaded()
	}

	var collecting sync.WaitGroup
	collecting.Go(func() { w.Collect(t.takeDeposit) })
	err := t.loop()
	t.end(unavailable(err))
	t.awaitCommit()
	t.refuseOpen(context.Cause(t.ctx))
	w.Resign()
	collecting.Wait()
	return err
}

func (t *term) load() (err error) {
	t.state = nil // let the old one go before the new one is built
	if fault := t.guard(func() { t.state, err = loadState(t.ctx, t.writer, t.leader.config) }); fault != nil {
		return fmt.Errorf("%w: %w", store.ErrUnusable, fault)
	}
	t.dirty = true
	return err
}

func (t *term) loop() error {
	timer := time.NewTimer(0)
	defer timer.Stop()
	t.watchdog = time.AfterFunc(t.leader.config.StuckAfter, t.reportStuck)
	t.watchdog.Stop()
	for {
		var first *call
		select {
		case <-t.ctx.Done():
			return context.Cause(t.ctx)
		case <-t.inFlight:
			t.inFlight = nil
		case <-timer.C:
		case first = <-t.queue:
		}
		// A failed commit ends the term before it is seen to be over, and nothing may follow it.
		if t.ctx.Err() != nil {
			return context.Cause(t.ctx)
		}
		var running *call
		fault := t.guard(func() {
			defer t.watchStep()()
			t.advance()
			began := time.Now()
			if first == nil {
				first = t.next(began)
			}
			for c := first; c != nil; c = t.next(began) {
				if c.taken.CompareAndSwap(false, true) {
					running = c
					c.err = c.run(t.state)
					running, t.open, t.dirty = nil, append(t.open, c), true
				}
			}
			if t.dirty && t.mayCommit() {
				t.startCommit()
			}
			timer.Stop()
			due, ok := t.state.cluster.NextDue()
			switch {
			case t.isTooFarAhead(): // the end of the commit wakes the loop
			case t.state.cluster.Busy():
				timer.Reset(0)
			case ok:
				// Timers are in wall time, which may jump while this one sleeps.
				timer.Reset(min(max(time.Until(due), time.Millisecond), time.Minute))
			}
		})
		if fault != nil {
			if err := t.recoverFrom(fault, running); err != nil {
				return err
			}
			timer.Reset(0)
		}
	}
}

// mayCommit reports whether the last commit is over, and has not ended the term.
func (t *term) mayCommit() bool {
	select {
	case <-t.inFlight:
		t.inFlight = nil
		t.noteSlowCommit()
	default:
	}
	return t.inFlight == nil && t.ctx.Err() == nil
}

func (t *term) isTooFarAhead() bool { return t.slices >= mostSlicesAhead }

func (t *term) noteSlowCommit() {
	if !t.commitBegan.IsZero() && time.Since(t.commitBegan) > slowCommit {
		t.state.cluster.RestartReadinessClocks(time.Now())
	}
	if t.inFlight == nil {
		t.commitBegan = time.Time{}
	}
}

func (t *term) advance() {
	t.noteSlowCommit()
	if t.isTooFarAhead() {
		return
	}
	if t.state.cluster.Busy() {
		t.slices++
		t.dirty = true
	}
	now := time.Now()
	if due, ok := t.state.cluster.NextDue(); ok && !due.After(now) {
		t.dirty = true
	}
	t.state.now = now
	t.state.cluster.Advance(now)
}

// next returns a waiting call, unless it is time to look up from them.
func (t *term) next(began time.Time) *call {
	if time.Since(began) < maxGather {
		select {
		case c := <-t.queue:
			return c
		default:
		}
	}
	return nil
}

func (t *term) startCommit() {
	c := t.state.flush()
	c.calls, t.open, t.dirty, t.slices = t.open, nil, false, 0
	done := make(chan struct{})
	t.inFlight, t.commitBegan = done, time.Now()
	go func() {
		defer close(done)
		err := t.store(c)
		if err != nil {
			err = unavailable(err)
			t.end(err)
		}
		for _, call := range c.calls {
			call.answer(cmp.Or(err, call.err))
		}
	}()
}

// store commits and then publishes, so that whoever is answered finds the change published.
func (t *term) store(c *commit) error {
	if c.batch.Size() == 0 {
		return t.writer.Confirm()
	}
	if err := t.writer.Commit(&c.batch); err != nil {
		return err
	}
	t.leader.commits.Add(1)
	t.leader.written.Add(uint64(c.batch.Size()))
	t.records.publish(c.records)
	c.change.Revision = t.writer.Revision()
	t.leader.feed.publish(c.change)
	return nil
}

func (t *term) awaitCommit() {
	if t.inFlight != nil {
		<-t.inFlight
		t.inFlight = nil
	}
}

func (t *term) refuseOpen(err error) {
	for _, c := range t.open {
		c.answer(err)
	}
	t.open = nil
}

var errBug = errors.New("a bug in Berth; the server's log has the details")

// guard turns a panic into an error.
func (t *term) guard(fn func()) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			t.leader.log.Error("panic in the writer", "cause", fmt.Sprint(cause), "stack", string(debug.Stack()))
			err = errBug
		}
	}()
	fn()
	return nil
}

// recoverFrom drops a state that a panic may have left half changed. When a
// request caused it the term goes on, so one bad request cuts off no agent.
func (t *term) recoverFrom(fault error, culprit *call) error {
	if culprit == nil {
		return fault // it may well happen again, so campaign again with its growing pauses
	}
	culprit.answer(fmt.Errorf("nothing was changed: the request met %w", fault))
	t.refuseOpen(unavailable(errors.New("it is reloading after a fault in another request")))
	t.awaitCommit()
	return t.load()
}
