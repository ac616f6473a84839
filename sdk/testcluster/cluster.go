package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/login/home"
	"github.com/berth/berth/internal/registry/registrytest"
)

const (
	capacity = "cpu=4,memory=8Gi"
	patience = 2 * time.Minute
)

// nodes is the table in sdk/README.md. The numbered keys are those of openYuanrong's examples.
var nodes = map[string][]string{
	"n1": {"rack=r1", "disk=ssd", "cores:NUMBER=8", "key1=a"},
	"n2": {"rack=r1", "disk=ssd", "cores:NUMBER=32", "key1=a", "key2=value1"},
	"n3": {"rack=r2", "disk=hdd", "cores:NUMBER=16", "key2=value1, value2", "key3=a"},
	"n4": {"rack=r2", "cores:NUMBER=4", "key4=a", "key5=other"},
}

type cluster struct {
	berth, dir string
	env        []string
	processes  []*process
	clients    []*client.Client
	registry   *registrytest.Registry
}

type process struct {
	*exec.Cmd
	dir   string
	ended chan struct{}
}

// cleanEnvironment keeps a developer's own cluster out of the tests.
func cleanEnvironment() []string {
	return slices.DeleteFunc(os.Environ(), func(v string) bool {
		name, _, _ := strings.Cut(v, "=")
		return slices.Contains([]string{"BERTH_ADDR", "BERTH_TOKEN", "BERTH_CA_FILE", "BERTH_DATA_DIR", "NODE_ID", "INIT_LABELS"}, name)
	})
}

func (c *cluster) set(name, value string) { c.env = append(c.env, "BERTH_"+name+"="+value) }

func (c *cluster) start(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	me, err := user.Current()
	if err != nil {
		return err
	}
	agent := []string{"--resources", capacity}
	if os.Geteuid() == 0 {
		agent = append(agent, "--run-as", me.Username)
	}

	if err := c.startRegistry(ctx); err != nil {
		return err
	}
	plain, err := c.server(ctx, "server", "http", "--no-agent")
	if err != nil {
		return err
	}
	for id, attributes := range nodes {
		flags := append([]string{"--join", plain.Addr(), "--node-id", id, "--token-file", filepath.Join(c.dir, "server", home.TokenFile)}, agent...)
		for _, attribute := range attributes {
			flags = append(flags, "--attr", attribute)
		}
		if _, err := c.spawn(id, flags...); err != nil {
			return err
		}
	}
	secure, err := c.server(ctx, "tls", "https", append(agent, "--node-id", "t1")...)
	if err != nil {
		return err
	}
	for _, p := range c.processes {
		if err := p.ready(ctx); err != nil {
			return err
		}
	}

	info, err := secure.Info(ctx)
	if err != nil {
		return err
	}
	caFile := filepath.Join(c.dir, "ca.pem")
	if err := os.WriteFile(caFile, []byte(info.CACertificate), 0o600); err != nil {
		return err
	}
	_, viewer, err := plain.CreateToken(ctx, client.TokenRequest{Name: "viewer", Role: client.RoleViewer})
	if err != nil {
		return err
	}
	relay, control, err := startRelay(plain.Addr())
	if err != nil {
		return err
	}
	proxy, err := startProxy(secure.Addr())
	if err != nil {
		return err
	}
	if err := c.startRotating(ctx); err != nil {
		return err
	}
	dead, err := deadAddress()

	c.set("ADDR", plain.Addr())
	c.set("TOKEN", plain.Token())
	c.set("TEST_BINARY", c.berth)
	c.set("TEST_DATA_DIR", filepath.Join(c.dir, "server"))
	c.set("TEST_VIEWER_TOKEN", viewer)
	c.set("TEST_TLS_ADDR", secure.Addr())
	c.set("TEST_TLS_TOKEN", secure.Token())
	c.set("TEST_TLS_CA_FILE", caFile)
	c.set("TEST_RELAY_ADDR", relay)
	c.set("TEST_RELAY_CONTROL", control)
	c.set("TEST_PROXY", proxy)
	c.set("TEST_DEAD_ADDR", dead)
	return err
}

