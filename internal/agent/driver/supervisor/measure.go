package supervisor

import (
	"cmp"
	"runtime"
	"syscall"
	"time"
)

// measure says what an instance used, once all of its processes have been reaped. A cgroup
// knows the peak of their memory together. Without one, the kernel keeps only that of the
// largest, and Linux starts the count of the command at the size of the supervisor.
func measure(group cgroup) (peakMemory int64, cpuTime time.Duration) {
	var children syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_CHILDREN, &children) // it fails only for bad arguments
	unit := int64(1024)
	if runtime.GOOS == "darwin" {
		unit = 1
	}
	largest := unit * int64(children.Maxrss) //nolint:unconvert // it has 32 bits on some systems
	reaped := time.Duration(children.Utime.Nano() + children.Stime.Nano())
	peakMemory, cpuTime = group.used()
	return cmp.Or(peakMemory, largest), cmp.Or(cpuTime, reaped)
}
