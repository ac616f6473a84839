package server

import (
	"context"
	"errors"

	"google.golang.org/protobuf/proto"

	berthv1 "github.com/berth/berth/api/berth/v1"
	"github.com/berth/berth/internal/cluster"
)

// changeFleet is change for a step that calls one command on nodes or attributes, of any size.
func (s *service) changeFleet(ctx context.Context, request changeRequest, reply proto.Message, plan **berthv1.Plan, apply step) error {
	by := caller(ctx)
	return s.previewOrCommit(ctx, request, plan, apply, func(g *guard) error {
		command := g.rechecked.Bind(func(c *cluster.Cluster) error { return apply(c, by) })
		err := s.commit(ctx, request, reply, g, func(c *cluster.Cluster, _ cluster.Caller) error { return c.ChangeFleetAtOnce(command) })
		if errors.Is(err, cluster.ErrLargeChange) {
			return s.changeFleetInSlices(ctx, request, reply, g, command)
		}
		return err
	})
}

// changeFleetInSlices runs a command as a [cluster.FleetChange].
func (s *service) changeFleetInSlices(ctx context.Context, request changeRequest, reply proto.Message, g *guard, command cluster.FleetCommand) error {
	once, err := identify(ctx, request)
	if err != nil {
		return err
	}
	var change *cluster.FleetChange
	first, err := s.leader.Begin(ctx, once, func(c *cluster.Cluster) (err error) {
		if err := g.checkAhead(c); err != nil {
			return err
		}
		change, err = c.BeginFleetChange(command)
		return err
	})
	if err != nil {
		return err // if the change has begun, then its commit failed, and that has ended the term
	}
	if change == nil {
		return proto.Unmarshal(first, reply) // it is a retry
	}

	// From here on it is seen through or dropped, even if the caller has gone.
	lasting := context.WithoutCancel(ctx)
	do := func(fn func(*cluster.Cluster) error) error {
		return persist(cluster.ErrChangeLost, func() error { return s.leader.Do(lasting, fn) })
	}
	accepted := false
	defer func() {
		if !accepted {
			// Only the end of the term can fail this, and that drops the change too.
			_ = do(func(c *cluster.Cluster) error { c.DropFleetChange(change); return nil })
		}
	}()
	err = change.Plan()
	for done := false; !done && err == nil; {
		err = do(func(c *cluster.Cluster) (err error) {
			done, err = c.StageFleetChange(change)
			return err
		})
	}
	if err != nil {
		return err
	}
	answer, err := proto.Marshal(reply)
	if err != nil {
		return err
	}
	once.Frees = true // its room is taken already
	err = persist(cluster.ErrChangeLost, func() error {
		_, err := s.leader.Once(lasting, once, func(c *cluster.Cluster) ([]byte, error) {
			// Work has been placed since the change began.
			if err := c.CheckPremises(g.rechecked); err != nil {
				return nil, err
			}
			err := c.AcceptFleetChange(change)
			accepted = err == nil
			return answer, err
		})
		return err
	})
	if err == nil {
		s.awaitFleet(ctx)
	}
	return err
}

// awaitFleet is awaitAdjustments for the nodes.
func (s *service) awaitFleet(ctx context.Context) {
	for editing := true; editing; {
		editing, _ = read(ctx, s, func(c *cluster.Cluster) (bool, error) { return c.EditingNodes(), nil })
	}
}
