package server

import (
	"cmp"
	"context"
	"errors"
	"math"
	"time"

	berthv1 "github.com/berth/berth/api/berth/v1"
	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/internal/input/refusal"
	"github.com/berth/berth/internal/server/leader"
	"github.com/berth/berth/internal/wire"
	"github.com/berth/berth/report"
)

const (
	usualWait   = 30 * time.Second
	longestWait = 10 * time.Minute
	// readyTick is how often readiness is looked at unasked. That of plain batch work follows from the clock, and a node's new address touches no job.
	readyTick = time.Second
)

func (s *service) Wait(ctx context.Context, r *berthv1.WaitRequest) (*berthv1.WaitResponse, error) {
	timeout := usualWait
	if r.Timeout != nil {
		timeout = min(r.Timeout.AsDuration(), longestWait)
	}
	timer := time.NewTimer(timeout)
	defer timer.Stop()
	by := caller(ctx)
	status, err := read(ctx, s, func(c *cluster.Cluster) (report.Job, error) { return findJob(c, by, r) })
	if err != nil {
		return nil, err
	}
	changes := s.leader.Subscribe(leader.Topic{Job: status.Name})
	defer changes.Close()
	ref, awaited := cluster.ByID(status.ID), cmp.Or(int(r.Version), status.Version)
	var ticks <-chan time.Time
	if r.UntilReady {
		ticks = time.Tick(readyTick)
	}
	for late := false; ; {
		var verdict cluster.Verdict
		status, err = read(ctx, s, func(c *cluster.Cluster) (report.Job, error) {
			if r.UntilReady {
				verdict, _ = c.ReadyVerdict(by, ref, awaited) // Job fails in the same way
			}
			return c.Job(by, ref)
		})
		if err != nil {
			return nil, err
		}
		isPlaced := r.UntilPlaced && !r.UntilReady && status.Waiting == 0
		done := status.State.Final() || isPlaced || verdict != cluster.Verdict{}
		if done || late {
			reply := &berthv1.WaitResponse{Done: done, Job: wire.EncodeJobStatus(status), Failure: verdict.Failure, FailedInstance: verdict.FailedInstance}
			if done && status.Unschedulable {
				reply.Explanation, err = s.whyUnschedulable(ctx, status)
			}
			return reply, err
		}
		select {
		case <-changes.C:
		case <-ticks:
		case <-timer.C:
			late = true
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}

func (s *service) whyUnschedulable(ctx context.Context, status report.Job) (*berthv1.Explanation, error) {
	brief, cancel := context.WithTimeoutCause(ctx, longestAside, errAsideTooLong)
	defer cancel()
	explanation, err := ask(brief, s, func(c *cluster.Cluster) (report.Explanation, error) {
		return c.Explain(caller(ctx), cluster.Question{Name: cluster.ByID(status.ID)})
	})
	// The wait has succeeded even if the job can no longer be asked about.
	if refusal.ClassOf(err) != 0 || errors.Is(err, errAsideTooLong) {
		explanation, err = report.Explanation{Job: status.Name, Summary: status.Reason, Notes: []string{err.Error()}}, nil
	}
	return wire.EncodeExplanation(explanation), err
}

func pause(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// onEachChange calls look at once, and again after each commit on the topic,
// until it says that it is done. It rests in proportion to the items that look
// has read, so that a watcher of something large and busy cannot hog the writer.
func (s *service) onEachChange(ctx context.Context, topic leader.Topic, look func() (items int, done bool, err error)) error {
	return s.onEachChangeOr(ctx, topic, math.MaxInt64, look)
}

// onEachChangeOr also calls look after a quiet time with no commit.
func (s *service) onEachChangeOr(ctx context.Context, topic leader.Topic, quiet time.Duration, look func() (items int, done bool, err error)) error {
	changes := s.leader.Subscribe(topic)
	defer changes.Close()
	for {
		items, done, err := look()
		if done || err != nil {
			return err
		}
		if err := pause(ctx, 2*time.Millisecond+time.Duration(items)*20*time.Microsecond); err != nil {
			return err
		}
		select {
		case <-changes.C:
		case <-time.After(quiet):
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}
