package server

import (
	"context"
	"errors"
	"fmt"

	"google.golang.org/protobuf/proto"

	berthv1 "github.com/berth/berth/api/berth/v1"
	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/internal/input/refusal"
	"github.com/berth/berth/internal/server/leader"
	"github.com/berth/berth/internal/wire"
	"github.com/berth/berth/job"
)

// mostInOneStep is the most jobs that are recorded in one step of the writer. They take it about 35 ms.
const mostInOneStep = 1000

// submitInSlices submits jobs as a [cluster.Batch]. The caller must hold batchTurn.
func (s *service) submitInSlices(ctx context.Context, r *berthv1.SubmitRequest, jobs []job.Job, reply *berthv1.SubmitResponse, g *guard) error {
	once, err := identify(ctx, r)
	if err != nil {
		return err
	}
	var batch *cluster.Batch
	first, err := s.leader.Begin(ctx, once, func(c *cluster.Cluster) error {
		if err := g.checkAhead(c); err != nil {
			return err
		}
		batch = c.BeginBatch(caller(ctx), jobs, r.Replace)
		batch.Promise = g.rechecked
		return nil
	})
	if err != nil {
		return err // if the batch has begun, then its commit failed, and that has ended the term
	}
	if batch == nil {
		return proto.Unmarshal(first, reply) // it is a retry
	}

	// From here on it is seen through, even if the caller has gone or their token is revoked.
	ctx = context.WithoutCancel(ctx)
	for done := false; !done; {
		err := persist(cluster.ErrBatchLost, func() error {
			return s.leader.Do(ctx, func(c *cluster.Cluster) (err error) {
				done, err = c.Stage(batch)
				return err
			})
		})
		if err != nil {
			return err
		}
	}
	reply.Submissions = wire.Each(batch.Answers(), wire.EncodeSubmissionWithoutSpec)
	return s.closeBatch(ctx, batch, once, reply)
}

// closeBatch commits the answer with the close, unless another request has taken the id meanwhile.
func (s *service) closeBatch(ctx context.Context, batch *cluster.Batch, once leader.Request, reply *berthv1.SubmitResponse) error {
	answer, err := proto.Marshal(reply)
	if err != nil {
		once.ID = ""
	}
	once.Credential, once.Frees = "", true
	ran := false
	closeOnce := func() error {
		_, err := s.leader.Once(ctx, once, func(c *cluster.Cluster) ([]byte, error) {
			ran = true
			answered, err := c.CloseBatch(batch)
			if len(answered) == 0 {
				return answer, err
			}
			for _, i := range answered {
				reply.Submissions[i] = wire.EncodeSubmissionWithoutSpec(batch.Answers()[i])
			}
			return proto.Marshal(reply)
		})
		return err
	}
	if err = persist(cluster.ErrBatchLost, closeOnce); !ran && (err == nil || refusal.ClassOf(err) == refusal.Conflict) {
		once.ID = ""
		return persist(cluster.ErrBatchLost, closeOnce)
	}
	return err
}

// persist repeats a call that found the writer's queue full. lost is the error of a change that the end of a term has cut short.
func persist(lost error, call func() error) error {
	for {
		switch err := call(); {
		case errors.Is(err, lost), errors.Is(err, leader.ErrNotLeader):
			return fmt.Errorf("%w: %w", leader.ErrUnavailable, lost)
		case !errors.Is(err, leader.ErrBusy):
			return err
		}
	}
}
