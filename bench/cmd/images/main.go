// Images times a warm start of a container, from the command line to its exit, against podman run.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/berth/berth/bench/berth"
	"github.com/berth/berth/bench/figures"
	"github.com/berth/berth/internal/registry/registrytest"
)

var (
	binary = flag.String("berth", "../bin/berth", "the berth binary")
	rounds = flag.Int("rounds", 21, "timed starts of each")
)

// contender is a command line that prints the word that is added to it.
type contender struct {
	name    string
	command []string
	times   []time.Duration
}

func main() {
	log.SetFlags(0)
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := run(ctx)
	stop()
	if err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context) error {
	// Jobs must be able to reach their homes, which a checkout may not allow.
	dir, err := os.MkdirTemp("", "berth-bench")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	if err := os.Chmod(dir, 0o755); err != nil {
		return err
	}
	registry, err := registrytest.Run(dir)
	if err != nil {
		return err
	}
	defer registry.Stop()
	image, err := registry.Store(ctx, "busybox:1", registrytest.Image{})
	if err != nil {
		return err
	}
	server, err := berth.Start(ctx, *binary, dir, "--homes", filepath.Join(dir, "homes"))
	if err != nil {
		return err
	}
	defer server.Kill()
	defer server.Client.Close()
	address, err := os.ReadFile(filepath.Join(server.DataDir, "address"))
	if err != nil {
		return err
	}
	env := append(os.Environ(), "BERTH_ADDR="+strings.TrimSpace(string(address)), "BERTH_TOKEN=", "BERTH_DATA_DIR="+server.DataDir, "BERTH_HOME="+dir)

	// Podman has the same runtime and network as Berth, and all of its files in dir.
	podman := []string{
		"podman", "--root", dir + "/podman", "--runroot", dir + "/podman-run", "--tmpdir", dir + "/podman-tmp", "--storage-driver", "overlay",
		"--runtime", "runc", "--cgroup-manager", "cgroupfs", "--events-backend", "none",
		"run", "--rm", "--network", "host", "--log-driver", "k8s-file", "--tls-verify=false", "--ulimit", "nofile=1024", "--ulimit", "nproc=1024",
	}
	peer := &contender{name: "podman run", command: append(podman, image.Name, "echo")}
	ours := &contender{name: "berth run --image", command: []string{*binary, "run", "--image", image.Name, "--", "echo"}}
	all := []*contender{peer, ours, {name: "berth run, with no image", command: []string{*binary, "run", "--", "echo"}}}
	// They take turns, so that a busy moment slows each alike. The first round pulls, and is not counted.
	for round := range *rounds + 1 {
		for _, c := range all {
			if err := c.start(ctx, env, fmt.Sprint("round-", round)); err != nil {
				return err
			}
		}
	}
	table := figures.NewTable("command                 ", "  least", " median", "   most", "of podman's")
	for _, c := range all {
		c.times = slices.Sorted(slices.Values(c.times[1:]))
		table.Row(c.name, milliseconds(c.times[0]), milliseconds(c.median()), milliseconds(slices.Max(c.times)), fmt.Sprintf("%.2f", float64(c.median())/float64(peer.median())))
	}
	if 2*ours.median() > peer.median() {
		return fmt.Errorf("%s took more than half the time of %s", ours.name, peer.name)
	}
	return nil
}

func (c *contender) start(ctx context.Context, env []string, word string) error {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	var complaint strings.Builder
	command := exec.CommandContext(ctx, c.command[0], slices.Concat(c.command[1:], []string{word})...)
	command.Env, command.Stderr = env, &complaint
	began := time.Now()
	output, err := command.Output()
	c.times = append(c.times, time.Since(began))
	if err != nil {
		return fmt.Errorf("%s: %w\n%s", c.name, err, complaint.String())
	}
	if string(output) != word+"\n" {
		return fmt.Errorf("%s printed %q, and not %q", c.name, output, word)
	}
	return nil
}

func (c *contender) median() time.Duration { return c.times[len(c.times)/2] }

func milliseconds(d time.Duration) string { return fmt.Sprintf("%.0f ms", d.Seconds()*1000) }
