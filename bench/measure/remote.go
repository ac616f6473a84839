package measure

import (
	"context"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/berth/berth/bench/process"
	"github.com/berth/berth/bench/workload"
)

// Clients is the number of steps that are in flight at once, end to end.
const Clients = 64

// Lag is the [workload.Checker]'s, end to end. A scheduler learns of a change to a node some time after it is asked for.
const Lag = 8 * Clients

// longestStep is how long a step may take before the run fails.
const longestStep = 2 * time.Minute

// API is a scheduler's servers. It tells the stream of each placement as soon as it learns of it.
type API interface {
	Change(ctx context.Context, change *workload.Change) error
	Stop(ctx context.Context, request int) error
	// Submit returns when the scheduler has dealt with this request, or with another in its stead.
	Submit(ctx context.Context, request int) error
	// Usage is that of the servers, since they started.
	Usage() (process.Usage, error)
}

// Drive has each of some clients take one step after another, until the time is up or they have taken mostSteps.
// The clock runs until the last step is over.
//
// An end is logged before it is asked for, and a placement after it is made. So the log
// shows each request as holding its room for no longer than it really did.
func Drive(ctx context.Context, api API, stream *workload.Stream, clients int, span time.Duration, mostSteps int) (Sample, error) {
	stream.SetLoose(clients > 1 || stream.Workload.Room != workload.Ample)
	before, err := api.Usage()
	if err != nil {
		return Sample{}, err
	}
	firstStep, firstPlacement := stream.Counts()
	began := time.Now()
	ctx, cancel := context.WithTimeout(ctx, span+longestStep)
	defer cancel()
	group, ctx := errgroup.WithContext(ctx)
	for range clients {
		group.Go(func() error {
			for {
				steps, _ := stream.Counts()
				if steps-firstStep >= mostSteps || time.Since(began) >= span {
					return nil
				}
				if err := takeStep(ctx, api, stream); err != nil {
					return fmt.Errorf("%s: %w", stream.Workload.Name, err)
				}
			}
		})
	}
	if err := group.Wait(); err != nil {
		return Sample{}, err
	}
	took := time.Since(began)
	steps, placements := stream.Counts()
	after, err := api.Usage()
	return Sample{Steps: steps - firstStep, Placements: placements - firstPlacement, Took: took, CPU: after.CPU - before.CPU}, err
}

// Settle waits until servers that are not frozen have done what a sample left for later, such as a merge of
// their store. That would otherwise take cores from the next side's sample. It returns the CPU that they used.
func Settle(usage func() (process.Usage, error)) (time.Duration, error) {
	// Behind a backlog they may never be quite idle.
	const interval, idle, mostIntervals = 100 * time.Millisecond, 10 * time.Millisecond, 20
	first, err := usage()
	if err != nil {
		return 0, err
	}
	var used time.Duration
	for range mostIntervals {
		time.Sleep(interval)
		now, err := usage()
		if err != nil {
			return 0, err
		}
		earlier := used
		used = now.CPU - first.CPU
		if used-earlier <= idle {
			break
		}
	}
	return used, nil
}

func takeStep(ctx context.Context, api API, stream *workload.Stream) error {
	step, err := stream.Next()
	if err != nil {
		return err
	}
	if step.Change != nil {
		stream.Changed(step.Change)
		if err := api.Change(ctx, step.Change); err != nil {
			return err
		}
	}
	// It is rare for one client to be this far behind the others.
	for stream.Workload.Room == workload.Ample && stream.IsWaiting(step.End) {
		if ctx.Err() != nil {
			return fmt.Errorf("%s was never placed: %w", workload.RequestName(step.End), ctx.Err())
		}
		time.Sleep(time.Millisecond)
	}
	stream.Ended(step.End)
	if err := api.Stop(ctx, step.End); err != nil {
		return err
	}
	return api.Submit(ctx, step.Arrive)
}
