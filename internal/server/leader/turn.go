package leader

import (
	"context"
	"sync"
)

// Turn lets one caller through at a time.
type Turn chan struct{}

// NewTurn returns a turn that is free.
func NewTurn() Turn { return make(Turn, 1) }

// Take waits for the turn, unless ctx ends, and holds it while use runs.
func (t Turn) Take(ctx context.Context, use func() error) error {
	select {
	case t <- struct{}{}:
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	defer func() { <-t }()
	return use()
}

// fairTurn is a turn that goes to its askers in rotation, however often each has asked.
//
// An asker's calls first wait for a turn of their own. So each asker has at most one
// call waiting for the shared turn, and a channel serves those in order of arrival.
type fairTurn struct {
	shared Turn
	// mostCalls is how many calls one asker may have in take, or 0 for any number.
	mostCalls int

	mu     sync.Mutex
	queues map[string]*askerQueue // only of those with a call
}

type askerQueue struct {
	turn  Turn
	calls int
}

func newFairTurn(mostCalls int) *fairTurn {
	return &fairTurn{shared: NewTurn(), mostCalls: mostCalls, queues: map[string]*askerQueue{}}
}

// take is [Turn.Take] for one of an asker's calls.
func (t *fairTurn) take(ctx context.Context, asker string, use func() error) error {
	queue, ok := t.join(asker)
	if !ok {
		return ErrTooManyQuestions
	}
	defer t.leave(asker, queue)
	return queue.turn.Take(ctx, func() error { return t.shared.Take(ctx, use) })
}

func (t *fairTurn) join(asker string) (queue *askerQueue, ok bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	queue = t.queues[asker]
	switch {
	case queue == nil:
		queue = &askerQueue{turn: NewTurn()}
		t.queues[asker] = queue
	case queue.calls == t.mostCalls:
		return nil, false
	}
	queue.calls++
	return queue, true
}

func (t *fairTurn) leave(asker string, queue *askerQueue) {
	t.mu.Lock()
	defer t.mu.Unlock()
	queue.calls--
	if queue.calls == 0 {
		delete(t.queues, asker)
	}
}
