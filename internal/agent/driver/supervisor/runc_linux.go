package supervisor

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/opencontainers/runtime-spec/specs-go"
	"golang.org/x/sys/unix"

	"github.com/berth/berth/internal/input/scalar"
)

const (
	// containerName can be the same for all, as each has runc's state to itself.
	containerName = "berth-container"
	// containerRootID is what the root of a container's user namespace is on the host. It is below the owners' ids and the trials'.
	containerRootID = scalar.FirstOwnerID - 2
	// runcTimeout allows for a GPU's hooks on a busy node.
	runcTimeout = time.Minute
)

// The files on the stage by which a supervisor and runc talk. There is one call at a time.
const (
	runcConfig  = "config.json"
	runcProcess = "process.json"
	runcLog     = stage + "/log"
	runcPID     = stage + "/pid"
	runcConsole = stage + "/console"
)

func (l *launch) runContainer(terminal *WindowSize) error {
	// The hooks read it too, as the container's root.
	if err := cmp.Or(writeRecord(stage, runcConfig, l.ociSpec(terminal)), os.Chmod(stage+"/"+runcConfig, 0o644)); err != nil {
		return nodeFault{err}
	}
	return l.callRunc(terminal, l.spec.Stdin, "run", "--bundle", stage, "--no-new-keyring")
}

func (l *launch) execInContainer(terminal *WindowSize) error {
	if err := writeRecord(stage, runcProcess, l.ociProcess(terminal)); err != nil {
		return nodeFault{err}
	}
	return l.callRunc(terminal, true, "exec", "--process", stage+"/"+runcProcess)
}

func (l *launch) ociSpec(terminal *WindowSize) *specs.Spec {
	spec := &specs.Spec{
		Version: specs.Version,
		Root:    &specs.Root{Path: rootfs},
		Process: l.ociProcess(terminal),
		Mounts: append([]specs.Mount{
			{Destination: "/proc", Type: "bind", Source: "/proc", Options: []string{"rbind"}},
			{Destination: "/sys", Type: "bind", Source: "/sys", Options: []string{"rbind"}},
			{Destination: "/dev/pts", Type: "devpts", Source: "devpts", Options: []string{"nosuid", "noexec", "newinstance", "ptmxmode=0666", "mode=0620"}},
		}, l.image.Mounts...),
		Hooks: l.image.Hooks,
		Linux: &specs.Linux{
			Namespaces: []specs.LinuxNamespace{{Type: specs.MountNamespace}, {Type: specs.IPCNamespace}},
			Devices:    l.image.Devices,
		},
	}
	if l.spec.Container.Rootless {
		return spec
	}
	// Root of the namespace has power only over files whose user it maps, and so over the job's own.
	root := specs.LinuxIDMapping{ContainerID: 0, HostID: containerRootID, Size: 1}
	same := func(first, last uint32) specs.LinuxIDMapping {
		return specs.LinuxIDMapping{ContainerID: first, HostID: first, Size: last - first + 1}
	}
	uid := spec.Process.User.UID
	spec.Linux.Namespaces = append(spec.Linux.Namespaces, specs.LinuxNamespace{Type: specs.UserNamespace})
	spec.Linux.UIDMappings = []specs.LinuxIDMapping{root, same(uid, uid)}
	spec.Linux.GIDMappings = []specs.LinuxIDMapping{root, same(1, containerRootID-1), same(containerRootID+1, math.MaxInt32)}
	return spec
}

func (l *launch) ociProcess(terminal *WindowSize) *specs.Process {
	process := &specs.Process{
		Args: l.spec.Command, Env: l.environ(), Cwd: l.env["PWD"],
		User:         specs.User{UID: uint32(l.account.uid), GID: uint32(l.account.gid)},
		Capabilities: &specs.LinuxCapabilities{}, NoNewPrivileges: true,
	}
	if !l.spec.Container.Rootless { // or else the groups are the agent's, and cannot be changed
		for _, group := range l.account.groups {
			process.User.AdditionalGids = append(process.User.AdditionalGids, uint32(group))
		}
	}
	if terminal != nil {
		size := terminal.orUsual()
		process.Terminal, process.ConsoleSize = true, &specs.Box{Height: uint(size.Rows), Width: uint(size.Columns)}
	}
	return process
}

