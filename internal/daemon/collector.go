package daemon

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync"
)

// Go lets the heap double between collections. That has a small cluster collect
// every thousand requests, and a large one hold a gigabyte of garbage.
const (
	leastGarbage = 40 << 20
	// Past ampleGarbage, the allowance is a quarter of the live heap.
	ampleGarbage = 192 << 20
	// Go scales its 4 MiB floor by the percentage too, so a smaller heap counts as this.
	smallestHeap = 8 << 20
)

// PaceCollector sets the process's GOGC anew after each collection, unless the operator
// has set it. It is for a process that is a server, and so is for its main to call.
var PaceCollector = sync.OnceFunc(func() {
	if os.Getenv("GOGC") == "" {
		repace(struct{}{})
	}
})

func repace(struct{}) {
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	debug.SetGCPercent(garbagePercent(live[0].Value.Uint64()))
	// The next collection finds this unreachable. It is too large to share a block with a live value.
	runtime.AddCleanup(new([32]byte), repace, struct{}{})
}

func garbagePercent(live uint64) int {
	live = max(live, smallestHeap)
	return int(100 * max(leastGarbage, min(live, ampleGarbage), live/4) / live)
}
