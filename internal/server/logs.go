package server

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"connectrpc.com/connect"

	berthv1 "github.com/berth/berth/api/berth/v1"
	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/internal/input/refusal"
	"github.com/berth/berth/internal/server/agents"
	"github.com/berth/berth/internal/server/leader"
	"github.com/berth/berth/internal/wire"
	"github.com/berth/berth/report"
)

func (s *service) Logs(ctx context.Context, r *berthv1.LogsRequest, stream *connect.ServerStream[berthv1.LogsResponse]) error {
	if r.GetTail() < 0 {
		return refusal.New(refusal.Invalid, "tail: it is negative; give 0 or more lines, or leave it out for all")
	}
	if r.TailBytes < 0 || r.TailBytes > 0 && r.Tail == nil {
		return refusal.New(refusal.Invalid, "tailBytes: it bounds tail; give it with tail, and above 0")
	}
	if r.Tail != nil && r.TailAt == nil {
		r.TailAt = wire.EncodeTime(time.Now())
	}
	status, err := read(ctx, s, func(c *cluster.Cluster) (report.Job, error) { return jobOfLogs(c, caller(ctx), r) })
	if err != nil {
		return err
	}
	if err := stream.Send(&berthv1.LogsResponse{JobId: status.ID, TailAt: r.TailAt}); err != nil || status.Spec.Hold {
		return err
	}
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	l := &logStream{service: s, request: r, jobID: status.ID, stream: stream, begun: map[string]bool{}, fail: fail}
	if err := s.onEachChange(ctx, leader.Topic{Job: status.Name}, func() (int, bool, error) { return l.scan(ctx) }); err != nil {
		fail(err)
	}
	l.followers.Wait()
	return context.Cause(ctx)
}

// jobOfLogs finds the job whose logs are asked for, if the caller may read them.
func jobOfLogs(c *cluster.Cluster, by cluster.Caller, r *berthv1.LogsRequest) (report.Job, error) {
	var ref jobRequest = r
	if r.Instance != "" {
		if r.Job != "" || r.JobId != "" || r.Index != nil {
			return report.Job{}, refusal.New(refusal.Invalid, "instance names one instance by itself; drop it, or drop job, jobId and index")
		}
		instance, err := c.Instance(by, r.Instance)
		if err != nil {
			return report.Job{}, err
		}
		ref = &berthv1.GetJobRequest{JobId: instance.JobID}
	}
	status, err := findJob(c, by, ref)
	if err == nil && !by.Admin && status.Owner != by.Name {
		err = refusal.New(refusal.Denied, "job %s belongs to %s; only its owner and admins may read its logs", status.Name, status.Owner)
	}
	return status, err
}

// logStream merges the output of a job's instances, as they come, into one stream.
type logStream struct {
	*service
	request   *berthv1.LogsRequest
	jobID     string
	begun     map[string]bool
	followers sync.WaitGroup
	fail      context.CancelCauseFunc

	mu     sync.Mutex
	stream *connect.ServerStream[berthv1.LogsResponse]
}

// scan takes up the instances that have got a node since the last scan. Output
// that is complete goes one instance after another, so that it reads in order.
func (l *logStream) scan(ctx context.Context) (items int, done bool, err error) {
	instances, last, err := l.instances(ctx)
	if err != nil {
		return 0, false, err
	}
	begun := make(map[string]bool, len(l.begun))
	instances = l.withoutSuperseded(instances)
	for _, instance := range instances {
		neverRan := instance.Node == "" || instance.Cause == report.CauseNodeFault
		if neverRan {
			continue
		}
		begun[instance.ID] = true
		switch {
		case l.begun[instance.ID]:
		case l.request.Follow && !instance.State.Final():
			l.followers.Go(func() {
				if err := l.relay(ctx, instance); err != nil {
					l.fail(err)
				}
			})
		default:
			if err := l.relay(ctx, instance); err != nil {
				return 0, false, err
			}
		}
	}
	l.begun = begun
	return len(instances), last || !l.request.Follow, nil
}

// isTailed reports whether only the tail of an instance's output is wanted. One that starts later is sent whole.
func (l *logStream) isTailed(instance report.Instance) bool {
	hadStarted := !instance.Started.IsZero() && !instance.Started.After(l.request.TailAt.AsTime())
	return l.request.Tail != nil && hadStarted
}