// callRunc has runc start a process and leave it to the supervisor. It sets l.pid and l.streams.
func (l *launch) callRunc(terminal *WindowSize, withInput bool, args ...string) (err error) {
	ctx, cancel := context.WithTimeout(context.Background(), runcTimeout)
	defer cancel()
	// As rootless, runc does without a cgroup that it cannot make.
	global := []string{"--root", stage + "/state", "--rootless=true", "--log", runcLog, "--log-format", "json"}
	runc := exec.CommandContext(ctx, l.spec.Container.Runtime, slices.Concat(global, args, []string{"--detach", "--pid-file", runcPID})...)
	runc.Env = []string{"PATH=" + os.Getenv("PATH")}
	for _, file := range []string{runcLog, runcPID, runcConsole} {
		_ = os.Remove(file) // the last call's
	}
	if terminal != nil {
		console, err := listenForConsole()
		if err != nil {
			return nodeFault{fmt.Errorf("opening a terminal: %w", err)}
		}
		defer unix.Close(console)
		runc.Args = append(runc.Args, "--console-socket", runcConsole, containerName)
		if err := l.awaitRunc(runc); err != nil {
			return err
		}
		l.streams, err = receiveConsole(console)
		return err
	}
	if l.streams, err = openPipes(l.account, withInput); err != nil {
		return nodeFault{err}
	}
	defer l.streams.closeTheirs()
	runc.Stdin, runc.Stdout, runc.Stderr = l.streams.theirs[0], l.streams.theirs[1], l.streams.theirs[2]
	runc.Args = append(runc.Args, containerName)
	if err = l.awaitRunc(runc); err != nil {
		l.streams.closeOurs()
	}
	return err
}

// awaitRunc runs it in the instance's cgroup, where it and its container see all cgroups read-only.
func (l *launch) awaitRunc(runc *exec.Cmd) error {
	runc.SysProcAttr = &syscall.SysProcAttr{}
	release, err := l.cgroup.receive(runc.SysProcAttr)
	if err != nil {
		return nodeFault{fmt.Errorf("setting up a cgroup: %w", err)}
	}
	defer release()
	err = onOwnThread(unix.CLONE_NEWNS, func() error {
		if err := unix.MountSetattr(unix.AT_FDCWD, "/sys", unix.AT_RECURSIVE, &unix.MountAttr{Attr_set: unix.MOUNT_ATTR_RDONLY}); err != nil {
			return fmt.Errorf("making /sys read-only: %w; images need Linux 5.12 or later", err)
		}
		return runc.Start()
	})
	if err != nil {
		return nodeFault{err}
	}
	// Once the instance runs, the reaper may take the status first. So it is the file that tells of success.
	exit := runc.Wait()
	text, _ := os.ReadFile(runcPID)
	if l.pid, err = strconv.Atoi(string(text)); err == nil {
		return nil
	}
	return l.explainRunc(exit)
}

// explainRunc reads why runc failed, and says it as for a process if the program is to blame.
func (l *launch) explainRunc(exit error) error {
	complaint := fmt.Sprint(exit)
	for line := range strings.Lines(readHead(runcLog)) {
		var entry struct{ Level, Msg string }
		if json.Unmarshal([]byte(line), &entry) == nil && entry.Level == "error" {
			complaint = entry.Msg
		}
	}
	failure := errors.New("runc: " + strings.TrimPrefix(complaint, "runc "))
	switch {
	case strings.Contains(complaint, `exec: "`):
		return cmp.Or(l.lookInImage(l.findProgram), failure)
	case strings.Contains(complaint, "hook"):
		return nodeFault{failure}
	default:
		return failure
	}
}

// listenForConsole makes the socket to which runc sends a terminal. That is of the container's own /dev/pts, and so has a name there.
func listenForConsole() (int, error) {
	listener, err := unix.Socket(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, 0)
	if err != nil {
		return 0, err
	}
	if err = cmp.Or(unix.Bind(listener, &unix.SockaddrUnix{Name: runcConsole}), unix.Listen(listener, 1)); err != nil {
		unix.Close(listener)
	}
	return listener, err
}

// receiveConsole never waits, as runc has sent the terminal before it exits.
func receiveConsole(listener int) (*streams, error) {
	ours, err := openDescriptor(func() (int, error) {
		socket, _, err := unix.Accept4(listener, unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK)
		if err != nil {
			return 0, err
		}
		defer unix.Close(socket)
		rights := make([]byte, unix.CmsgSpace(4))
		_, length, _, _, err := unix.Recvmsg(socket, make([]byte, unix.PathMax), rights, 0)
		if err != nil {
			return 0, err
		}
		fds := parseRights(rights[:length])
		if len(fds) != 1 {
			return 0, syscall.EBADMSG
		}
		return fds[0], nil
	})
	if err != nil {
		return nil, fmt.Errorf("receiving a terminal from runc: %w", err)
	}
	return &streams{terminal: true, input: ours, outputs: []*os.File{ours}}, nil
}
