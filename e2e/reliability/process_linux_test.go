package reliability

import (
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/server/store/storetest"

	// So that a change to the product is not answered from the cache of test results.
	_ "github.com/berth/berth/internal/cli"
)

// berth is built without the race detector, which would swamp its time and memory.
var berth string

func TestMain(m *testing.M) {
	storetest.BeMember()
	dir, err := os.MkdirTemp("", "berth-reliability")
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	berth = filepath.Join(dir, "berth")
	build := exec.Command("go", "build", "-buildvcs=false", "-ldflags=-s -w", "-o", berth, "../../cmd/berth")
	build.Env, build.Stderr = append(os.Environ(), "CGO_ENABLED=0"), os.Stderr
	status := 1
	if build.Run() == nil {
		status = m.Run()
	}
	os.RemoveAll(dir)
	os.Exit(status)
}

// patience bounds every wait. It is for a hang, not for a slow machine.
const patience = 2 * time.Minute

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("it never happened that %s", what)
		}
	}
}

// freeAddress is on a loopback address of its own, so that while its process is
// dead no other program is given the port.
func freeAddress(t *testing.T) string {
	listener, err := net.Listen("tcp", fmt.Sprintf("127.%d.%d.%d:0", 1+rand.N(250), rand.N(250), 1+rand.N(250)))
	must(t, err)
	defer listener.Close()
	return listener.Addr().String()
}

// process is a command that can be killed and started again, with a directory of its own.
type process struct {
	t         *testing.T
	name, dir string
	command   []string
	env       []string

	cmd   *exec.Cmd
	ended chan struct{}
	// logged is how much of the log is from earlier runs.
	logged int
}

func newProcess(t *testing.T, name string) *process {
	p := &process{t: t, name: name, dir: t.TempDir()}
	p.env = []string{"PATH=" + filepath.Dir(berth) + ":" + os.Getenv("PATH"), "HOME=" + p.dir, "BERTH_DATA_DIR=" + p.data()}
	t.Cleanup(func() {
		p.kill()
		if text := p.wholeLog(); t.Failed() {
			t.Logf("the end of %s's log:\n%s", name, text[max(0, len(text)-3000):])
		}
	})
	return p
}

func (p *process) data() string { return filepath.Join(p.dir, "data") }

func (p *process) wholeLog() string {
	text, _ := os.ReadFile(filepath.Join(p.dir, "log"))
	return string(text)
}

// start runs a command, or with none the last one again.
func (p *process) start(command ...string) *process {
	p.t.Helper()
	if command != nil {
		p.command = command
	}
	p.logged = len(p.wholeLog())
	log, err := os.OpenFile(filepath.Join(p.dir, "log"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	must(p.t, err)
	defer log.Close()
	cmd, ended := exec.Command(p.command[0], p.command[1:]...), make(chan struct{})
	cmd.Env, cmd.Dir, cmd.Stdout, cmd.Stderr = p.env, p.dir, log, log
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	must(p.t, cmd.Start())
	p.cmd, p.ended = cmd, ended
	go func() {
		_ = cmd.Wait()
		close(ended)
	}()
	return p
}

func (p *process) exited() bool {
	select {
	case <-p.ended:
		return true
	default:
		return false
	}
}

func (p *process) kill() {
	if p.cmd != nil {
		_ = p.cmd.Process.Kill() // it may have ended
		<-p.ended
	}
}

func (p *process) signal(s syscall.Signal) { must(p.t, p.cmd.Process.Signal(s)) }

// await returns the first match of a pattern in what this run has printed.
func (p *process) await(pattern string) (match string) {
	p.t.Helper()
	wanted := regexp.MustCompile(pattern)
	eventually(p.t, p.name+" printed "+pattern, func() bool {
		exited := p.exited()
		if match = wanted.FindString(p.wholeLog()[p.logged:]); match == "" && exited {
			p.t.Fatalf("%s exited before it printed %s", p.name, pattern)
		}
		return match != ""
	})
	return match
}

// memory reads a field of /proc/PID/status, in MiB.
func (p *process) memory(field string) int {
	p.t.Helper()
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.cmd.Process.Pid))
	must(p.t, err)
	_, rest, _ := strings.Cut(string(status), field+":")
	number, _, _ := strings.Cut(strings.TrimSpace(rest), " ")
	kibibytes, err := strconv.Atoi(number)
	must(p.t, err)
	return kibibytes >> 10
}

const serving = "Berth is serving"

// startServer runs one with an embedded store and no agent, behind wrapper if there is one.
func startServer(t *testing.T, wrapper ...string) (*process, *client.Client) {
	p := newProcess(t, "server").start(append(wrapper, berth, "start", "--master", "--no-agent", "--listen", freeAddress(t))...)
	p.await(serving)
	return p, newClient(t, client.Options{DataDir: p.data(), Timeout: patience})
}

func newClient(t *testing.T, options client.Options) *client.Client {
	t.Helper()
	c, err := client.New(options)
	must(t, err)
	t.Cleanup(c.Close)
	return c
}
