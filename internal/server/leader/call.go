package leader

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/berth/berth/internal/cluster"
)

// maxQueued bounds the requests that wait for the writer. Past it, callers wait their turn, and then are refused.
const maxQueued = 4096

// A call is a request on its way through the loop.
type call struct {
	run func(*state) error
	// taken is won by the loop, which then must answer, or by a caller who gives up first.
	taken atomic.Bool
	err   error
	done  chan struct{}
}

func (c *call) answer(err error) {
	c.err = err
	close(c.done)
}

// Do runs fn on the cluster, alone and at most once. It returns fn's error
// only when all that fn changed or saw is committed, so it serves reads too.
// fn must be quick, must not call l, and must not keep the cluster.
// It is not running when Do returns. If it panics, its changes are dropped.
// The one exception to "at most once" is [cluster.ErrFleetChanging]: fn is then run again, once that may have passed.
func (l *Leader) Do(ctx context.Context, fn func(*cluster.Cluster) error) error {
	return l.send(ctx, func(s *state) error { return fn(s.cluster) })
}

func (l *Leader) send(ctx context.Context, run func(*state) error) error {
	const pause = 100 * time.Millisecond
	for {
		err := l.sendOnce(ctx, run)
		if !errors.Is(err, cluster.ErrFleetChanging) {
			return err
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

func (l *Leader) sendOnce(ctx context.Context, run func(*state) error) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	t, err := l.current(ctx)
	if err != nil {
		return err
	}
	return t.send(ctx, run)
}

// ErrBusy is the ErrUnavailable of a request that found no place in the queue. The term goes on.
var ErrBusy = fmt.Errorf("%w: more than %d requests are waiting; try again more slowly", ErrUnavailable, maxQueued)

func (t *term) send(ctx context.Context, run func(*state) error) error {
	c := &call{run: run, done: make(chan struct{})}
	select {
	case t.queue <- c:
	default:
		select {
		case t.queue <- c:
		case <-time.After(longestWait):
			return ErrBusy
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-t.ctx.Done():
			return context.Cause(t.ctx)
		}
	}
	var cause error
	select {
	case <-c.done:
		return c.err
	case <-ctx.Done():
		cause = context.Cause(ctx)
	case <-t.ctx.Done():
		cause = context.Cause(t.ctx)
	}
	if c.taken.CompareAndSwap(false, true) {
		return cause
	}
	<-c.done
	return c.err
}
