package leader

import (
	"context"

	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/internal/input/refusal"
)

// mostLongQuestions is how many one asker may have waiting or under way.
const mostLongQuestions = 32

// ErrTooManyQuestions refuses a long question, as its asker has too many already.
var ErrTooManyQuestions = refusal.New(refusal.TooLarge,
	"you have %d long questions waiting, which is the limit; ask again once one is answered, or ask a snapshot with --cluster", mostLongQuestions)

// Ask runs a question: a function that changes nothing in the end, and that may
// take long. It holds up changes for no more than a moment, however many are asked.
//
// The question is first tried on the cluster itself, briefly. If that is not enough it
// is run again on a copy, outside the writer, until it is done or ctx ends. So it must
// set all of its results each time, and must not alter its arguments.
//
// Askers are served in rotation. One that has too many long questions gets [ErrTooManyQuestions].
func (l *Leader) Ask(ctx context.Context, asker string, question func(*cluster.Cluster) error) error {
	var answer error
	finished := false
	err := l.briefTurn.take(ctx, asker, func() error {
		return l.Do(ctx, func(c *cluster.Cluster) error {
			if err := c.CheckFleetWhole(); err != nil {
				return err
			}
			finished = c.Briefly(func() { answer = question(c) })
			return nil
		})
	})
	if err == nil && !finished {
		err = l.longTurn.take(ctx, asker, func() error { return l.askCopy(ctx, func(c *cluster.Cluster) { answer = question(c) }) })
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
