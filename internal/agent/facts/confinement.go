package facts

import (
	"io/fs"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/berth/berth/job"
)

// confine lowers a machine's capacity to the limits of the cgroups that the agent
// is in, as those of a container or a systemd slice. Its jobs are in them too.
func confine(capacity job.Resources, root fs.FS) job.Resources {
	// number gives 0 for "max", for -1 and for a file that is missing.
	number := func(dir, file string, field int) int64 {
		data, _ := fs.ReadFile(root, path.Join("sys/fs/cgroup", dir, file))
		fields := strings.Fields(string(data))
		if field >= len(fields) {
			return 0
		}
		n, _ := strconv.ParseInt(fields[field], 10, 64)
		return max(n, 0)
	}
	limitMemory := func(bytes int64) {
		if bytes > 0 {
			capacity.Memory = min(capacity.Memory, bytes>>20<<20)
		}
	}
	limitCPU := func(quota, period int64) {
		if quota > 0 && period > 0 {
			capacity.CPU = min(capacity.CPU, 1000*quota/period)
		}
	}
	memberships, _ := fs.ReadFile(root, "proc/self/cgroup") // there are none but on Linux
	for line := range strings.Lines(string(memberships)) {
		fields := strings.SplitN(strings.TrimSpace(line), ":", 3)
		if len(fields) < 3 {
			continue
		}
		controllers := strings.Split(fields[1], ",")
		for _, dir := range ancestors(fields[2]) {
			switch {
			case fields[1] == "":
				limitMemory(number(dir, "memory.max", 0))
				limitCPU(number(dir, "cpu.max", 0), number(dir, "cpu.max", 1))
			case slices.Contains(controllers, "memory"):
				limitMemory(number("memory"+dir, "memory.limit_in_bytes", 0))
			case slices.Contains(controllers, "cpu"):
				limitCPU(number("cpu"+dir, "cpu.cfs_quota_us", 0), number("cpu"+dir, "cpu.cfs_period_us", 0))
			}
		}
	}
	return capacity
}

// ancestors lists a cgroup and all above it. A container may see only its own, mounted as the last of them.
func ancestors(cgroup string) []string {
	dirs := []string{path.Join("/", cgroup)}
	for last := dirs[0]; last != "/"; last = path.Dir(last) {
		dirs = append(dirs, path.Dir(last))
	}
	return dirs
}
