package server

import (
	"context"

	berthv1 "github.com/berth/berth/api/berth/v1"
	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/internal/wire"
)

// drawnLimit bounds a list that is for drawing.
func drawnLimit(asked int32) int {
	const usual, largest = 20, 500
	if asked <= 0 {
		return usual
	}
	return min(int(asked), largest)
}

func (s *service) GetSchedule(ctx context.Context, r *berthv1.GetScheduleRequest) (*berthv1.GetScheduleResponse, error) {
	q := cluster.ScheduleQuery{
		QueueQuery: cluster.QueueQuery{Owner: r.Owner, Limit: drawnLimit(r.JobLimit)}, Selector: r.Selector, Rows: drawnLimit(r.RowLimit),
	}
	schedule, err := ask(ctx, s, func(c *cluster.Cluster) (cluster.Schedule, error) { return c.Schedule(caller(ctx), q) })
	return &berthv1.GetScheduleResponse{
		Now: wire.EncodeTime(schedule.Now), Queue: wire.EncodeQueue(schedule.Queue),
		Parties: wire.Each(schedule.Parties, encodeParty), OmittedOwners: wire.EncodeInt(schedule.OmittedOwners),
		Timeline: wire.Each(schedule.Timeline, encodeTimelineRow), OmittedNodes: wire.EncodeInt(schedule.OmittedNodes),
	}, err
}

func encodeParty(p cluster.Party) *berthv1.Party {
	return &berthv1.Party{Share: encodeShare(p.Share), Members: wire.Each(p.Members, encodeShare)}
}

func encodeShare(s cluster.Share) *berthv1.Share {
	return &berthv1.Share{Name: s.Name, Weight: wire.EncodeInt(s.Weight), Due: s.Due, Used: s.Used, Waiting: wire.EncodeInt(s.Waiting)}
}

func encodeTimelineRow(r cluster.TimelineRow) *berthv1.TimelineRow {
	row := &berthv1.TimelineRow{
		Nodes: r.Nodes, NodeCount: wire.EncodeInt(r.NodeCount),
		Running: wire.Each(r.Running, encodeSpan), Expected: wire.Each(r.Expected, encodeSpan), OmittedJobs: wire.EncodeInt(r.OmittedJobs),
	}
	if r.Reservation != nil {
		row.Reservation = encodeSpan(*r.Reservation)
	}
	return row
}

func encodeSpan(s cluster.Span) *berthv1.Span {
	return &berthv1.Span{
		Job: s.Job, JobId: s.JobID, Owner: s.Owner, Instances: wire.EncodeInt(s.Instances),
		Start: wire.EncodeTime(s.Start), End: wire.EncodeTime(s.End), BlindStart: s.BlindStart, BlindEnd: s.BlindEnd,
	}
}
