package server

import (
	"context"
	"slices"
	"strings"

	"connectrpc.com/connect"

	berthv1 "github.com/berth/berth/api/berth/v1"
	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/internal/input/refusal"
	"github.com/berth/berth/internal/server/leader"
	"github.com/berth/berth/internal/wire"
	"github.com/berth/berth/report"
)

func (s *service) Watch(ctx context.Context, r *berthv1.WatchRequest, stream *connect.ServerStream[berthv1.WatchResponse]) error {
	switch {
	case r.Job != "" && (r.Jobs || r.Nodes):
		return refusal.New(refusal.Invalid, "job watches one job and nothing else; drop it, or drop jobs and nodes")
	case r.Job == "" && !r.Jobs && !r.Nodes:
		r.Jobs, r.Nodes = true, true
	}
	name := r.Job
	if strings.HasPrefix(r.Job, "@") {
		watched, err := read(ctx, s, func(c *cluster.Cluster) (report.Job, error) { return c.Job(caller(ctx), r.Job) })
		if err != nil {
			return err
		}
		name = watched.Name
	}
	first := true
	return s.onEachChange(ctx, leader.Topic{Job: name}, func() (int, bool, error) {
		// The revision is read before the state, so a change may come twice but is never missed.
		touched, known := s.leader.ChangesSince(r.Revision)
		update := &berthv1.WatchResponse{Revision: touched.Revision, Full: !known || r.Revision == 0}
		if err := s.fillJobs(ctx, r, name, touched.Jobs, update); err != nil {
			return 0, false, err
		}
		if err := s.fillNodes(ctx, r, touched.Nodes, update); err != nil {
			return 0, false, err
		}
		r.Revision = update.Revision
		items := len(update.Jobs) + len(update.Nodes) + len(update.RemovedJobs) + len(update.RemovedNodes)
		if items == 0 && !first && !update.Full {
			return 0, false, nil
		}
		first = false
		if err := stream.Send(update); err != nil {
			return 0, false, err
		}
		return items, false, pause(ctx, r.Interval.AsDuration())
	})
}

// fillJobs takes the name of the one job that is watched, if only one is.
func (s *service) fillJobs(ctx context.Context, r *berthv1.WatchRequest, name string, touched []string, update *berthv1.WatchResponse) (err error) {
	by := caller(ctx)
	byRef := func(c *cluster.Cluster, ref string) (report.Job, error) { return c.Job(by, ref) }
	latest := func(c *cluster.Cluster, name string) (report.Job, error) { return c.LatestJob(by, name) }
	var jobs []report.Job
	switch {
	case r.Job != "" && (update.Full || slices.Contains(touched, name)):
		if jobs, update.RemovedJobs, err = readEach(ctx, s, []string{r.Job}, byRef); update.Full {
			update.RemovedJobs = nil
		}
	case r.Jobs && update.Full:
		jobs, err = readAll(ctx, s, func(c *cluster.Cluster, page cluster.Page) ([]report.Job, string, error) {
			jobs, next := c.Jobs(by, false, nil, page)
			return jobs, next, nil
		})
	case r.Jobs:
		jobs, update.RemovedJobs, err = readEach(ctx, s, touched, latest)
	}
	update.Jobs = wire.Each(jobs, wire.EncodeJobStatus)
	return err
}

func (s *service) fillNodes(ctx context.Context, r *berthv1.WatchRequest, touched []string, update *berthv1.WatchResponse) (err error) {
	var nodes []report.Node
	if r.Nodes {
		nodes, update.RemovedNodes, err = s.changedNodes(ctx, touched, update.Full)
	}
	update.Nodes = wire.Each(nodes, wire.EncodeNode)
	return err
}

func (s *service) changedNodes(ctx context.Context, touched []string, full bool) (nodes []report.Node, removed []string, err error) {
	if full {
		nodes, err = readAll(ctx, s, allNodes)
		return nodes, nil, err
	}
	return readEach(ctx, s, touched, (*cluster.Cluster).NodeByID)
}

// readEach looks names up, a page or a slice of work at a time, whichever is less.
func readEach[T any](ctx context.Context, s *service, names []string, find func(*cluster.Cluster, string) (T, error)) (found []T, gone []string, err error) {
	for len(names) > 0 {
		err := s.leader.Do(ctx, func(c *cluster.Cluster) error {
			slice := c.NewSlice()
			for range min(len(names), usualPage) {
				if item, err := find(c, names[0]); err == nil {
					found = append(found, item)
				} else {
					gone = append(gone, names[0])
				}
				names = names[1:]
				if slice.Over() {
					break
				}
			}
			return nil
		})
		if err != nil {
			return nil, nil, err
		}
	}
	return found, gone, nil
}
