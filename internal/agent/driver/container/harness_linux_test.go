package container

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/berth/berth/internal/agent/driver"
	"github.com/berth/berth/internal/agent/driver/process"
	"github.com/berth/berth/internal/agent/driver/supervisor"
	"github.com/berth/berth/internal/agent/image"
	"github.com/berth/berth/internal/archive"
	"github.com/berth/berth/internal/input/scalar"
	"github.com/berth/berth/internal/registry/registrytest"
	"github.com/berth/berth/job"
)

const (
	patience = time.Minute
	ownerID  = scalar.FirstOwnerID + 7
	nobody   = 65534
)

var isRoot = os.Geteuid() == 0

// TestAgentThatIsNotRoot runs all the other tests again, as nobody.
func TestAgentThatIsNotRoot(t *testing.T) {
	if !isRoot {
		t.Skip("the other tests are that already")
	}
	dir := publicDir(t)
	programs := map[string]string{"test": "/proc/self/exe"}
	// make setup may have put these in root's home, which nobody cannot enter.
	for _, name := range []string{"docker-registry", "busybox"} {
		if path, err := exec.LookPath(name); err == nil {
			programs[name] = path
		}
	}
	for name, path := range programs {
		program, err := os.ReadFile(path)
		check(t, err)
		check(t, os.WriteFile(filepath.Join(dir, name), program, 0o755))
	}
	again := exec.CommandContext(t.Context(), filepath.Join(dir, "test"), "-test.timeout=5m")
	again.Dir, again.Env = dir, append(os.Environ(), "TMPDIR="+dir, "HOME="+dir, "PATH="+dir+":"+os.Getenv("PATH"))
	again.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
	if output, err := again.CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, output)
	}
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// publicDir is one that every account can reach and write to.
func publicDir(t testing.TB) string {
	dir := t.TempDir()
	check(t, cmp.Or(os.Chmod(filepath.Dir(dir), 0o755), os.Chmod(dir, 0o777)))
	return dir
}

func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("timed out waiting until %s", what)
		}
	}
}

// node is as much of an agent as the drivers need.
type node struct {
	dir, homes string
	bound      int64
	registry   *registrytest.Registry
	// image is what jobs run in unless they say otherwise. Without one they are processes.
	image *job.Image

	table      *supervisor.Table
	cache      *image.Cache
	processes  *process.Driver
	containers *Driver
}

func newNode(t *testing.T) *node {
	// The data directory is closed to jobs, and has the characters that an overlay's options cannot.
	n := &node{dir: filepath.Join(t.TempDir(), "a,b:c"), homes: publicDir(t), registry: registrytest.Start(t)}
	n.open(t)
	t.Cleanup(func() {
		for id, p := range n.table.All() {
			check(t, p.Kill())
			instance{t, n, id}.outcome()
			check(t, n.table.Remove(id))
		}
		n.close()
	})
	if err := Try(n.table); err != nil && os.Getenv("CI") == "" {
		t.Skip(err)
	} else {
		check(t, err)
	}
	n.image = n.registry.Push(t, "busybox:1", registrytest.Image{})
	return n
}

func (n *node) open(t testing.TB) {
	var err error
	n.table, err = supervisor.Open(n.dir, "")
	check(t, err)
	n.cache, err = image.Open(filepath.Join(n.dir, "images"), n.bound)
	check(t, err)
	n.processes, n.containers = process.New(n.table), New(n.table, n.cache, slog.New(slog.DiscardHandler))
}

func (n *node) close() {
	n.containers.Close()
	n.table.Close()
}

func (n *node) restart(t testing.TB) {
	n.close()
	n.open(t)
}

// hostID is the id that jobs have on the node.
func hostID() int {
	if isRoot {
		return ownerID
	}
	return os.Geteuid()
}

func shell(script string) driver.Task {
	return driver.Task{Job: job.Job{Command: []string{"sh", "-c", script}, StopGrace: time.Hour}}
}

// mounting is shell, in the node's image with some mounts.
func (n *node) mounting(script string, mounts ...string) driver.Task {
	task, with := shell(script), *n.image
	with.Mounts = mounts
	task.Job.Image = &with
	return task
}

