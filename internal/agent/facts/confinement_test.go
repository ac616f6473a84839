package facts

import (
	"testing"
	"testing/fstest"

	"github.com/berth/berth/job"
)

func TestCapacityIsWhatTheAgentsCgroupsAllow(t *testing.T) {
	machine := job.Resources{CPU: 64_000, Memory: 256 << 30}
	for name, c := range map[string]struct {
		cgroup string
		files  map[string]string
		want   job.Resources
	}{
		"no cgroups":  {"", nil, machine},
		"no limits":   {"0::/system.slice/berth.service\n", map[string]string{"system.slice/memory.max": "max\n", "system.slice/cpu.max": "max 100000\n"}, machine},
		"a container": {"0::/\n", map[string]string{"memory.max": "4294967296\n", "cpu.max": "150000 100000\n"}, job.Resources{CPU: 1500, Memory: 4 << 30}},
		"the tightest ancestor": {
			"0::/lab.slice/berth.service/berth-agent\n",
			map[string]string{"lab.slice/memory.max": "1073741824\n", "lab.slice/berth.service/memory.max": "4294967296\n", "lab.slice/cpu.max": "12800000 100000\n"},
			job.Resources{CPU: 64_000, Memory: 1 << 30},
		},
		"a container under version 1": {
			"5:memory:/docker/abc\n3:cpu,cpuacct:/docker/abc\n2:cpuset:/\n",
			map[string]string{"memory/memory.limit_in_bytes": "2147483648\n", "cpu/cpu.cfs_quota_us": "200000\n", "cpu/cpu.cfs_period_us": "100000\n"},
			job.Resources{CPU: 2000, Memory: 2 << 30},
		},
		"version 1 with no limits": {
			"5:memory:/\n3:cpu,cpuacct:/\n",
			map[string]string{"memory/memory.limit_in_bytes": "9223372036854771712\n", "cpu/cpu.cfs_quota_us": "-1\n", "cpu/cpu.cfs_period_us": "100000\n"},
			machine,
		},
	} {
		root := fstest.MapFS{"proc/self/cgroup": {Data: []byte(c.cgroup)}}
		for file, text := range c.files {
			root["sys/fs/cgroup/"+file] = &fstest.MapFile{Data: []byte(text)}
		}
		if got := confine(machine, root); got.CPU != c.want.CPU || got.Memory != c.want.Memory {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}
