package supervisor

import (
	"cmp"
	"runtime"
	"syscall"
	"time"
)

// usage is what the processes that a supervisor has reaped for one instance used.
type usage struct {
	// largest is the peak memory of any one. Linux starts the count of the command at the size of the supervisor.
	largest int64
	cpuTime time.Duration
}

// add counts a child, with the descendants that it has reaped itself.
func (u *usage) add(child *syscall.Rusage) {
	unit := int64(1024)
	if runtime.GOOS == "darwin" {
		unit = 1
	}
	u.largest = max(u.largest, unit*int64(child.Maxrss)) //nolint:unconvert // it has 32 bits on some systems
	u.cpuTime += time.Duration(child.Utime.Nano() + child.Stime.Nano())
}

// measure says what an instance used, once all of its processes have been reaped. A cgroup
// knows the peak of their memory together. Without one, the kernel keeps only that of the largest.
func measure(group cgroup, reaped usage) (peakMemory int64, cpuTime time.Duration) {
	peakMemory, cpuTime = group.used()
	return cmp.Or(peakMemory, reaped.largest), cmp.Or(cpuTime, reaped.cpuTime)
}