func (n *node) start(t testing.TB, task driver.Task) instance {
	task.Instance, task.Owner = rand.Text(), cmp.Or(task.Owner, "alice")
	task.Job.Image = cmp.Or(task.Job.Image, n.image)
	if isRoot && task.User == (driver.User{}) {
		task.User.Owner = &supervisor.Owner{Name: task.Owner, ID: ownerID, Homes: n.homes}
	}
	if task.Job.Image == nil {
		n.processes.Start(task)
	} else {
		n.containers.Start(task)
	}
	return instance{t, n, task.Instance}
}

type instance struct {
	t    testing.TB
	node *node
	id   string
}

func (in instance) process() *supervisor.Process { return in.node.table.Get(in.id) }

func (in instance) outcome() supervisor.Outcome {
	in.t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	status, err := in.process().Await(ctx, func(supervisor.Status) bool { return false })
	check(in.t, err)
	return *status.Outcome
}

// output has standard error's chunks in brackets.
func (in instance) output() string {
	var text strings.Builder
	_, err := in.process().Output(in.t.Context(), supervisor.Offsets{}, false, func(chunks []supervisor.Chunk) error {
		for _, chunk := range chunks {
			if chunk.Stderr {
				chunk.Data = []byte("[" + string(chunk.Data) + "]")
			}
			text.Write(chunk.Data)
		}
		return nil
	})
	check(in.t, err)
	return text.String()
}

func (in instance) await(text string) instance {
	in.t.Helper()
	eventually(in.t, "it has printed "+text, func() bool {
		ended := in.process().Status().Outcome
		printed := strings.Contains(in.output(), text)
		if ended != nil && !printed {
			in.t.Fatalf("it ended without printing %q: %s\n%s", text, ended.Reason, in.output())
		}
		return printed
	})
	return in
}

// exits waits for a status, and a reason that contains some text.
func (in instance) exits(code int, reason string) instance {
	in.t.Helper()
	o := in.outcome()
	if o.ExitCode == nil {
		in.t.Fatalf("it has no exit status: %s", o.Reason)
	}
	if *o.ExitCode != code || !strings.Contains(o.Reason, reason) {
		in.t.Fatalf("it exited with %d and %q, want %d and %q\n%s", *o.ExitCode, o.Reason, code, reason, in.output())
	}
	return in
}

func (in instance) prints(want string) {
	in.t.Helper()
	if got := in.exits(0, "").output(); got != want {
		in.t.Errorf("it printed %q, want %q", got, want)
	}
}

func (in instance) call(request supervisor.Request, frames ...supervisor.Frame) *supervisor.Call {
	in.t.Helper()
	call, err := in.node.processes.Call(in.t.Context(), in.id, request)
	check(in.t, err)
	for _, frame := range frames {
		check(in.t, call.Send(frame))
	}
	return call
}

// finish returns the rest of a command's output, and its status.
func finish(t testing.TB, call *supervisor.Call) (output string, status int64) {
	t.Helper()
	for {
		frame, err := call.Receive()
		check(t, err)
		switch frame.Kind {
		case supervisor.FrameStdout, supervisor.FrameStderr:
			output += string(frame.Data)
		case supervisor.FrameExit:
			return output, frame.Number
		}
	}
}

func (in instance) exec(script string) string {
	in.t.Helper()
	output, _ := finish(in.t, in.call(supervisor.Request{Command: []string{"sh", "-c", script}}))
	return output
}

// download returns the content of a file.
func (in instance) download(path string) (string, error) {
	var packed bytes.Buffer
	if _, err := in.node.processes.Pack(in.t.Context(), in.id, path, &packed); err != nil {
		return "", err
	}
	dir := in.t.TempDir()
	check(in.t, archive.UnpackDownload(&packed, archive.Target{Dir: dir, Name: "file"}))
	content, err := os.ReadFile(filepath.Join(dir, "file"))
	return string(content), err
}

func (in instance) hasFile(path, want string) {
	in.t.Helper()
	if got, err := in.download(path); got != want || err != nil {
		in.t.Errorf("%s has %q (%v), want %q", path, got, err, want)
	}
}

// findProcess gives the directory in /proc of a process that has a word among its arguments, or nothing.
func findProcess(word string) string {
	files, _ := filepath.Glob("/proc/[0-9]*/cmdline")
	for _, file := range files {
		if line, _ := os.ReadFile(file); bytes.Contains(line, []byte(word)) {
			return filepath.Dir(file)
		}
	}
	return ""
}
