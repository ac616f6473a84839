package demo

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/user"
	"path/filepath"
	"sync"
	"time"

	"github.com/berth/berth/client"
	"github.com/berth/berth/fleet"
	"github.com/berth/berth/internal/agent"
	"github.com/berth/berth/internal/cli/session"
	"github.com/berth/berth/internal/daemon"
	"github.com/berth/berth/internal/login/home"
	"github.com/berth/berth/job"
)

// sandbox is the demo's cluster: a server, and an agent for each node of a
// cluster file. It can be closed however little of it has been opened.
type sandbox struct {
	version string
	dir     string
	server  *daemon.Daemon
	client  *client.Client
	nodes   []string
	// failed has the errors of agents that have given up.
	failed     chan error
	agents     sync.WaitGroup
	stopAgents context.CancelFunc
}

func (s *sandbox) tokenFile() string { return filepath.Join(s.server.DataDir, home.TokenFile) }

// open returns once every node is up. The parts outlive ctx, as close needs them to stop the jobs.
func (s *sandbox) open(ctx context.Context, cluster fleet.Snapshot) (err error) {
	s.dir, err = os.MkdirTemp("", "berth-demo-")
	if err != nil {
		return fmt.Errorf("the demo needs a temporary directory: %w; set TMPDIR to one that you may write to", err)
	}
	life := context.WithoutCancel(ctx)
	s.server, err = daemon.Start(life, daemon.Config{
		Listen: "127.0.0.1:0", DataDir: filepath.Join(s.dir, "server"), Version: s.version,
		ReserveAfter: time.Second, // so that there is a reservation by the time that the console is open
	})
	if err != nil {
		return err
	}
	s.client, err = client.New(client.Options{Addr: s.server.Addr, Token: s.server.AdminToken})
	if err != nil {
		return err
	}
	life, s.stopAgents = context.WithCancel(life)
	s.failed = make(chan error, len(cluster.Nodes))
	up := make(chan string, len(cluster.Nodes))
	for _, n := range cluster.Nodes {
		config := s.agentFor(n, cluster.Types)
		config.Ready = func(node string) { up <- node }
		s.agents.Go(func() {
			if err := agent.Run(life, config); err != nil {
				s.failed <- fmt.Errorf("the agent of %s: %w", n.ID, err)
			}
		})
	}
	for range cluster.Nodes {
		select {
		case node := <-up:
			s.nodes = append(s.nodes, node)
		case err := <-s.failed:
			return err
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

func (s *sandbox) agentFor(n fleet.Node, types map[string]fleet.Type) agent.Config {
	config := agent.Config{DataDir: filepath.Join(s.dir, n.ID), Servers: []string{s.server.Addr}, Token: s.server.AdminToken, NodeID: n.ID}
	// Root's jobs are its own here, as anyone else's are: a container may have no other account.
	if me, err := user.Current(); err == nil && os.Geteuid() == 0 {
		config.RunAs = me.Username
	}
	// Neither this machine's GPUs nor its INIT_LABELS belong to the made-up nodes.
	config.Imaginary = true
	config.Settings = []string{"function_agent.env.INIT_LABELS={}"}
	for _, name := range []string{"cpu", "memory", "gpu"} {
		config.Resources += name + "=" + job.FormatQuantity(name, n.Resources.Get(name)) + ","
	}
	config.Attrs = []string{
		"cpu.cores:NUMBER=" + job.FormatQuantity("cpu", n.Resources.CPU),
		"memory.total:NUMBER=" + job.FormatQuantity("memory", n.Resources.Memory),
	}
	for _, attribute := range n.Attributes {
		name := attribute.Name
		if types[name] != "" {
			name += ":" + string(types[name])
		}
		config.Attrs = append(config.Attrs, name+"="+attribute.Value)
	}
	return config
}

func (s *sandbox) close() (err error) {
	if len(s.nodes) > 0 {
		if err = s.stopJobs(); err != nil {
			err = fmt.Errorf("some of the demo's jobs may still be running: %w", err)
		}
	}
	if s.stopAgents != nil {
		s.stopAgents()
		s.agents.Wait()
		s.client.Close()
	}
	if s.server != nil {
		err = errors.Join(err, s.server.Stop())
	}
	return errors.Join(err, os.RemoveAll(s.dir))
}

// stopJobs ends the user's jobs too: processes outlive their agent by design.
func (s *sandbox) stopJobs() error {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	// So that nothing starts in the room that the others leave.
	err := s.client.Cordon(ctx, s.nodes)
	if errors.Is(err, client.ErrNotFound) {
		err = nil // the user has removed one
	}
	jobs, unlisted := client.Collect(s.client.Jobs(ctx, client.JobQuery{LiveOnly: true}))
	err = errors.Join(err, unlisted)
	for _, j := range jobs {
		err = errors.Join(err, s.client.Stop(ctx, client.ByID(j.ID)))
	}
	for _, j := range jobs {
		_, unended := session.Ended(s.client.Wait(ctx, client.ByID(j.ID)))
		err = errors.Join(err, unended)
	}
	return err
}
