package cluster_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/internal/input/refusal"
	"github.com/berth/berth/report"
)

var (
	cyd = cluster.Caller{Name: "cyd"}
	dee = cluster.Caller{Name: "dee"}

	oneGPUNode  = []string{"n1 cpu=64 gpu=8"}
	twoGPUNodes = []string{"n1 cpu=64 gpu=8", "n2 cpu=64 gpu=8"}
)

const (
	oneGPU  = "resources: {gpu: 1}"
	allGPUs = "resources: {gpu: 8}"
)

func TestTheFirstFreeGPUGoesToTheUserWhoHasNone(t *testing.T) {
	for _, limit := range []string{"", ", timeLimit: 2h"} {
		onFarm(t, oneGPUNode, func(f *farm) {
			f.add(ann, "flood", time.Hour, "count: 40, "+oneGPU+limit)
			f.wait(30 * time.Minute)
			f.add(bob, "one", day, oneGPU+", timeLimit: 48h")
			f.expectQueue("one", "flood")
			f.contains(f.job("flood").Reason, "one is ahead, as bob has used less of their share than ann")
			f.wait(time.Hour)
			f.expectStart("one", time.Hour, time.Hour)
		})
	}
}

func TestTheFirstFreeGPUGoesToAUserWhoHasOnlyJustAsked(t *testing.T) {
	onFarm(t, oneGPUNode, func(f *farm) {
		f.add(ann, "flood", time.Hour, "count: 40, "+oneGPU)
		f.wait(time.Hour - time.Second)
		f.add(bob, "one", time.Hour, oneGPU)
		f.wait(2 * time.Hour)
		f.expectStart("one", time.Hour, time.Hour)
	})
}

func TestUseIsChargedFromTheMomentOfPlacement(t *testing.T) {
	onFarm(t, nil, func(f *farm) {
		f.add(ann, "a", forever, "count: 20, "+oneGPU)
		f.add(bob, "b", forever, "count: 20, "+oneGPU)
		f.join(oneGPUNode[0])
		f.expectActive("a", 4)
		f.expectActive("b", 4)
	})
}

func TestUseHalvesInAWeek(t *testing.T) {
	// A week after ann's 10 hours, they count as 5.
	for hours, want := range map[time.Duration][]string{4: {"b", "a"}, 6: {"a", "b"}} {
		onFarm(t, oneGPUNode, func(f *farm) {
			f.add(ann, "past", 10*time.Hour, "command: [past], "+allGPUs)
			f.wait(7*day + 5*time.Hour - hours*time.Hour/2)
			f.add(bob, "recent", hours*time.Hour, "command: [past], "+allGPUs)
			f.wait(hours * time.Hour)
			f.add(cyd, "busy", forever, allGPUs)
			f.add(ann, "a", time.Hour, oneGPU)
			f.add(bob, "b", time.Hour, oneGPU)
			f.expectQueue(want...)
		})
	}
}

func TestUseIsThatOfTheDominantResource(t *testing.T) {
	onFarm(t, oneGPUNode, func(f *farm) {
		f.add(ann, "half-the-gpus", forever, "resources: {gpu: 4, cpu: 1, memory: 1Gi}")
		f.add(bob, "a-third-of-each", forever, "resources: {gpu: 3, cpu: 24, memory: 6Gi}")
		f.wait(time.Hour)
		f.add(ann, "a", time.Hour, "resources: {gpu: 2}")
		f.add(bob, "b", time.Hour, "resources: {gpu: 2}")
		f.expectQueue("b", "a")
	})
}

func TestRoomIsSharedAmongTeamsAndThenTheirMembers(t *testing.T) {
	type owner struct {
		team        string
		share, gets int
	}
	for name, c := range map[string]struct {
		visionShare int
		owners      []owner
	}{
		"a team gains nothing by its size": {1, []owner{{"vision", 1, 4}, {"vision", 1, 4}, {"vision", 1, 4}, {"speech", 1, 12}}},
		"a lone owner stands as a team":    {1, []owner{{"vision", 1, 6}, {"vision", 1, 6}, {"", 1, 12}}},
		"owners' shares":                   {1, []owner{{"", 3, 18}, {"", 1, 6}}},
		"a member's share is of the team":  {1, []owner{{"vision", 3, 9}, {"vision", 1, 3}, {"speech", 1, 12}}},
		"teams' shares":                    {2, []owner{{"vision", 1, 8}, {"vision", 1, 8}, {"speech", 1, 8}}},
	} {
		t.Run(name, func(t *testing.T) {
			onFarm(t, nil, func(f *farm) {
				f.must(f.SetTeam("admin", "vision", c.visionShare))
				for i, o := range c.owners {
					name := fmt.Sprint("u", i)
					f.add(cluster.Caller{Name: name}, name, forever, "count: 30, "+oneGPU)
					f.setOwner(name, o.team, o.share)
				}
				f.join("n1 cpu=64 gpu=24")
				for i, o := range c.owners {
					f.expectActive(fmt.Sprint("u", i), o.gets)
				}
			})
		})
	}
}

