package server

import (
	"context"
	"errors"

	"google.golang.org/protobuf/proto"

	berthv1 "github.com/berth/berth/api/berth/v1"
	"github.com/berth/berth/fleet"
	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/internal/input/refusal"
	"github.com/berth/berth/internal/server/auth"
	"github.com/berth/berth/internal/server/leader"
	"github.com/berth/berth/internal/wire"
	"github.com/berth/berth/report"
)

type changeRequest interface {
	proto.Message
	GetRequestId() string
	GetDryRun() bool
	GetPromise() string
}

// A step makes a change in the leader's loop. It may first be called in any number of dry runs.
type step func(*cluster.Cluster, cluster.Caller) error

// change commits a step, or previews it. The step may fill reply, and plan
// points to the reply's field for a dry run's plan.
func (s *service) change(ctx context.Context, request changeRequest, reply proto.Message, plan **berthv1.Plan, apply step) error {
	return s.previewOrCommit(ctx, request, plan, apply, func(g *guard) error { return s.commit(ctx, request, reply, g, apply) })
}

// commit makes a change in one step.
func (s *service) commit(ctx context.Context, request changeRequest, reply proto.Message, g *guard, apply step) error {
	by := caller(ctx)
	once, err := identify(ctx, request)
	if err != nil {
		return err
	}
	fresh, adjustments := false, 0
	answer, err := s.leader.Once(ctx, once, func(c *cluster.Cluster) ([]byte, error) {
		if err := g.check(c); err != nil {
			return nil, err
		}
		before := c.Adjustments()
		if err := apply(c, by); err != nil {
			return nil, err
		}
		fresh = true
		if c.Adjustments() > before {
			adjustments = c.Adjustments()
		}
		if once.ID == "" {
			return nil, nil
		}
		return proto.Marshal(reply)
	})
	if err != nil {
		return err
	}
	if !fresh {
		return proto.Unmarshal(answer, reply)
	}
	s.awaitAdjustments(ctx, adjustments)
	return nil
}

// awaitAdjustments holds back the answer to a large change until the instances show it, as they do that of a
// small one. Each look takes a turn of the writer. The change is stored whatever happens here.
func (s *service) awaitAdjustments(ctx context.Context, count int) {
	for done := count == 0; !done; {
		err := s.leader.Do(ctx, func(c *cluster.Cluster) error {
			done = c.Adjusted(count)
			return nil
		})
		if err != nil {
			return
		}
	}
}

// identify gives what the leader needs to know a request again.
func identify(ctx context.Context, request changeRequest) (once leader.Request, err error) {
	identity, _ := auth.FromContext(ctx)
	once = leader.Request{Caller: identity.Caller().Name, ID: request.GetRequestId(), Frees: frees(request), Credential: identity.RecordKey()}
	if once.ID != "" {
		once.Body, err = proto.MarshalOptions{Deterministic: true}.MarshalAppend([]byte(proto.MessageName(request)), request)
	}
	return once, err
}

// frees picks the changes that a nearly full store still takes, as they are the way back.
func frees(request changeRequest) bool {
	switch r := request.(type) {
	case *berthv1.StopRequest, *berthv1.RemoveNodesRequest, *berthv1.CordonRequest:
		return true
	case *berthv1.ChangeAttributesRequest:
		return r.Change.Operation == string(fleet.Remove)
	}
	return false
}

// changeWithPlan is change for a step whose reply has a plan on a real run too.
func (s *service) changeWithPlan(ctx context.Context, request changeRequest, reply proto.Message, plan **berthv1.Plan, apply step) error {
	if err := s.planAhead(ctx, request, plan, apply); err != nil {
		return err
	}
	return s.change(ctx, request, reply, plan, apply)
}

// planAhead fills in the plan of a real run, unless that takes too long.
func (s *service) planAhead(ctx context.Context, request changeRequest, plan **berthv1.Plan, apply step) error {
	if request.GetDryRun() {
		return nil
	}
	brief, cancel := context.WithTimeoutCause(ctx, longestAside, errAsideTooLong)
	defer cancel()
	ahead, err := ask(brief, s, func(c *cluster.Cluster) (report.Plan, error) {
		return c.Preview(func() error { return apply(c, caller(ctx)) })
	})
	*plan = wire.EncodePlan(ahead)
	switch {
	case errors.Is(err, errAsideTooLong), errors.Is(err, leader.ErrTooManyQuestions):
		(*plan).Omitted = true
	case err != nil && refusal.ClassOf(err) == 0: // a refusal is left to the change itself, as a retry must get the first answer
		return err
	}
	return nil
}
