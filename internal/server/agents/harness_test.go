package agents

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"log/slog"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"connectrpc.com/connect"

	"github.com/berth/berth/internal/agent"
	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/internal/server/auth"
	"github.com/berth/berth/internal/server/leader"
	"github.com/berth/berth/internal/server/store"
	"github.com/berth/berth/job"
	"github.com/berth/berth/report"
)

const (
	patience = time.Minute
	// agentVariable holds a Config, and makes the test binary an agent.
	agentVariable = "BERTH_TEST_AGENT"
)

var admin = cluster.Caller{Name: "admin", Admin: true}

func TestMain(m *testing.M) {
	text := os.Getenv(agentVariable)
	if text == "" {
		os.Exit(m.Run())
	}
	var config agent.Config
	err := json.Unmarshal([]byte(text), &struct {
		*agent.Config
		Ready, Retrying any
	}{Config: &config})
	if err == nil {
		config.Log = slog.New(slog.NewTextHandler(os.Stderr, nil))
		err = agent.Run(context.Background(), config)
	}
	fmt.Println(err)
	os.Exit(1)
}

// site is a real server with just the agents' routes.
type site struct {
	testing.TB
	dir, join string
	downAfter time.Duration
	// front is the address that agents dial, which outlasts the server.
	front *link

	leader    *leader.Leader
	authority *auth.Authority
	hub       *Hub
	addr      string
	stop      func()
}

func newSite(t testing.TB, downAfter time.Duration) *site {
	s := &site{TB: t, dir: t.TempDir(), downAfter: downAfter, front: newLink(t)}
	s.start()
	t.Cleanup(func() { s.stop() })
	s.join = s.token(auth.Grant{Role: auth.Node})
	return s
}

func (s *site) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s *site) start() {
	ctx, cancel := context.WithCancel(context.Background())
	state, err := store.Open(ctx, store.Config{Dir: s.dir})
	s.must(err)
	l, err := leader.New(ctx, state, leader.Config{Address: "here"})
	s.must(err)
	var parts sync.WaitGroup
	parts.Go(func() { _ = l.Run(ctx) })
	s.must(l.Ready(ctx))
	authority, err := auth.Open(ctx, l)
	s.must(err)
	hub := New(l, authority, Config{DownAfter: s.downAfter})
	parts.Go(func() { hub.Run(ctx) })
	_, handler := hub.Handler()
	web := &http.Server{Protocols: new(http.Protocols), Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		who, err := authority.Authenticate(r.Context(), r.Header.Get("Authorization"))
		if err != nil {
			_ = connect.NewErrorWriter().Write(w, r, status(err))
			return
		}
		handler.ServeHTTP(w, r.WithContext(auth.NewContext(r.Context(), who)))
	})}
	web.Protocols.SetUnencryptedHTTP2(true)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	s.must(err)
	parts.Go(func() { _ = web.Serve(listener) })
	s.leader, s.authority, s.hub, s.addr = l, authority, hub, listener.Addr().String()
	s.front.point(s.addr)
	s.stop = sync.OnceFunc(func() {
		s.front.point("")
		web.Close()
		cancel()
		parts.Wait()
		state.Close()
	})
}

func (s *site) asAdmin() context.Context {
	return auth.NewContext(context.Background(), auth.Identity{Name: "admin", Role: auth.Admin})
}

func (s *site) token(grant auth.Grant) string {
	t, _, err := s.authority.Create(s.asAdmin(), "", grant)
	s.must(err)
	return t.String()
}

func (s *site) do(fn func(*cluster.Cluster) error) {
	s.Helper()
	s.must(s.leader.Do(context.Background(), fn))
}

func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("timed out waiting until %s", what)
		}
	}
}

func (s *site) node(id string) (node report.Node) {
	s.do(func(c *cluster.Cluster) error { node, _ = c.Node(id); return nil })
	return node
}

func (s *site) awaitNode(id string, state report.NodeState) {
	s.Helper()
	eventually(s, id+" is "+string(state), func() bool { return s.node(id).State == state })
}

// submit returns the id of the job's first instance.
func (s *site) submit(j job.Job) (id string) {
	s.Helper()
	s.do(func(c *cluster.Cluster) error {
		if _, err := c.Submit(admin, []job.Job{j}, false); err != nil {
			return err
		}
		list, _, err := c.Instances(admin, cluster.InstanceQuery{Job: j.Name}, cluster.Page{})
		id = list[0].ID
		return err
	})
	return id
}

func (s *site) run(name, script string) string {
	s.Helper()
	return s.submit(job.Job{Name: name, Command: []string{"sh", "-c", script}})
}

