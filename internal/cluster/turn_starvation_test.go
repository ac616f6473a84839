package cluster_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/internal/input/refusal"
	"github.com/berth/berth/report"
)

// stagger starts count jobs of an hour, evenly over an hour, so that they never end together.
func (f *farm) stagger(by cluster.Caller, stem string, count int, fields string) {
	for i := range count {
		f.add(by, fmt.Sprint(stem, i), time.Hour, fields)
		f.wait(time.Hour/time.Duration(count) - time.Second)
	}
}

func TestEveryPoolGetsAReservation(t *testing.T) {
	onFarm(t, []string{"n1 gpu=8 model=a", "n2 gpu=8 model=b"}, func(f *farm) {
		const onA, onB = ", affinities: [{on: model=a}]", ", affinities: [{on: model=b}]"
		f.add(ann, "busy-a", time.Hour, oneGPU+onA)
		f.add(ann, "busy-b", 2*time.Hour, oneGPU+onB)
		f.add(bob, "wide-a", time.Hour, allGPUs+onA)
		f.add(cyd, "wide-b", time.Hour, allGPUs+onB)
		f.wait(5 * time.Minute)
		f.expectReserved("wide-a", "n1")
		f.expectReserved("wide-b", "n2")
		f.add(ann, "flood", day, "command: [other], count: 40, "+oneGPU)
		f.wait(3 * time.Hour)
		f.expectStart("wide-a", time.Hour, time.Hour)
		f.expectStart("wide-b", 2*time.Hour, 2*time.Hour)
	})
}

func TestAGangIsNotStarved(t *testing.T) {
	onFarm(t, twoGPUNodes, func(f *farm) {
		f.stagger(ann, "s", 8, "resources: {gpu: 2}")
		f.add(bob, "gang", time.Hour, "gang: true, count: 2, "+allGPUs)
		f.add(ann, "flood", time.Hour, "count: 60, resources: {gpu: 2}")
		f.wait(20 * time.Minute)
		f.expectReserved("gang", "n1", "n2")
		f.wait(4 * time.Hour)
		f.expectStart("gang", time.Hour, 4*time.Hour)
	})
}

func TestAJobThatMindsItsNeighboursIsNotStarved(t *testing.T) {
	for _, rule := range []string{"affinities: [{not-with: noisy}]", "affinities: [{not-with: noisy, scope: rack}]", "limits: [{match: noisy, max: 0}]"} {
		onFarm(t, []string{"n1 rack=a", "n2 rack=a"}, func(f *farm) {
			const noisy = "labels: [noisy], resources: {cpu: 1}, strategy: spread"
			f.stagger(ann, "before", 6, noisy)
			f.add(bob, "quiet", time.Hour, rule)
			f.stagger(ann, "after", 6, noisy)
			f.stagger(ann, "later", 6, noisy)
			f.stagger(ann, "last", 6, noisy)
			f.expectStart("quiet", time.Hour, 4*time.Hour-time.Minute)
		})
	}
}

func TestNoReservationIsMadeBehindWorkThatWillNotEnd(t *testing.T) {
	for _, lasting := range []string{"restart: always", "hold: true, restart: always"} {
		onFarm(t, oneGPUNode, func(f *farm) {
			f.add(ann, "lasting", forever, oneGPU+", "+lasting)
			f.add(bob, "wide", time.Hour, allGPUs)
			f.wait(3 * day)
			f.expectReserved("wide")
			f.add(ann, "small", day, "count: 7, "+oneGPU)
			f.expectActive("small", 7)
		})
	}
}

func TestAReservationMovesOffANodeThatIsDownOrCordoned(t *testing.T) {
	for _, lose := range []func(*farm){
		func(f *farm) { f.MarkDown([]string{"n1"}) },
		func(f *farm) { f.must(f.Cordon(admin, []string{"n1"}, true)) },
	} {
		onFarm(t, twoGPUNodes, func(f *farm) {
			f.add(ann, "soon", 2*time.Hour, "resources: {gpu: 5}, timeLimit: 2h")
			f.add(ann, "late", 5*time.Hour, "resources: {gpu: 5}, timeLimit: 5h")
			f.add(bob, "wide", time.Hour, allGPUs)
			f.wait(5 * time.Minute)
			f.expectReserved("wide", "n1")
			lose(f)
			f.follow()
			f.expectReserved("wide", "n2")
			if bound := f.startsBy(f.queued("wide")); bound < 5*time.Hour {
				f.t.Fatalf("it is to start by %s, before the work on n2 must end", bound)
			}
		})
	}
}

