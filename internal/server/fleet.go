package server

import (
	"context"
	"maps"
	"slices"
	"time"

	"connectrpc.com/connect"

	berthv1 "github.com/berth/berth/api/berth/v1"
	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/internal/input/refusal"
	"github.com/berth/berth/internal/server/leader"
	"github.com/berth/berth/internal/wire"
)

// fleetInterval bounds what an open console costs the writer, however busy the cluster is.
// It leaves a page the other half of a second in which to show a change.
const fleetInterval = 500 * time.Millisecond

const mostJobsNamed = 1000

// fleetHeartbeat is the longest silence after fleetInterval. A server that is paused or cut off closes no connection.
const fleetHeartbeat = time.Second

func (s *service) WatchFleet(ctx context.Context, _ *berthv1.WatchFleetRequest, stream *connect.ServerStream[berthv1.WatchFleetResponse]) error {
	var revision uint64
	return s.onEachChangeOr(ctx, leader.Topic{}, fleetHeartbeat, func() (int, bool, error) {
		touched, known := s.leader.ChangesSince(revision)
		full := !known || revision == 0
		idle := !full && touched.Revision == revision
		revision = touched.Revision
		nodes, removed, err := s.changedNodes(ctx, touched.Nodes, full)
		if err != nil {
			return 0, false, err
		}
		counts, err := read(ctx, s, func(c *cluster.Cluster) (cluster.Counts, error) { return c.Counts(), nil })
		if err != nil {
			return 0, false, err
		}
		anyJob := full || len(touched.Jobs) > mostJobsNamed
		if anyJob {
			touched.Jobs = nil
		}
		err = stream.Send(&berthv1.WatchFleetResponse{
			Full: full, Idle: idle, Nodes: wire.EncodeNodeTable(nodes), RemovedNodes: removed, ChangedJobs: touched.Jobs, AnyJobChanged: anyJob,
			Jobs: wire.EncodeInt(counts.Jobs), Waiting: wire.EncodeInt(counts.Waiting), Active: wire.EncodeInt(counts.Active),
		})
		if err != nil {
			return 0, false, err
		}
		return len(nodes), false, pause(ctx, fleetInterval)
	})
}

func (s *service) FindNodes(ctx context.Context, r *berthv1.FindNodesRequest) (*berthv1.FindNodesResponse, error) {
	switch {
	case r.Selector != "" && r.Job != "":
		return nil, refusal.New(refusal.Invalid, "there are both selector and job; give one of the two")
	case r.Selector != "":
		ids, err := read(ctx, s, func(c *cluster.Cluster) ([]string, error) { return c.Select(r.Selector) })
		return &berthv1.FindNodesResponse{Nodes: ids}, err
	case r.Job == "":
		return nil, missing("selector", "a selector, or a job")
	}
	counts, err := read(ctx, s, func(c *cluster.Cluster) (map[string]int, error) { return c.Whereabouts(caller(ctx), r.Job) })
	ids := slices.Sorted(maps.Keys(counts))
	return &berthv1.FindNodesResponse{Nodes: ids, Instances: wire.Each(ids, func(id string) int32 { return wire.EncodeInt(counts[id]) })}, err
}
