package wire

import (
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	berthv1 "github.com/berth/berth/api/berth/v1"
	"github.com/berth/berth/report"
)

// EncodeQueue converts the list of waiting jobs.
func EncodeQueue(q report.Queue) *berthv1.GetQueueResponse {
	jobs := Each(q.Jobs, func(j report.Queued) *berthv1.Queued {
		return &berthv1.Queued{
			Job: j.Job, Id: j.ID, Owner: j.Owner, Position: EncodeInt(j.Position), Priority: EncodeInt(j.Priority), Waiting: EncodeInt(j.Waiting),
			Since: EncodeTime(j.Since), Reason: j.Reason, Cause: string(j.Cause), Reserved: j.Reserved,
			StartsBy: encodeOptionalTime(j.StartsBy), StartsAbout: encodeOptionalTime(j.StartsAbout), Blind: j.Blind,
		}
	})
	return &berthv1.GetQueueResponse{Queue: jobs, Omitted: EncodeInt(q.Omitted)}
}

// DecodeQueue is the inverse of [EncodeQueue].
func DecodeQueue(m *berthv1.GetQueueResponse) report.Queue {
	jobs := Each(m.GetQueue(), func(j *berthv1.Queued) report.Queued {
		return report.Queued{
			Job: j.Job, ID: j.Id, Owner: j.Owner, Position: int(j.Position), Priority: int(j.Priority), Waiting: int(j.Waiting),
			Since: DecodeTime(j.Since), Reason: j.Reason, Cause: report.Cause(j.Cause), Reserved: listed(j.Reserved),
			StartsBy: decodeOptionalTime(j.StartsBy), StartsAbout: decodeOptionalTime(j.StartsAbout), Blind: j.Blind,
		}
	})
	return report.Queue{Jobs: listed(jobs), Omitted: int(m.GetOmitted())}
}

func encodeOptionalTime(t *time.Time) *timestamppb.Timestamp {
	if t == nil {
		return nil
	}
	return EncodeTime(*t)
}

func decodeOptionalTime(m *timestamppb.Timestamp) *time.Time {
	if m == nil {
		return nil
	}
	return new(DecodeTime(m))
}