func TestACapQueuesASweepAndRefusesOnlyWhatCouldNeverRun(t *testing.T) {
	onFarm(t, twoGPUNodes, func(f *farm) {
		capped := withGPUCap(ann, 10)
		f.add(capped, "sweep", time.Hour, "count: 40, "+oneGPU)
		f.contains(f.job("sweep").Reason, "ann has a cap of gpu=10, and holds 10")
		f.contains(f.queued("sweep").Cause, string(report.CauseCapped))
		f.add(capped, "no-gpu", time.Hour, "resources: {cpu: 1}")
		f.expectActive("no-gpu", 1)
		f.add(bob, "other", time.Hour, "count: 6, "+oneGPU)
		f.expectActive("other", 6)
		for range 4 {
			f.expectActive("sweep", 10)
			f.wait(time.Hour)
		}
		f.contains(f.job("sweep").State, "SUCCEEDED")

		_, err := f.Submit(capped, f.jobs("gang: true, count: 11, "+oneGPU), false)
		f.refused(err, refusal.Denied, "could never run")
		_, err = f.Submit(capped, f.jobs("count: 100000", "count: 100000", "count: 100000"), false)
		f.refused(err, refusal.TooLarge, "for one user")
	})
}

func TestAnAdminsNewCapBindsWaitingWorkAndStopsNothing(t *testing.T) {
	onFarm(t, oneGPUNode, func(f *farm) {
		setCap := func(gpus int64) {
			f.must(f.SetOwner("admin", cluster.OwnerChange{Name: "ann", Caps: cluster.OwnerCaps{Resources: map[string]int64{"gpu": 1000 * gpus}}}))
			f.follow()
		}
		f.add(withGPUCap(ann, 2), "sweep", time.Hour, "count: 20, "+oneGPU)
		setCap(6)
		f.expectActive("sweep", 6)
		setCap(1)
		f.expectActive("sweep", 6)
		f.wait(time.Hour)
		f.expectActive("sweep", 1)
	})
}

func TestSmallJobsDoNotStarveALargeOneUnderACap(t *testing.T) {
	onFarm(t, twoGPUNodes, func(f *farm) {
		capped := withGPUCap(ann, 4)
		f.stagger(capped, "s", 4, oneGPU)
		f.add(capped, "large", time.Hour, "resources: {gpu: 4}")
		f.add(capped, "flood", time.Hour, "count: 40, "+oneGPU)
		f.wait(20 * time.Minute)
		f.contains(f.job("flood").Reason, "the rest is kept for large")
		f.wait(2 * time.Hour)
		f.expectStart("large", time.Hour, 2*time.Hour+5*time.Minute)
	})
}

// The large job is within the cap when it comes, so at first it waits only for room.
func TestSmallJobsDoNotStarveALargeOneThatWaitsForRoomAndThenForItsCap(t *testing.T) {
	onFarm(t, oneGPUNode, func(f *farm) {
		capped := withGPUCap(ann, 8)
		f.add(bob, "busy", time.Hour, oneGPU)
		f.add(capped, "large", time.Hour, allGPUs)
		for round := range 4 {
			f.stagger(capped, fmt.Sprint("s", round, "-"), 3, oneGPU)
		}
		f.expectStart("large", time.Hour, 2*time.Hour)
	})
}

func TestACapIsNotKeptForAJobThatWaitsBehindAService(t *testing.T) {
	onFarm(t, oneGPUNode, func(f *farm) {
		capped := withGPUCap(ann, 8)
		f.add(bob, "service", forever, oneGPU+", restart: always")
		f.add(capped, "first", time.Hour, oneGPU)
		f.add(capped, "large", time.Hour, allGPUs)
		f.wait(5 * time.Minute)
		f.add(capped, "small", time.Hour, oneGPU)
		f.wait(2 * time.Hour)
		f.expectStart("small", 0, time.Hour+time.Minute)
	})
}