func TestAPriorityOrdersOnlyItsOwnersJobsUnlessTheTokenHasAMaximum(t *testing.T) {
	onFarm(t, oneGPUNode, func(f *farm) {
		trusted := cluster.Caller{Name: "cyd", Caps: cluster.Caps{MaxPriority: new(5)}}
		f.add(ann, "a-busy", time.Hour, "resources: {gpu: 4}")
		f.add(trusted, "c-busy", time.Hour, "resources: {gpu: 4}")
		f.add(ann, "plain", time.Hour, allGPUs)
		f.add(ann, "pushy", time.Hour, allGPUs+", priority: 2000000000")
		f.add(dee, "humble", time.Hour, allGPUs+", priority: -1")
		f.add(bob, "newcomer", time.Hour, allGPUs)
		f.add(trusted, "urgent", time.Hour, allGPUs+", priority: 1")
		f.expectQueue("urgent", "newcomer", "pushy", "plain", "humble")

		f.refused(f.SetPriority(trusted, "urgent", 6), refusal.Denied, "use 5 or less")
		f.must(f.SetPriority(ann, "pushy", 0))
		f.follow()
		order := []string{"urgent", "newcomer", "plain", "pushy", "humble"}
		f.expectQueue(order...)
		f.wait(day)
		for i, name := range order {
			at := time.Duration(i+1) * time.Hour
			f.expectStart(name, at, at)
		}
	})
}

func TestAJobThatHasWaitedLongGoesFirstWhateverItsOwnersUse(t *testing.T) {
	onFarm(t, oneGPUNode, func(f *farm) {
		f.add(ann, "past", 10*day, allGPUs)
		f.wait(10*day - time.Hour)
		f.add(ann, "wide", time.Hour, allGPUs)
		// Someone who has used nothing is always waiting.
		for i := 0; i < 30 && f.startOf("wide") == forever; i++ {
			f.add(cluster.Caller{Name: fmt.Sprint("u", i)}, fmt.Sprint("j", i), 6*time.Hour, allGPUs)
			f.wait(6 * time.Hour)
		}
		f.expectStart("wide", 10*day+12*time.Hour, 14*day)
	})
}

func TestAnOldFloodDoesNotShutANewcomerOut(t *testing.T) {
	onFarm(t, oneGPUNode, func(f *farm) {
		f.add(ann, "flood", day, "count: 80, "+oneGPU)
		f.wait(5*day + time.Hour)
		f.add(bob, "one", time.Hour, oneGPU)
		f.wait(day)
		f.expectStart("one", 6*day, 6*day)
	})
}

func TestTheQueueGivesPositionsReasonsAndTimes(t *testing.T) {
	onFarm(t, oneGPUNode, func(f *farm) {
		f.add(ann, "busy", 2*time.Hour, "resources: {gpu: 6}, timeLimit: 2h")
		f.add(bob, "wide", time.Hour, allGPUs+", timeLimit: 1h")
		f.wait(5 * time.Minute)
		f.add(ann, "next", time.Hour, oneGPU+", timeLimit: 9h")
		f.add(ann, "never", time.Hour, "affinities: [{on: ssd}]")
		f.expectQueue("wide", "next", "never")

		wide, next, never := f.queued("wide"), f.queued("next"), f.queued("never")
		if wide.Owner != "bob" || wide.Position != 1 || next.Position != 2 || next.StartsBy != nil || never.StartsAbout != nil {
			f.t.Fatalf("the queue is %+v", queueOf(f.Cluster))
		}
		f.contains(wide.Reason, "room is reserved for it on n1, and it starts within")
		f.contains(next.Reason, "wide is ahead")
		mine := f.Queue(ann, cluster.QueueQuery{Owner: "ann", Limit: 1})
		if len(mine.Jobs) != 1 || mine.Jobs[0].Position != 2 || mine.Omitted != 1 {
			f.t.Fatalf("the first of ann's is %+v", mine)
		}

		bound := f.startsBy(f.queued("wide"))
		f.wait(day)
		f.expectStart("wide", 2*time.Hour, bound)
		for _, entry := range []report.Queued{wide, next} {
			about := entry.StartsAbout.Sub(f.began)
			f.expectStart(entry.Job, about-time.Minute, about+time.Minute)
		}
	})
}

func TestNoShapeOfFloodKeepsANewcomerWaitingPastTheNextEnding(t *testing.T) {
	const takes = 4 * time.Hour
	for name, c := range map[string]struct {
		node, flood string
		age         time.Duration
		others      bool
	}{
		"two old floods":     {"n1 cpu=64 gpu=8", oneGPU, 3 * day, true},
		"a small machine":    {"n1 cpu=64 gpu=4", oneGPU, 3 * day, false},
		"larger jobs":        {"n1 cpu=64 gpu=8", "resources: {gpu: 2}", 3 * day, false},
		"room that is spare": {"n1 cpu=64 gpu=8", "resources: {gpu: 3}", time.Hour, false},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFarm(labOf(t, c.node))
			f.add(dee, "stagger", takes/2, "resources: {gpu: 2}")
			f.add(ann, "flood", takes, "count: 300, "+c.flood)
			if c.others {
				f.add(cyd, "second", takes, "count: 300, "+c.flood)
			}
			asked := c.age + 10*time.Minute
			f.wait(asked)
			f.add(bob, "one", time.Hour, oneGPU)
			f.wait(2 * takes)
			f.expectStart("one", asked, asked+takes)
		})
	}
}

func TestOneOwnerCannotHaveEveryReservation(t *testing.T) {
	l := labOf(t)
	for i := range 70 {
		l.join(fmt.Sprintf("n%d slot=%d", i, i))
		_, err := l.Submit(ann, l.jobs(fmt.Sprintf("count: 2, resources: {cpu: 4}, affinities: [{on: slot=%d}]", i)), false)
		l.must(err)
	}
	l.pass(5 * time.Minute)
	if held := len(l.Snapshot().Reservations); held != 64 {
		t.Fatalf("she has %d", held)
	}
}
