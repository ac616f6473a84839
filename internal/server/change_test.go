package server

import (
	"context"
	"sync"
	"testing"

	berthv1 "github.com/berth/berth/api/berth/v1"
	"github.com/berth/berth/fleet"
	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/internal/server/auth"
	"github.com/berth/berth/internal/server/leader"
	"github.com/berth/berth/job"
)

func TestAChangeGoesAheadWithoutAPlanThatTakesTooLong(t *testing.T) {
	s := &service{leader: startLeader(t, leader.Config{})}
	var running sync.WaitGroup
	defer running.Wait()
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	// The change is refused unless its caller's token, here one with no id, is stored.
	if err := s.leader.Update(ctx, func(tx leader.Tx) error { tx.Put(auth.Identity{}.RecordKey(), []byte("token")); return nil }); err != nil {
		t.Fatal(err)
	}
	planLarge := func(c *cluster.Cluster) error {
		_, err := c.Plan(cluster.Caller{}, []job.Job{{Count: job.MaxCount, Hold: true}}, fleet.WhatIf{})
		return err
	}
	isLong := make(chan struct{})
	running.Go(func() {
		_ = s.leader.Ask(ctx, "ann", func(c *cluster.Cluster) error {
			err := planLarge(c) // the writer abandons this, so only the copy gets further
			close(isLong)
			<-ctx.Done()
			return err
		})
	})
	<-isLong

	reply, calls := &berthv1.RebalanceResponse{}, 0
	err := s.changeWithPlan(ctx, &berthv1.RebalanceRequest{}, reply, &reply.Plan, func(c *cluster.Cluster, _ cluster.Caller) error {
		calls++
		if calls == 1 {
			return planLarge(c)
		}
		return nil
	})
	if err != nil || calls != 2 || !reply.Plan.Omitted {
		t.Fatalf("got the plan %v and the error %v, after %d calls", reply.Plan, err, calls)
	}
}