// startRotating starts a server whose certificate authority has just been replaced.
func (c *cluster) startRotating(ctx context.Context) error {
	admin, err := c.server(ctx, "rotating", "https", "--no-agent")
	if err != nil {
		return err
	}
	c.set("TEST_ROTATING_ADDR", admin.Addr())
	c.set("TEST_ROTATING_OLD_TOKEN", admin.Token())
	_, err = admin.RotateAuthority(ctx, client.RotationRequest{})
	c.set("TEST_ROTATING_NEW_TOKEN", admin.Token())
	return err
}

func (c *cluster) server(ctx context.Context, name, scheme string, flags ...string) (*client.Client, error) {
	// Nodes must not go down because the machine is busy compiling tests.
	p, err := c.spawn(name, append([]string{"--master", "--listen", "127.0.0.1:0", "--down-after", "2m"}, flags...)...)
	if err != nil {
		return nil, err
	}
	if err := p.ready(ctx); err != nil {
		return nil, err
	}
	addr, err := home.Read(filepath.Join(p.dir, home.AddressFile))
	if err != nil {
		return nil, err
	}
	admin, err := client.New(client.Options{Addr: scheme + "://" + addr, DataDir: p.dir})
	if err == nil {
		c.clients = append(c.clients, admin)
	}
	return admin, err
}

func (c *cluster) spawn(name string, flags ...string) (*process, error) {
	dir := filepath.Join(c.dir, name)
	p := &process{exec.Command(c.berth, append([]string{"start", "--data-dir", dir}, flags...)...), dir, make(chan struct{})}
	stdout, err := os.Create(dir + ".out")
	if err != nil {
		return nil, err
	}
	defer stdout.Close()
	stderr, err := os.Create(dir + ".err")
	if err != nil {
		return nil, err
	}
	defer stderr.Close()
	p.Stdout, p.Stderr, p.Env = stdout, stderr, cleanEnvironment()
	// Ctrl-C must leave the servers up for long enough to stop their jobs.
	p.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if err := p.Start(); err != nil {
		return nil, err
	}
	c.processes = append(c.processes, p)
	go func() {
		_ = p.Wait() // an early end is reported by ready, or by the tests
		close(p.ended)
	}()
	return p, nil
}

// ready waits for the first output, which berth start prints once it serves or has joined.
func (p *process) ready(ctx context.Context) error {
	for {
		if said, err := home.Read(p.dir + ".out"); said != "" || err != nil {
			return err
		}
		select {
		case <-time.After(10 * time.Millisecond):
			continue
		case <-ctx.Done():
		case <-p.ended:
		}
		log, _ := home.Read(p.dir + ".err")
		return fmt.Errorf("%s did not start:\n%s", filepath.Base(p.dir), log)
	}
}

// clear stops the jobs first, because their processes would outlive the agents.
func (c *cluster) clear() (err error) {
	if c.registry != nil {
		c.registry.Stop()
	}
	for _, admin := range c.clients {
		err = errors.Join(err, stopCommands(admin))
	}
	for _, p := range slices.Backward(c.processes) {
		_ = p.Process.Signal(syscall.SIGTERM) // it may have ended
		select {
		case <-p.ended:
		case <-time.After(10 * time.Second):
			_ = p.Process.Kill()
			<-p.ended
		}
	}
	return errors.Join(err, os.RemoveAll(c.dir))
}

func stopCommands(admin *client.Client) error {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	defer admin.Close()
	live, err := client.Collect(admin.Jobs(ctx, client.JobQuery{LiveOnly: true}))
	for _, j := range live {
		if !j.Spec.Hold {
			_ = admin.Stop(ctx, client.ByID(j.ID)) // it may have ended; the wait tells
			_, waited := admin.Wait(ctx, client.ByID(j.ID))
			err = errors.Join(err, waited)
		}
	}
	return err
}
