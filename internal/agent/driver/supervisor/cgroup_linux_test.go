package supervisor

import (
	"crypto/rand"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
)

func layOut(t *testing.T, dir string, files map[string]string) {
	t.Helper()
	for name, text := range files {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
	}
}

// What systemd and the kernel make of these choices is tested in e2e/kernel.
func TestDelegateTakesOnlyACgroupThatIsTheAgents(t *testing.T) {
	t.Setenv("PATH", t.TempDir()) // so that this machine's systemd is not asked
	self := strconv.Itoa(os.Getpid())
	serviceMend := "DelegateSubgroup=berth-agent and systemd 254"
	if os.Geteuid() == 0 {
		serviceMend = "give it Slice=berth.slice"
	}
	for _, c := range []struct{ name, base, own, controllers, procs, refusal string }{
		{"alone in a scope", "a.scope", "", "cpu memory", self, ""},
		{"in a service's subgroup", "a.service", agentLeaf, "cpu memory", "", ""},
		{"a service without one", "a.service", "", "cpu memory", self, serviceMend},
		{"beside a shell", "a.scope", "", "cpu memory", "1\n" + self, "other processes"},
		{"no controller", "a.scope", "", "cpu", self, "memory controller"},
	} {
		t.Run(c.name, func(t *testing.T) {
			base := cgroup(filepath.Join(t.TempDir(), c.base))
			layOut(t, string(base), map[string]string{"cgroup.controllers": c.controllers, "cgroup.procs": c.procs, agentLeaf + "/cgroup.kill": ""})
			jobs, err := base.child(c.own).delegate()
			enabled := slices.Contains(base.read("cgroup.subtree_control"), "+memory")
			moved := slices.Contains(base.child(agentLeaf).read("cgroup.procs"), self)
			if want := c.refusal == ""; enabled != want || moved != want {
				t.Errorf("enabled %v, moved %v", enabled, moved)
			}
			if c.refusal != "" {
				if err == nil || !strings.Contains(err.Error(), c.refusal) {
					t.Errorf("got %v, want %q", err, c.refusal)
				}
				return
			}
			if err != nil || jobs.parent() != base || !slices.Contains(jobs.read("cgroup.subtree_control"), "+memory") {
				t.Errorf("got %q, %v", jobs, err)
			}
		})
	}
}

func TestOnlyStatedRequestsBecomeLimits(t *testing.T) {
	for _, c := range []struct {
		spec           Spec
		memory, weight string
	}{{Spec{}, "", ""}, {Spec{CPU: 2000, Memory: 1 << 30}, "1073741824", "200"}, {Spec{CPU: 1}, "", "1"}, {Spec{CPU: 256000}, "", "10000"}} {
		group := cgroup(t.TempDir())
		if err := group.limit(c.spec); err != nil {
			t.Fatal(err)
		}
		if memory, weight := strings.Join(group.read("memory.max"), ""), strings.Join(group.read("cpu.weight"), ""); memory != c.memory || weight != c.weight {
			t.Errorf("%+v gave memory.max %q and cpu.weight %q", c.spec, memory, weight)
		}
	}
}

// kernelCgroup makes a cgroup beneath the test's own.
func kernelCgroup(t *testing.T) cgroup {
	t.Helper()
	memberships, _ := os.ReadFile("/proc/self/cgroup")
	_, own, _ := strings.Cut(string(memberships), "0::")
	own, _, _ = strings.Cut(own, "\n")
	for _, mount := range []string{"/sys/fs/cgroup", "/sys/fs/cgroup/unified"} {
		if _, err := os.Stat(filepath.Join(mount, own, "cgroup.controllers")); err != nil {
			continue
		}
		if dir := filepath.Join(mount, own, "berth-test-"+rand.Text()); os.Mkdir(dir, 0o755) == nil {
			t.Cleanup(func() { cgroup(dir).remove() })
			return cgroup(dir)
		}
	}
	t.Skip("this process may not create cgroups beneath its own")
	return ""
}

func TestInstanceLivesInItsOwnCgroup(t *testing.T) {
	base := kernelCgroup(t)
	table := open(t, t.TempDir())
	table.cgroups = string(base)
	spec := shell("grep ^0:: /proc/self/cgroup; trap '' TERM; " + family + "exec sleep 600")
	spec.StopGrace = 1
	p := table.Start("1", spec)
	printed := lines(t, p, 4)
	if !strings.Contains(printed[0], filepath.Base(string(base))+"/berth-i-1-") {
		t.Fatalf("it runs in %s", printed[0])
	}
	members := tasks(t, printed[1:])
	stop(t, p)
	wantExit(t, p, 137)
	wantGone(t, members)
	if left, _ := filepath.Glob(string(base) + "/berth-*"); len(left) > 0 {
		t.Errorf("left behind: %v", left)
	}
}

func TestMeasureReadsTheCgroup(t *testing.T) {
	group := cgroup(t.TempDir())
	err := errors.Join(group.write("memory.peak", "734003200\n"), group.write("cpu.stat", "usage_usec 2500000\nuser_usec 2000000\n"))
	if err != nil {
		t.Fatal(err)
	}
	peakMemory, cpuTime := measure(group, usage{})
	if peakMemory != 700<<20 || cpuTime != 2500*time.Millisecond {
		t.Errorf("got %d bytes and %s", peakMemory, cpuTime)
	}
}
