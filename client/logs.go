package client

import (
	"cmp"
	"context"
	"iter"

	berthv1 "github.com/berth/berth/api/berth/v1"
	"github.com/berth/berth/internal/wire"
)

// LogQuery picks output: a job's, that of one of its indexes, or one instance's.
type LogQuery struct {
	Job   Ref
	Index *int
	// Instance is an id, in place of Job.
	Instance string
	// AfterInstance leaves out the job's instances up to this id, as after a retry.
	AfterInstance string
	// Follow goes on, through restarts, until the job or the one instance has ended.
	Follow bool
	// Tail, unless nil, starts at the last so many lines of each index's latest instance.
	Tail *int
}

// Output is a piece of what an instance wrote. Pieces do not keep to lines.
type Output struct {
	Instance string
	Index    int
	Node     string
	// Stderr is set for standard error, and not for standard output.
	Stderr bool
	Data   []byte
	// Dropped counts the bytes before Data that the node no longer keeps.
	Dropped int64
	// Problem, in place of Data, says why this instance's output or the rest of it cannot be had.
	Problem string
	// Retrying, with Problem, says that the rest follows if the instance's node returns.
	Retrying bool
}

// Logs yields output from its beginning or its tail, in order within each stream of each
// instance. If the server restarts, nothing is repeated or lost. A held job has
// no output, so its list ends at once.
func (c *Client) Logs(ctx context.Context, q LogQuery) iter.Seq2[Output, error] {
	return func(yield func(Output, error) bool) {
		request := &berthv1.LogsRequest{
			Job: q.Job.name, JobId: q.Job.id, Index: wire.EncodeOptional(q.Index), Instance: q.Instance, Follow: q.Follow,
			From: map[string]*berthv1.LogsRequest_Offsets{}, Tail: wire.EncodeOptional(q.Tail), AfterInstance: q.AfterInstance,
		}
		type trouble struct {
			instance string
			retrying bool
		}
		told := map[trouble]bool{}
		err := stream(ctx, c, api.Logs, request, q.Follow, func(m *berthv1.LogsResponse) bool {
			output := Output{Instance: m.Instance, Index: int(m.Index), Node: m.Node, Stderr: m.Stderr, Data: m.Data, Problem: m.Problem, Retrying: m.Retrying}
			switch {
			case len(m.Data) > 0:
				output.Dropped = advance(request.From, m)
			case m.Start != nil:
				request.From[m.Instance] = m.Start
				return true
			case m.Problem != "" && !told[trouble{m.Instance, m.Retrying}]:
				told[trouble{m.Instance, m.Retrying}] = true
			default:
				request.TailAt = cmp.Or(request.TailAt, m.TailAt)
				if m.JobId != "" && q.Instance == "" {
					request.Job, request.JobId = "", m.JobId
				}
				return true
			}
			return yield(output, nil)
		})
		if err != nil {
			yield(Output{}, err)
		}
	}
}

// advance notes that m has been had, and gives the size of the gap before it.
func advance(from map[string]*berthv1.LogsRequest_Offsets, m *berthv1.LogsResponse) int64 {
	offsets := from[m.Instance]
	if offsets == nil {
		offsets = &berthv1.LogsRequest_Offsets{}
		from[m.Instance] = offsets
	}
	offset := &offsets.Stdout
	if m.Stderr {
		offset = &offsets.Stderr
	}
	gap := m.Offset - *offset
	*offset = m.Offset + int64(len(m.Data))
	return gap
}
