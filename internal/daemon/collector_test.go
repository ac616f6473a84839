package daemon

import (
	"runtime"
	"runtime/metrics"
	"testing"
	"time"
)

func TestGarbageAllowedFollowsTheHeap(t *testing.T) {
	for mib, want := range map[uint64]int{0: 500, 20: 200, 40: 200, 96: 200, 192: 100, 384: 50, 768: 25, 1 << 16: 25} {
		if got := garbagePercent(mib<<20, mib<<20); got != want {
			t.Errorf("with %d MiB live, GOGC is %d; want %d", mib, got, want)
		}
	}
}

func TestAGrowingHeapIsCollectedLessOften(t *testing.T) {
	for before, want := range map[uint64]int{2000: 25, 950: 25, 900: 40, 800: 80, 100: 100} {
		if got := garbagePercent(before<<20, 1000<<20); got != want {
			t.Errorf("from %d MiB live to 1,000, GOGC is %d; want %d", before, got, want)
		}
	}
}

func TestCollectorIsPacedAfterEachCollection(t *testing.T) {
	repace(0)
	// Its pages are never touched, so it takes no real memory.
	large := make([]byte, 4*ampleGarbage)
	percent := []metrics.Sample{{Name: "/gc/gogc:percent"}}
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); {
		runtime.GC()
		if metrics.Read(percent); percent[0].Value.Uint64() == 25 {
			runtime.KeepAlive(large)
			return
		}
	}
	t.Fatalf("GOGC stayed at %d", percent[0].Value.Uint64())
}
