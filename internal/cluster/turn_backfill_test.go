package cluster_test

import (
	"fmt"
	"regexp"
	"testing"
	"time"

	"github.com/berth/berth/internal/cluster"
)

// reserveBehind has bob's job of eight GPUs reserve behind one of ann's that takes four hours.
func (f *farm) reserveBehind(fields string) {
	f.add(ann, "busy", 4*time.Hour, oneGPU+fields)
	f.add(bob, "wide", time.Hour, allGPUs)
	f.wait(5 * time.Minute)
	f.expectReserved("wide", "n1")
}

// practise gives an owner a history of runs of one program, and starts the story's clock again.
func (f *farm) practise(by cluster.Caller, program string, takes time.Duration) {
	f.add(by, "past-"+program, takes, "count: 3, command: ["+program+"], "+oneGPU)
	f.wait(takes)
	f.began = f.now
}

func TestWorkWhoseLimitEndsInTimeUsesReservedRoom(t *testing.T) {
	onFarm(t, oneGPUNode, func(f *farm) {
		f.reserveBehind(", timeLimit: 4h")
		bound := f.startsBy(f.queued("wide"))
		f.add(cyd, "long", day, oneGPU+", timeLimit: 24h")
		f.add(cyd, "unknown", time.Minute, oneGPU)
		f.add(cyd, "slow-to-stop", time.Hour, oneGPU+", timeLimit: 1h, stopGrace: 12h")
		f.add(cyd, "short", forever, "count: 100, "+oneGPU+", timeLimit: 50m")
		for name, active := range map[string]int{"long": 0, "unknown": 0, "slow-to-stop": 0, "short": 7} {
			f.expectActive(name, active)
		}
		f.wait(3 * time.Hour)
		f.expectActive("short", 7)
		f.wait(bound)
		f.expectStart("wide", 4*time.Hour, bound)
	})
}

func TestTheTimeLimitThatIsOfferedDoesStartTheJob(t *testing.T) {
	onFarm(t, oneGPUNode, func(f *farm) {
		f.reserveBehind(", timeLimit: 4h")
		f.add(cyd, "unlimited", time.Hour, oneGPU)
		offer := regexp.MustCompile(`with --time-limit (\w+) it starts now`).FindStringSubmatch(f.job("unlimited").Reason)
		if offer == nil {
			f.t.Fatalf("no limit is offered: %s", f.job("unlimited").Reason)
		}
		f.contains(f.explain("unlimited").Mends, offer[0])
		f.add(cyd, "limited", time.Hour, oneGPU+", timeLimit: "+offer[1])
		f.expectActive("limited", 1)
	})
}

func TestWorkThatHasBeenShortUsesReservedRoom(t *testing.T) {
	for _, limit := range []string{"", ", timeLimit: 4h"} {
		onFarm(t, oneGPUNode, func(f *farm) {
			f.practise(ann, "work", 4*time.Hour)
			f.practise(cyd, "train", day)
			f.practise(cyd, "test", 10*time.Minute)
			f.reserveBehind(limit)
			f.add(cyd, "train", day, "command: [train], "+oneGPU)
			f.add(dee, "stranger", 10*time.Minute, "command: [test], "+oneGPU)
			f.add(cyd, "test", 10*time.Minute, "count: 50, command: [test], "+oneGPU)
			f.expectActive("train", 0)
			f.expectActive("stranger", 0)
			f.expectActive("test", 7)
			f.wait(5 * time.Hour)
			f.expectStart("wide", 4*time.Hour, 4*time.Hour)
		})
	}
}

func TestWrongGuessesKillNothingAndDelayTheHolderByOneRunAtMost(t *testing.T) {
	onFarm(t, oneGPUNode, func(f *farm) {
		const really = 6 * time.Hour
		f.practise(ann, "work", 4*time.Hour)
		for i := range 16 {
			f.practise(cluster.Caller{Name: fmt.Sprint("u", i)}, fmt.Sprint("p", i), 10*time.Minute)
		}
		f.reserveBehind("")
		for i := range 16 {
			f.add(cluster.Caller{Name: fmt.Sprint("u", i)}, fmt.Sprint("guess", i), really, fmt.Sprintf("command: [p%d], %s", i, oneGPU))
			f.wait(time.Hour)
		}
		f.expectStart("guess0", 0, 5*time.Minute)
		f.expectStates("guess0", "SUCCEEDED")
		f.expectStart("wide", really, 4*time.Hour+really)
	})
}

func TestABoundIsNotGivenUpForAGuess(t *testing.T) {
	onFarm(t, twoGPUNodes, func(f *farm) {
		f.add(ann, "limited", 4*time.Hour, "resources: {gpu: 5}, timeLimit: 4h")
		f.add(ann, "brief", 10*time.Minute, "resources: {gpu: 5}, timeLimit: 9h")
		f.add(bob, "wide", time.Hour, allGPUs)
		f.wait(5 * time.Minute)
		bound := f.startsBy(f.queued("wide"))
		// This looks as if it will leave n2 long before n1 is free.
		f.add(dee, "unlimited", day, oneGPU+", affinities: [{on: NODE_ID=n2}]")
		f.wait(10 * time.Minute)
		f.add(ann, "long", day, "count: 3, "+oneGPU+", timeLimit: 24h, affinities: [{on: NODE_ID=n1}]")
		f.wait(2 * day)
		f.expectStart("wide", 4*time.Hour, bound)
	})
}

func TestAnOwnersLaterJobsDoNotTakeTheCapThatTheirReservationNeeds(t *testing.T) {
	onFarm(t, twoGPUNodes, func(f *farm) {
		capped := withGPUCap(bob, 8)
		f.add(ann, "soon", 4*time.Hour, "resources: {gpu: 5}, timeLimit: 4h")
		f.add(ann, "late", 2*day, "resources: {gpu: 5}, timeLimit: 48h")
		f.add(capped, "wide", time.Hour, allGPUs)
		f.wait(5 * time.Minute)
		bound := f.startsBy(f.queued("wide"))
		f.add(capped, "long", day, oneGPU+", timeLimit: 24h")
		f.wait(2 * day)
		f.expectStart("wide", 4*time.Hour, bound)
	})
}
