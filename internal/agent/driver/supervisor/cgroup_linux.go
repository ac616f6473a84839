package supervisor

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"
)

const (
	cgroupRoot cgroup = "/sys/fs/cgroup"
	// agentLeaf is where Berth's own processes live: a cgroup whose children
	// have limits may hold no process itself.
	agentLeaf = "berth-agent"
	// jobsBranch is beside it, and has a child for each instance.
	jobsBranch = "jobs"
)

// Cgroups returns the cgroup beneath which instances can be given limits, or
// says why there is none. It may move this process into a child of its cgroup,
// or ask systemd for a scope.
func Cgroups() (string, error) { return findCgroups() }

var findCgroups = sync.OnceValues(func() (string, error) {
	if !cgroupRoot.has("cgroup.controllers") {
		return "", fmt.Errorf("%s is not cgroup v2", cgroupRoot)
	}
	own, err := cgroupOf(os.Getpid())
	if err != nil {
		return "", err
	}
	jobs, err := own.delegate()
	return string(jobs), err
})

// cgroup is a directory of cgroup v2. The empty one stands for none.
type cgroup string

func cgroupOf(pid int) (cgroup, error) {
	memberships, err := os.ReadFile(fmt.Sprintf("/proc/%d/cgroup", pid))
	if err != nil {
		return "", err
	}
	for line := range strings.Lines(string(memberships)) {
		path, unified := strings.CutPrefix(strings.TrimSpace(line), "0::")
		if unified && !strings.HasPrefix(path, "/..") {
			return cgroupRoot.child(path), nil
		}
	}
	return "", fmt.Errorf("the agent's cgroup is not beneath %s", cgroupRoot)
}

// delegate finds the cgroup for jobs, for an agent whose own cgroup is c.
func (c cgroup) delegate() (cgroup, error) {
	inLeaf := c.name() == agentLeaf
	if inLeaf {
		c = c.parent()
	}
	service := strings.HasSuffix(c.name(), ".service")
	root := os.Geteuid() == 0
	switch {
	// Only on request, as a scope takes jobs out from under whatever limits their service has.
	case service && root && sliceOf(c.name()) == packagedSlice:
		return openScope()
	case inLeaf:
		return c.divide(os.Getpid())
	case service && root:
		return "", fmt.Errorf("systemd does not show %s in %s; give it Slice=%[2]s, as the packaged unit has", c.name(), packagedSlice)
	case service:
		return "", fmt.Errorf("%s does not run as root, so it needs Delegate=yes, DelegateSubgroup=%s and systemd 254 or later", c.name(), agentLeaf)
	case !slices.Equal(c.read("cgroup.procs"), []string{strconv.Itoa(os.Getpid())}):
		return "", fmt.Errorf("the agent shares %s with other processes; start it in a cgroup of its own", c)
	default:
		return c.divide(os.Getpid())
	}
}

// divide moves the cgroup's only process to a leaf, and returns a branch for jobs beside it.
//
// systemd may turn off a service's controllers at a restart, which would lift the
// limits of running jobs. The kernel refuses that while a child, as the branch
// does, passes the controllers on.
func (c cgroup) divide(pid int) (cgroup, error) {
	if !slices.Contains(c.read("cgroup.controllers"), "memory") {
		return "", fmt.Errorf("%s has no cgroup v2 memory controller", c)
	}
	leaf, jobs := c.child(agentLeaf), c.child(jobsBranch)
	if err := errors.Join(os.MkdirAll(string(leaf), 0o755), os.MkdirAll(string(jobs), 0o755)); err != nil {
		return "", err
	}
	if !leaf.has("cgroup.kill") {
		return "", errors.New("limits need Linux 5.14 or later")
	}
	if err := leaf.write("cgroup.procs", pid); err != nil {
		return "", err
	}
	for _, level := range []cgroup{c, jobs} {
		_ = level.write("cgroup.subtree_control", "+cpu") // memory is worth having without it
		if err := level.write("cgroup.subtree_control", "+memory"); err != nil {
			return "", err
		}
	}
	return jobs, nil
}

// create makes the cgroup, with its limits.
func (c cgroup) create(spec Spec) error {
	if c == "" {
		return nil
	}
	c.joinLeaf()
	if err := os.Mkdir(string(c), 0o755); err != nil {
		return err
	}
	return c.limit(spec)
}

// receive has a process started with the attributes born in the cgroup, so that
// it is never without its limit. Call release after the fork.
func (c cgroup) receive(attributes *syscall.SysProcAttr) (release func(), err error) {
	if c == "" {
		return func() {}, nil
	}
	dir, err := os.Open(string(c))
	if err != nil {
		return nil, err
	}
	attributes.UseCgroupFD, attributes.CgroupFD = true, int(dir.Fd())
	return func() { dir.Close() }, nil
}

// joinLeaf moves an instance's supervisor into the unit that holds the instance.
// Otherwise systemd would delete a scope as its last job died, before the
// supervisor had read why. The instance can run without that, so it may fail.
func (c cgroup) joinLeaf() {
	leaf := c.parent().parent().child(agentLeaf)
	if own, err := cgroupOf(os.Getpid()); err == nil && own != leaf {
		_ = leaf.write("cgroup.procs", os.Getpid())
	}
}

func (c cgroup) limit(spec Spec) error {
	if spec.CPU > 0 {
		// One core has the default weight. The file is missing without the controller.
		_ = c.write("cpu.weight", min(max(spec.CPU/10, 1), 10000))
	}
	if spec.Memory == 0 {
		return nil
	}
	_ = c.write("memory.swap.max", 0) // missing where swap is not counted
	return errors.Join(c.write("memory.max", spec.Memory), c.write("memory.oom.group", 1))
}

// kill is a help to the signals that its callers also send.
func (c cgroup) kill() {
	if c != "" {
		_ = c.write("cgroup.kill", 1)
	}
}

// remove reports whether no process is left in the cgroup.
func (c cgroup) remove() bool {
	if c == "" {
		return true
	}
	children, _ := os.ReadDir(string(c))
	for _, child := range slices.DeleteFunc(children, func(e fs.DirEntry) bool { return !e.IsDir() }) {
		c.child(child.Name()).remove()
	}
	return !errors.Is(syscall.Rmdir(string(c)), syscall.EBUSY)
}

// used gives 0 for what the cgroup does not say. Linux has had memory.peak since 5.19.
func (c cgroup) used() (peakMemory int64, cpuTime time.Duration) {
	if c == "" {
		return 0, 0
	}
	peakMemory, _ = strconv.ParseInt(strings.Join(c.read("memory.peak"), ""), 10, 64)
	stat := c.read("cpu.stat")
	at := slices.Index(stat, "usage_usec") + 1
	if at == 0 || at == len(stat) {
		return peakMemory, 0
	}
	microseconds, _ := strconv.ParseInt(stat[at], 10, 64)
	return peakMemory, time.Duration(microseconds) * time.Microsecond
}

func (c cgroup) name() string             { return filepath.Base(string(c)) }
func (c cgroup) parent() cgroup           { return cgroup(filepath.Dir(string(c))) }
func (c cgroup) child(name string) cgroup { return cgroup(filepath.Join(string(c), name)) }

func (c cgroup) has(file string) bool {
	_, err := os.Stat(filepath.Join(string(c), file))
	return err == nil
}

func (c cgroup) read(name string) []string {
	data, _ := os.ReadFile(filepath.Join(string(c), name))
	return strings.Fields(string(data))
}

func (c cgroup) write(name string, value any) error {
	return os.WriteFile(filepath.Join(string(c), name), fmt.Append(nil, value), 0o644)
}
