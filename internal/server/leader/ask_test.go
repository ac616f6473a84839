package leader

import (
	"context"
	"errors"
	"testing"

	"github.com/berth/berth/fleet"
	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/job"
)

func plan(c *cluster.Cluster, count int) (placed int, err error) {
	answer, err := c.Plan(admin, []job.Job{{Count: count, Hold: true, Resources: job.Resources{CPU: 1}}}, fleet.WhatIf{})
	return len(answer.Placements), err
}

func TestOnlyALongQuestionIsAskedOfACopy(t *testing.T) {
	l := startAlone(t)
	must(t, l.Do(t.Context(), addNode("n1")))
	for copies, count := range []int{10, 60_000} {
		placed := 0
		must(t, l.Ask(t.Context(), "ann", func(c *cluster.Cluster) (err error) {
			placed, err = plan(c, count)
			return err
		}))
		if made := l.Status().Copies; placed != count || made != uint64(copies) {
			t.Errorf("a plan of %d placed %d, and %d copies have been made; want %d", count, placed, made, copies)
		}
	}
}

func TestAnEndlessQuestionHoldsUpNoChangeAndEndsWithItsCaller(t *testing.T) {
	l := startAlone(t)
	must(t, l.Do(t.Context(), addNode("n1")))
	ctx, leave := context.WithCancel(t.Context())
	ended := make(chan error)
	go func() {
		ended <- l.Ask(ctx, "ann", func(c *cluster.Cluster) (err error) {
			for err == nil {
				_, err = plan(c, 100)
			}
			return err
		})
	}()
	eventually(t, "the question has left the writer", func() bool { return l.Status().Copies == 1 })

	must(t, l.Do(t.Context(), submit(job.Job{Name: "real"})))
	must(t, l.Ask(t.Context(), "ann", func(c *cluster.Cluster) error {
		if counts := c.Counts(); counts.Jobs != 1 || counts.Active != 1 {
			t.Errorf("the cluster has %+v; want only the real job", counts)
		}
		return nil
	}))

	leave()
	if err := <-ended; !errors.Is(err, context.Canceled) {
		t.Fatalf("the question ended with %v", err)
	}
}
