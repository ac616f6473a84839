package simulation

import (
	"flag"
	"maps"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/google/go-cmp/cmp"
)

var (
	seeds = flag.Uint64("seeds", 40, "how many seeds to run")
	first = flag.Uint64("first", 1, "the first of them, so that several processes can share a range")
	seed  = flag.Uint64("seed", 0, "run only this seed, and print its trace")
)

func play(t *testing.T, seed uint64, s sabotage) (w *world) {
	synctest.Test(t, func(*testing.T) { w = run(seed, s) })
	return w
}

func TestInvariantsHold(t *testing.T) {
	if *seed != 0 {
		w := play(t, *seed, none)
		if t.Log(strings.Join(w.trace, "\n")); w.verdict != nil {
			t.Fatal(*w.verdict)
		}
		return
	}
	counts := map[string]int{}
	for seed := *first; seed < *first+*seeds; seed++ {
		w := play(t, seed, none)
		if w.verdict != nil {
			t.Errorf("-seed %d breaks %q: %s", seed, w.verdict.invariant, w.verdict.how)
		}
		for what, n := range w.counts {
			counts[what] += n
		}
	}
	for _, what := range slices.Sorted(maps.Keys(counts)) {
		t.Logf("%9d %s", counts[what], what)
	}
	for _, what := range []string{"write is lost", "write lands unanswered", "write fails and lands later", "node is marked down", "instance is declined", "process starts", "cap is reached", "throttle is reached", "last try starts", "dependant starts", "victim is seen", "replica hands over", "bad replica starts"} {
		if counts[what] == 0 {
			t.Errorf("it never happened that a %s", what)
		}
	}
}

func TestASeedGivesOneHistory(t *testing.T) {
	for seed := *first; seed < *first+max(*seeds/20, 5); seed++ {
		if diff := cmp.Diff(play(t, seed, none).trace, play(t, seed, none).trace); diff != "" {
			t.Fatalf("seed %d:\n%s", seed, diff)
		}
	}
}

// A sabotage is a deliberate fault, which shows that an invariant's check can fail.
type sabotage string

const (
	none         sabotage = ""
	noFence      sabotage = "etcd ignores the fence"
	noIntent     sabotage = "an agent starts a process before its intent is on disk"
	hastyStop    sabotage = "an agent reports a stop before the process has ended"
	noResend     sabotage = "an agent does not say outcomes again on a new stream"
	noCaps       sabotage = "a token's caps do not reach the cluster"
	noThrottle   sabotage = "a throttle is lifted unasked"
	anyEnd       sabotage = "an agent reports a failed process as a success"
	retryUnasked sabotage = "a failed job is retried unasked"
	alwaysReady  sabotage = "an agent says that every probe passes"
)

func TestEachInvariantCatchesAFault(t *testing.T) {
	broken := map[sabotage]invariant{
		noFence: nothingLost, noIntent: startsOnce, hastyStop: fits, noResend: settles, noCaps: withinCaps,
		noThrottle: withinThrottle, anyEnd: afterParent, retryUnasked: withinRetries, alwaysReady: keepsServing,
	}
	for s, want := range broken {
		for seed := uint64(1); ; seed++ {
			if v := play(t, seed, s).verdict; v != nil && v.invariant == want {
				t.Logf("%s: seed %d: %s", s, seed, v.how)
				break
			}
			if seed == 300 {
				t.Fatalf("when %s, no seed breaks %q", s, want)
			}
		}
	}
}
