package process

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
)

// agentLeaf is where agent and supervisors live: a cgroup whose children have
// limits may hold no process itself.
const agentLeaf = "berth-agent"

// Cgroups returns the cgroup beneath which instances can be given limits, or
// says why there is none. It may move this process into a child of its cgroup.
func Cgroups() (string, error) { return findCgroups() }

var findCgroups = sync.OnceValues(func() (string, error) {
	memberships, err := os.ReadFile("/proc/self/cgroup")
	if err != nil {
		return "", err
	}
	for line := range strings.Lines(string(memberships)) {
		if path, unified := strings.CutPrefix(strings.TrimSpace(line), "0::"); unified && !strings.HasPrefix(path, "/..") {
			base, err := cgroup(filepath.Join("/sys/fs/cgroup", path)).delegate()
			return string(base), err
		}
	}
	return "", errors.New("this machine does not use cgroup v2")
})

// cgroup is a directory of cgroup v2. The empty one stands for none.
type cgroup string

// delegate readies the agent's own cgroup for children with limits.
func (c cgroup) delegate() (cgroup, error) {
	inLeaf := filepath.Base(string(c)) == agentLeaf
	if inLeaf {
		c = cgroup(filepath.Dir(string(c)))
	}
	leaf := cgroup(filepath.Join(string(c), agentLeaf))
	switch {
	case !slices.Contains(c.read("cgroup.controllers"), "memory"):
		return "", fmt.Errorf("%s has no cgroup v2 memory controller", c)
	case inLeaf:
	case strings.HasSuffix(string(c), ".service"):
		// systemd could not start the service again while jobs run beneath it.
		return "", errors.New("the systemd unit lacks Delegate=yes and DelegateSubgroup=" + agentLeaf)
	case !slices.Equal(c.read("cgroup.procs"), []string{strconv.Itoa(os.Getpid())}):
		return "", fmt.Errorf("the agent shares %s with other processes; start it in a cgroup of its own", c)
	default:
		if err := os.MkdirAll(string(leaf), 0o755); err != nil {
			return "", err
		}
		if err := leaf.write("cgroup.procs", os.Getpid()); err != nil {
			return "", err
		}
	}
	if _, err := os.Stat(filepath.Join(string(leaf), "cgroup.kill")); err != nil {
		return "", errors.New("limits need Linux 5.14 or later")
	}
	_ = c.write("cgroup.subtree_control", "+cpu") // memory is worth having without it
	if err := c.write("cgroup.subtree_control", "+memory"); err != nil {
		return "", err
	}
	return c, nil
}

// create makes the cgroup, and has a process started with the attributes born
// in it, so that it is never without its limit. Call release after the fork.
func (c cgroup) create(spec Spec, attributes *syscall.SysProcAttr) (release func(), err error) {
	if c == "" {
		return func() {}, nil
	}
	if err := os.Mkdir(string(c), 0o755); err != nil {
		return nil, err
	}
	if err := c.limit(spec); err != nil {
		return nil, err
	}
	dir, err := os.Open(string(c))
	if err != nil {
		return nil, err
	}
	attributes.UseCgroupFD, attributes.CgroupFD = true, int(dir.Fd())
	return func() { dir.Close() }, nil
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
		cgroup(filepath.Join(string(c), child.Name())).remove()
	}
	return !errors.Is(syscall.Rmdir(string(c)), syscall.EBUSY)
}

func (c cgroup) parent() cgroup { return cgroup(filepath.Dir(string(c))) }

func (c cgroup) read(name string) []string {
	data, _ := os.ReadFile(filepath.Join(string(c), name))
	return strings.Fields(string(data))
}

func (c cgroup) write(name string, value any) error {
	return os.WriteFile(filepath.Join(string(c), name), fmt.Append(nil, value), 0o644)
}
