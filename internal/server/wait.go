package server

import (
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
	for late := false; ; {
		status, err = read(ctx, s, func(c *cluster.Cluster) (report.Job, error) { return c.Job(by, cluster.ByID(status.ID)) })
		if err != nil {
			return nil, err
		}
		if done := status.State.Final() || r.UntilPlaced && status.Waiting == 0; done || late {
			reply := &berthv1.WaitResponse{Done: done, Job: wire.EncodeJobStatus(status)}
			if done && status.Unschedulable {
				reply.Explanation, err = s.whyUnschedulable(ctx, status)
			}
			return reply, err
		}
		select {
		case <-changes.C:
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