// withoutSuperseded leaves, of the instances that are tailed, the latest of each index.
func (l *logStream) withoutSuperseded(instances []report.Instance) []report.Instance {
	latest := map[int]string{}
	for _, instance := range instances {
		if l.isTailed(instance) {
			latest[instance.Index] = instance.ID
		}
	}
	return slices.DeleteFunc(instances, func(in report.Instance) bool { return l.isTailed(in) && latest[in.Index] != in.ID })
}

// instances also reports whether a later look could find none that is new.
func (l *logStream) instances(ctx context.Context) (list []report.Instance, last bool, err error) {
	if id := l.request.Instance; id != "" {
		instance, err := read(ctx, l.service, func(c *cluster.Cluster) (report.Instance, error) { return c.Instance(caller(ctx), id) })
		return []report.Instance{instance}, instance.Node != "" || instance.State.Final(), err
	}
	var status report.Job
	list, err = readAll(ctx, l.service, func(c *cluster.Cluster, page cluster.Page) (_ []report.Instance, _ string, err error) {
		if page.After == "" {
			page.After = l.request.AfterInstance
			if status, err = c.Job(caller(ctx), cluster.ByID(l.jobID)); err != nil {
				return nil, "", err
			}
		}
		return c.Instances(caller(ctx), cluster.InstanceQuery{Job: cluster.ByID(l.jobID), Index: wire.DecodeOptional(l.request.Index)}, page)
	})
	if index := l.request.Index; err == nil && index != nil && len(l.begun) == 0 && len(list) == 0 {
		err = refusal.New(refusal.NotFound, "job %s has no instance with the index %d; 'berth ps %[1]s' lists those it has", status.Name, *index)
	}
	return list, status.State.Final(), err
}

// relay sends one instance's output. Trouble on its node is told in the stream,
// and is no error: the other instances' output goes on.
func (l *logStream) relay(ctx context.Context, instance report.Instance) error {
	had := l.request.From[instance.ID]
	from := agents.Offsets{Stdout: max(0, had.GetStdout()), Stderr: max(0, had.GetStderr())}
	if had == nil && l.isTailed(instance) {
		from.Tail, from.TailBytes = l.request.Tail, l.request.TailBytes
	}
	for {
		var unsent error
		err := l.hub.Logs(ctx, instance.Node, instance.ID, from, l.request.Follow, func(c agents.Chunk) error {
			from.Pass(c)
			switch {
			case len(c.Data) > 0:
				unsent = l.send(instance, &berthv1.LogsResponse{Stderr: c.Stderr, Offset: c.Offset, Data: c.Data})
			case c.Stderr: // the second of the two that begin a tail
				unsent = l.send(instance, &berthv1.LogsResponse{Start: &berthv1.LogsRequest_Offsets{Stdout: from.Stdout, Stderr: from.Stderr}})
			}
			return unsent
		})
		switch {
		case err == nil || unsent != nil || ctx.Err() != nil || errors.Is(err, leader.ErrUnavailable) || errors.Is(err, leader.ErrNotLeader):
			return err
		case refusal.ClassOf(err) == refusal.NotFound && instance.Started.IsZero() && instance.ExitCode == nil:
			return nil // it never ran
		}
		retrying := l.request.Follow && errors.Is(err, agents.ErrNodeDown)
		if err := l.send(instance, &berthv1.LogsResponse{Problem: err.Error(), Retrying: retrying}); err != nil || !retrying {
			return err
		}
		if back, err := l.awaitNode(ctx, instance); err != nil || !back {
			return err
		}
	}
}

// awaitNode waits until an instance's node is up again, or the instance is given up.
func (l *logStream) awaitNode(ctx context.Context, instance report.Instance) (back bool, err error) {
	err = l.onEachChange(ctx, leader.Topic{Node: instance.Node}, func() (int, bool, error) {
		done, err := read(ctx, l.service, func(c *cluster.Cluster) (bool, error) {
			agent, up := c.AgentOf(instance.Node)
			now, err := c.Instance(caller(ctx), instance.ID)
			back = up && agent != ""
			return back || refusal.ClassOf(err) == refusal.NotFound || now.State.Final(), nil
		})
		return 0, done, err
	})
	return back, err
}

func (l *logStream) send(instance report.Instance, m *berthv1.LogsResponse) error {
	m.Instance, m.Index, m.Node = instance.ID, wire.EncodeInt(instance.Index), instance.Node
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.stream.Send(m)
}
