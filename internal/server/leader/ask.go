package leader

import (
	"context"

	"github.com/berth/berth/internal/cluster"
)

// Ask runs a question: a function that changes nothing in the end, and that may
// take long. It holds up changes for no more than a moment, however many are asked.
//
// The question is first tried on the cluster itself, briefly. If that is not enough it
// is run again on a copy, outside the writer, until it is done or ctx ends. So it must
// set all of its results each time, and must not alter its arguments.
func (l *Leader) Ask(ctx context.Context, question func(*cluster.Cluster) error) error {
	var answer error
	finished := false
	err := l.briefTurn.Take(ctx, func() error {
		return l.Do(ctx, func(c *cluster.Cluster) error {
			finished = c.Briefly(func() { answer = question(c) })
			return nil
		})
	})
	if err == nil && !finished {
		err = l.longTurn.Take(ctx, func() error { return l.askCopy(ctx, func(c *cluster.Cluster) { answer = question(c) }) })
	}
	if err != nil {
		return err
	}
	return answer
}

func (l *Leader) askCopy(ctx context.Context, question func(*cluster.Cluster)) error {
	var copied *cluster.Copy
	err := l.Do(ctx, func(c *cluster.Cluster) error {
		copied = c.Copy()
		return nil
	})
	if err != nil {
		return err
	}
	l.copies.Add(1)
	finished, err := copied.Ask(func() bool { return ctx.Err() != nil }, question)
	if err == nil && !finished {
		return context.Cause(ctx)
	}
	return err
}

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
