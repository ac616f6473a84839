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
		repace(0)
	}
})

// repace is told what was live after the collection before the last.
func repace(before uint64) {
	sample := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(sample)
	live := sample[0].Value.Uint64()
	debug.SetGCPercent(garbagePercent(before, live))
	// The next collection finds this unreachable. It is too large to share a block with a live value.
	runtime.AddCleanup(new([32]byte), repace, live)
}

// garbagePercent is patient with a heap that is growing fast. Little of what is new there
// is garbage, so frequent collections would cost much and free little.
func garbagePercent(before, live uint64) int {
	growth := live - min(before, live)
	live = max(live, smallestHeap)
	steady := max(leastGarbage, min(2*live, ampleGarbage), live/4)
	growing := min(4*growth, live)
	return int(100 * max(steady, growing) / live)
}
