package leader

import (
	"context"
	"errors"
	"slices"
	"testing"
	"testing/synctest"
)

func TestAskersAreServedInRotation(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		turn, proceed := newFairTurn(0), make(chan struct{})
		var served []string
		for _, asker := range []string{"ann", "ann", "ann", "ann", "bob", "bob", "cy"} {
			go func() {
				_ = turn.take(t.Context(), asker, func() error {
					<-proceed
					served = append(served, asker)
					return nil
				})
			}()
			synctest.Wait()
		}
		for range 7 {
			proceed <- struct{}{}
			synctest.Wait()
		}
		want := []string{"ann", "bob", "cy", "ann", "bob", "ann", "ann"}
		if !slices.Equal(served, want) || len(turn.queues) > 0 {
			t.Errorf("served %v, with %d queues left; want %v, and none", served, len(turn.queues), want)
		}
	})
}

func TestOnlyTheAskerAtTheLimitIsRefused(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		turn := newFairTurn(2)
		// ask gives the outcome of a call that holds the turn until ctx ends.
		ask := func(ctx context.Context, asker string) <-chan error {
			outcome := make(chan error, 1)
			go func() { outcome <- turn.take(ctx, asker, func() error { <-ctx.Done(); return nil }) }()
			synctest.Wait()
			return outcome
		}
		second, giveUp := context.WithCancel(t.Context())
		ask(t.Context(), "ann")
		ask(second, "ann")
		if err := <-ask(t.Context(), "ann"); !errors.Is(err, ErrTooManyQuestions) {
			t.Errorf("a third call got %v", err)
		}
		if len(ask(t.Context(), "bob")) > 0 {
			t.Error("another asker was refused")
		}
		giveUp()
		synctest.Wait()
		if len(ask(t.Context(), "ann")) > 0 {
			t.Error("a call that had given up still counted")
		}
	})
}
