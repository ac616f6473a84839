package container

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/berth/berth/internal/agent/driver"
	"github.com/berth/berth/internal/agent/driver/supervisor"
	"github.com/berth/berth/internal/archive"
	"github.com/berth/berth/internal/input/refusal"
	"github.com/berth/berth/job"
)

// TestBothDrivers holds a container to all that a user can count on of a process.
func TestBothDrivers(t *testing.T) {
	n := newNode(t)
	for kind, image := range map[string]*job.Image{"process": nil, "container": n.image} {
		n.image = image
		for name, test := range promises {
			t.Run(kind+"/"+name, func(t *testing.T) { test(t, n) })
		}
	}
}

func input(text string) supervisor.Frame {
	return supervisor.Frame{Kind: supervisor.FrameInput, Data: []byte(text)}
}

var endOfInput = supervisor.Frame{Kind: supervisor.FrameEOF}

var promises = map[string]func(*testing.T, *node){
	"logs and exit status": func(t *testing.T, n *node) {
		task := shell(`echo $COLOUR; echo trouble >/dev/stderr; exit 7`)
		task.Env = map[string]string{"COLOUR": "teal"}
		got := n.start(t, task).exits(7, "").output()
		if got != "teal\n[trouble\n]" && got != "[trouble\n]teal\n" {
			t.Errorf("got %q", got)
		}
	},
	"a fatal signal is named": func(t *testing.T, n *node) {
		n.start(t, shell(`kill -USR1 $$; echo survived`)).exits(128+int(syscall.SIGUSR1), "SIGUSR1")
	},
	"a command that cannot start": func(t *testing.T, n *node) {
		n.start(t, driver.Task{Job: job.Job{Command: []string{"no-such-program"}}}).exits(127, " PATH (")
		n.start(t, driver.Task{Job: job.Job{Command: []string{"/no/such"}}}).exits(127, "does not exist")
		n.start(t, driver.Task{Job: job.Job{Command: []string{"/etc/passwd"}}}).exits(126, "may not execute")
		n.start(t, driver.Task{Job: job.Job{Command: []string{"true"}, Workdir: "/no/such"}}).exits(126, "workdir /no/such does not exist")
	},
	"a script that the kernel refuses": func(t *testing.T, n *node) {
		run := func(script string) instance {
			dir := publicDir(t)
			check(t, os.WriteFile(dir+"/script", []byte(script), 0o755))
			task := driver.Task{Job: job.Job{Command: []string{dir + "/script"}}}
			if n.image != nil {
				task.Job.Image = n.mounting("", dir+":"+dir).Job.Image
			}
			return n.start(t, task)
		}
		run("#!/bin/sh\r\ntrue\r\n").exits(127, "Windows line ends")
		run("true\n").exits(126, "a script needs a first line")
		run("#! /bin/sh -e\nfalse\n").exits(1, "")
	},
	"a stop ends a command that has no handler": func(t *testing.T, n *node) {
		in := n.start(t, shell(`echo up; exec sleep 1000`)).await("up")
		check(t, n.processes.Stop(in.id))
		if !in.exits(143, "").outcome().Stopped {
			t.Error("it does not count as stopped")
		}
	},
	"a stop gives every process its grace": func(t *testing.T, n *node) {
		in := n.start(t, shell(`(trap 'sleep 0.1; echo tidied; exit' TERM; echo up; while :; do sleep 0.01; done) 2>/dev/null & wait`)).await("up")
		check(t, n.processes.Stop(in.id))
		in.exits(143, "").await("tidied")
	},
	"the grace ends": func(t *testing.T, n *node) {
		task := shell(`trap '' TERM; echo up; exec sleep 1000`)
		task.Job.StopGrace = time.Millisecond
		in := n.start(t, task).await("up")
		check(t, n.processes.Stop(in.id))
		in.exits(137, "")
	},
	"a time limit": func(t *testing.T, n *node) {
		task := shell(`exec sleep 1000`)
		task.Job.TimeLimit, task.Job.StopGrace = 50*time.Millisecond, time.Second
		if o := n.start(t, task).outcome(); !o.TimedOut {
			t.Errorf("got %+v", o)
		}
	},
	"nothing outlives the command": func(t *testing.T, n *node) {
		word := rand.Text()
		task := shell(`setsid sh -c 'sleep 1000; :' ` + word + ` & echo done`)
		task.Job.StopGrace = time.Millisecond
		n.start(t, task).exits(0, "")
		if left := findProcess(word); left != "" {
			t.Errorf("%s is left", left)
		}
	},
	"nothing outlives a killed supervisor": func(t *testing.T, n *node) {
		word := rand.Text()
		in := n.start(t, shell(`echo up; sleep 1000; : `+word)).await("up")
		check(t, in.process().AwaitRunning(t.Context()))
		status, err := os.ReadFile(findProcess(word) + "/status")
		check(t, err)
		parent, err := strconv.Atoi(string(regexp.MustCompile(`PPid:\s*(\d+)`).FindSubmatch(status)[1]))
		check(t, err)
		if line, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", parent)); !bytes.Contains(line, []byte(n.dir)) {
			t.Fatalf("its parent is %q, and not its supervisor", line)
		}
		check(t, syscall.Kill(parent, syscall.SIGKILL))
		if o := in.outcome(); o.ExitCode != nil || findProcess(word) != "" {
			t.Errorf("got %+v, and %q is left", o, findProcess(word))
		}
	},
	"input, through a restart of the agent": func(t *testing.T, n *node) {
		task := shell(`echo up; cat; exit 3`)
		task.Job.Stdin = true
		in := n.start(t, task).await("up")
		n.restart(t)
		if got := in.exec(`echo still here`); got != "still here\n" {
			t.Errorf("exec printed %q", got)
		}
		in.call(supervisor.Request{}, input("typed\n"), endOfInput)
		in.exits(3, "").await("up\ntyped\n")
	},
	"a terminal": func(t *testing.T, n *node) {
		task := shell(`stty size >$(tty); read line; stty size; exec sleep 1000`)
		task.Job.TTY, task.Job.Stdin, task.Env = true, true, map[string]string{"LINES": "30", "COLUMNS": "100"}
		in := n.start(t, task).await("30 100\r\n")
		in.call(supervisor.Request{Writer: "a"}, supervisor.ResizeFrame(supervisor.WindowSize{Rows: 40, Columns: 90}), input("\n"))
		in.await("40 90\r\n").call(supervisor.Request{Writer: "b"}, input("\x03"))
		in.exits(130, "SIGINT")
	},
	"exec": func(t *testing.T, n *node) {
		task := shell(`echo mine >file; echo up; exec sleep 1000`)
		task.Env = map[string]string{"COLOUR": "teal"}
		in := n.start(t, task).await("up")
		for _, c := range []struct {
			request supervisor.Request
			frames  []supervisor.Frame
			output  string
			status  int64
		}{
			{supervisor.Request{Command: []string{"sh", "-c", "echo $COLOUR; cat file -; exit 5"}}, []supervisor.Frame{input("typed"), endOfInput}, "teal\nmine\ntyped", 5},
			{supervisor.Request{Command: []string{"sh", "-c", "echo $TERM $(stty size)"}, Term: "vt52", Terminal: &supervisor.WindowSize{Rows: 9}}, nil, "vt52 9 80\r\n", 0},
			{supervisor.Request{Command: []string{"sleep", "1000"}}, []supervisor.Frame{{Kind: supervisor.FrameSignal, Number: int64(syscall.SIGKILL)}}, "", 137},
			{supervisor.Request{Command: []string{"no-such-program"}}, nil, `berth: could not start: "no-such-program" is not on`, 127},
		} {
			if output, status := finish(t, in.call(c.request, c.frames...)); !strings.HasPrefix(output, c.output) || status != c.status {
				t.Errorf("%q gave %q and %d", c.request.Command, output, status)
			}
		}
		last := in.call(supervisor.Request{Command: []string{"sleep", "1000"}})
		check(t, n.processes.Kill(in.id))
		if _, status := finish(t, last); status != 137 {
			t.Errorf("a command ended with %d as its instance was killed", status)
		}
	},
	"an upload, peers and downloads": func(t *testing.T, n *node) {
		sent := filepath.Join(t.TempDir(), "sent")
		check(t, os.Mkdir(sent, 0o755))
		check(t, os.WriteFile(filepath.Join(sent, "run"), []byte("#!/bin/sh\ncat $BERTH_PEERS_FILE >result; echo up; exec sleep 1000"), 0o755))
		packed, err := os.Create(filepath.Join(n.dir, rand.Text()))
		check(t, err)
		defer packed.Close()
		upload, err := archive.NewUpload(sent)
		check(t, err)
		_, err = upload.Pack(packed, func(int64) {})
		check(t, err)
		in := n.start(t, driver.Task{Job: job.Job{Command: []string{"./run"}}, Upload: "key", Peers: []string{"n1", "n2"}})
		check(t, in.process().SupplyUpload(packed.Name()))
		in.await("up").hasFile("result", "n1\nn2\n")
		check(t, n.processes.Kill(in.id))
		in.outcome()
		check(t, in.process().TrimUpload(t.Context()))
		in.hasFile("result", "n1\nn2\n")
		if _, err := in.download("run"); refusal.ClassOf(err) != refusal.NotFound {
			t.Errorf("a file that was trimmed gave %v", err)
		}
	},
	"a port": func(t *testing.T, n *node) {
		free, err := net.Listen("tcp", "127.0.0.1:0")
		check(t, err)
		port := uint16(free.Addr().(*net.TCPAddr).Port)
		other := n.start(t, shell(`exec sleep 1000`))
		if err := n.processes.CheckPort(t.Context(), other.id, port); refusal.ClassOf(err) != refusal.Denied {
			t.Errorf("another's port gave %v", err)
		}
		free.Close()
		in := n.start(t, shell(fmt.Sprintf(`echo hello >index.html; exec busybox httpd -f -p 127.0.0.1:%d`, port)))
		eventually(t, "it listens", func() bool { return n.processes.CheckPort(t.Context(), in.id, port) == nil })
		conn, err := n.processes.Dial(t.Context(), in.id, port)
		check(t, err)
		_, err = io.WriteString(conn, "GET / HTTP/1.0\r\n\r\n")
		check(t, err)
		if answer, _ := io.ReadAll(conn); !strings.HasSuffix(string(answer), "hello\n") {
			t.Errorf("got %q", answer)
		}
	},
}
