package daemon

import (
	"runtime"
	"runtime/metrics"
	"testing"
	"time"
)

func TestGarbageAllowedFollowsTheHeap(t *testing.T) {
	for mib, want := range map[uint64]int{0: 500, 20: 200, 40: 100, 192: 100, 384: 50, 768: 25, 1 << 16: 25} {
		if got := garbagePercent(mib << 20); got != want {
			t.Errorf("with %d MiB live, GOGC is %d; want %d", mib, got, want)
		}
	}
}

func TestCollectorIsPacedAfterEachCollection(t *testing.T) {
	repace(struct{}{})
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
