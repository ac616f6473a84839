package supervisor

import (
	"bytes"
	"fmt"
	"os"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// ownBinary names the running program even after an upgrade has replaced its file.
func ownBinary() string { return "/proc/self/exe" }

func openEvents(path string) (*os.File, error) {
	return os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
}

// socketPath goes through the directory's descriptor, as the path of a socket may have only 107 bytes.
func socketPath(dir *os.File) string { return fmt.Sprintf("/proc/self/fd/%d/%s", dir.Fd(), socketFile) }

func commandAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setsid: true, Pdeathsig: syscall.SIGKILL}
}

// becomeSubreaper makes orphans this process's children, and marks all of its
// descendants so that they can be found even after it is killed.
//
// The mark is the soft limit on file locks. Linux has ignored that limit since
// 2.4, and unlike a session, a descriptor or a variable, it outlasts all that a
// daemon does to cut its ties.
func becomeSubreaper(mark uint64) error {
	var limit unix.Rlimit
	if unix.Getrlimit(unix.RLIMIT_LOCKS, &limit) == nil {
		limit.Cur = mark
		_ = unix.Setrlimit(unix.RLIMIT_LOCKS, &limit) // a lowered hard limit is no reason to refuse work
	}
	return os.NewSyscallError("prctl", unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0))
}

// killMarked kills the processes that bear a mark, and their descendants. It
// returns how many were still alive.
func killMarked(mark uint64) (alive int) {
	for _, t := range marked(mark) {
		t.signal(syscall.SIGKILL)
		if !t.zombie {
			alive++
		}
	}
	return alive
}

func marked(mark uint64) []proc {
	text := fmt.Appendf(nil, " %d ", mark)
	return descendants(func(t proc) bool {
		limits, err := os.ReadFile(fmt.Sprintf("/proc/%d/limits", t.pid))
		return err == nil && bytes.Contains(limits, text)
	})
}

// tree is a supervisor's descendants.
type tree struct {
	main       int
	terminated map[identity]bool
}

func (f *tree) members() []proc {
	self := os.Getpid()
	return descendants(func(t proc) bool { return t.parent == self })
}

// terminate sends SIGTERM to each process that has not had it: many programs
// take a second one as an order to skip their clean-up.
func (f *tree) terminate() {
	if f.terminated == nil {
		f.terminated = map[identity]bool{}
	}
	for _, t := range f.members() {
		if !f.terminated[t.identity] {
			f.terminated[t.identity] = true
			t.signal(syscall.SIGTERM, syscall.SIGCONT)
		}
	}
}

func (f *tree) kill() {
	for _, t := range f.members() {
		t.signal(syscall.SIGKILL)
	}
}

// abandon has nothing to do: a subreaper with no children has no descendants.
func (f *tree) abandon() {}

// identity names one process for good, as a pid alone does not.
type identity struct {
	pid   int
	start string // clock ticks from boot
}

type proc struct {
	identity
	parent int
	zombie bool
}

func readProc(pid int) (proc, bool) {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	if err != nil {
		return proc{}, false
	}
	// The second field is the program's name, which may hold anything. These start at the third.
	fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
	if len(fields) < 20 {
		return proc{}, false
	}
	parent, err := strconv.Atoi(fields[1])
	return proc{identity{pid, fields[19]}, parent, fields[0] == "Z"}, err == nil
}

func (t proc) signal(signals ...os.Signal) {
	// The handle is a pidfd, so the process that is checked is the one signalled.
	handle, err := os.FindProcess(t.pid)
	if err != nil {
		return
	}
	defer func() { _ = handle.Release() }()
	if now, ok := readProc(t.pid); ok && now.identity == t.identity {
		for _, signal := range signals {
			_ = handle.Signal(signal) // it may have just ended
		}
	}
}

// descendants lists the processes that root picks and all below them, parents first.
func descendants(root func(proc) bool) []proc {
	entries, _ := os.ReadDir("/proc")
	var found []proc
	children := map[int][]proc{}
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil {
			continue
		}
		t, ok := readProc(pid)
		switch {
		case !ok:
		case root(t):
			found = append(found, t)
		default:
			children[t.parent] = append(children[t.parent], t)
		}
	}
	for i := 0; i < len(found); i++ {
		found = append(found, children[found[i].pid]...)
	}
	return found
}