func (s *site) await(id string, state report.State) (instance report.Instance) {
	s.Helper()
	eventually(s, "instance "+id+" is "+string(state), func() bool {
		s.do(func(c *cluster.Cluster) (err error) { instance, err = c.Instance(admin, id); return err })
		if instance.State.Final() && instance.State != state {
			s.Fatalf("want %s, have %+v", state, instance)
		}
		return instance.State == state
	})
	return instance
}

func (s *site) logs(id string, from Offsets, follow bool) (stdout, stderr string) {
	s.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	streams := map[bool][]byte{}
	s.must(s.hub.Logs(ctx, "n1", id, from, follow, func(c Chunk) error {
		streams[c.Stderr] = append(streams[c.Stderr], c.Data...)
		return nil
	}))
	return string(streams[false]), string(streams[true])
}

// config is for an agent of node n1 with a new data directory.
func (s *site) config() agent.Config {
	c := agent.Config{DataDir: s.TempDir(), Servers: []string{s.front.addr}, Token: s.join, NodeID: "n1", RunAs: strconv.Itoa(os.Geteuid())}
	c.Resources = "cpu=64,memory=64Gi"
	s.Cleanup(func() { endSupervisors(s, c.DataDir) })
	return c
}

// endSupervisors stops a directory's instances the way that an agent would.
func endSupervisors(t testing.TB, dataDir string) {
	dirs, _ := filepath.Glob(filepath.Join(dataDir, "instances", "*"))
	for _, dir := range dirs {
		eventually(t, "the supervisor of "+dir+" has gone", func() bool {
			control, err := os.OpenFile(filepath.Join(dir, "control"), os.O_WRONLY|syscall.O_NONBLOCK, 0)
			if err == nil {
				_, _ = control.WriteString("s")
				control.Close()
			}
			return err != nil
		})
	}
}

// child is an agent in a process of its own.
type child struct {
	testing.TB
	cmd  *exec.Cmd
	log  string
	done chan struct{}
}

func (s *site) spawn(config agent.Config) *child {
	text, err := json.Marshal(struct {
		agent.Config
		Ready, Retrying any
	}{Config: config})
	s.must(err)
	binary, err := os.Executable()
	s.must(err)
	log, err := os.CreateTemp(s.TempDir(), "")
	s.must(err)
	defer log.Close()
	c := &child{TB: s.TB, cmd: exec.Command(binary), log: log.Name(), done: make(chan struct{})}
	c.cmd.Env = append(os.Environ(), agentVariable+"="+string(text), "GORACE=halt_on_error=1")
	c.cmd.Stdout, c.cmd.Stderr, c.cmd.SysProcAttr = log, log, &syscall.SysProcAttr{Setpgid: true}
	s.must(c.cmd.Start())
	go func() {
		defer close(c.done)
		if exit, ok := errors.AsType[*exec.ExitError](c.cmd.Wait()); ok && exit.ExitCode() > 1 {
			s.Errorf("an agent crashed: %v", exit)
		}
	}()
	s.Cleanup(func() {
		if c.kill(); s.Failed() {
			s.Logf("an agent said:\n%s", c.said())
		}
	})
	return c
}

// attach is spawn, and waits until the agent has joined.
func (s *site) attach(config agent.Config) *child {
	s.Helper()
	c := s.spawn(config)
	c.awaitSaying("msg=joined", 1)
	return c
}

// kill is kill -9 of the agent's whole process group.
func (c *child) kill() {
	select {
	case <-c.done:
	default:
		_ = syscall.Kill(-c.cmd.Process.Pid, syscall.SIGKILL)
		<-c.done
	}
}

func (c *child) said() string {
	text, _ := os.ReadFile(c.log)
	return string(text)
}

func (c *child) awaitSaying(text string, times int) {
	c.Helper()
	eventually(c, "the agent says "+text, func() bool {
		select {
		case <-c.done:
			c.Fatal("the agent has ended")
		default:
		}
		return strings.Count(c.said(), text) >= times
	})
}

func (c *child) wantRefusal(text string) {
	c.Helper()
	select {
	case <-c.done:
	case <-time.After(patience):
		c.Fatal("the agent was not refused")
	}
	if !strings.Contains(c.said(), text) {
		c.Errorf("the agent did not say %q", text)
	}
}

// gate gives a shell command that waits, and a function that lets it pass.
func gate(t testing.TB) (wait string, release func()) {
	path := filepath.Join(t.TempDir(), "gate")
	return "until [ -e '" + path + "' ]; do sleep 0.01; done", func() {
		if err := os.WriteFile(path, nil, 0o600); err != nil {
			t.Error(err)
		}
	}
}
