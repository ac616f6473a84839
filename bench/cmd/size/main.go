// Size measures a real server at the two ends of its range: the memory and the
// restart of a very large cluster, and the delay of one job on an idle one.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"os/signal"
	"slices"
	"syscall"
	"time"

	"github.com/berth/berth/bench/berth"
	"github.com/berth/berth/bench/figures"
	"github.com/berth/berth/bench/measure"
	"github.com/berth/berth/bench/process"
	"github.com/berth/berth/bench/workload"
	"github.com/berth/berth/client"
)

var (
	binary    = flag.String("berth", "../bin/berth", "the berth binary")
	scratch   = flag.String("scratch", "out", "where the server keeps its state; it should be on a real disk")
	nodes     = flag.Int("nodes", 50_000, "nodes in the large cluster; 0 leaves it out")
	instances = flag.Int("instances", 500_000, "instances in it, each a job of its own")
	runs      = flag.Int("runs", 51, "times to run 'berth run -- true'; 0 leaves it out")
)

func main() {
	log.SetFlags(0)
	flag.Parse()
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	table := figures.NewTable(fmt.Sprintf("%-38s", "measure"), "figure")
	for _, part := range []struct {
		wanted bool
		run    func(context.Context, string, *figures.Table) error
	}{{*runs > 0, idle}, {*nodes > 0, large}} {
		if !part.wanted {
			continue
		}
		dir, err := process.Scratch(*scratch)
		if err == nil {
			err = errors.Join(part.run(ctx, dir, table), os.RemoveAll(dir))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func idle(ctx context.Context, dir string, table *figures.Table) error {
	s, err := berth.Start(ctx, *binary, dir)
	if err != nil {
		return err
	}
	defer s.Kill()
	err = s.Await(func() error {
		joined, err := client.Collect(s.Client.Nodes(ctx, ""))
		if err == nil && len(joined) == 0 {
			err = errors.New("its agent has not joined")
		}
		return err
	})
	if err != nil {
		return err
	}
	took := make([]time.Duration, *runs)
	for i := range took {
		run := exec.CommandContext(ctx, *binary, "run", "--", "true")
		run.Env = append(os.Environ(), "BERTH_ADDR="+s.Client.Addr(), "BERTH_TOKEN="+s.Client.Token())
		began := time.Now()
		if output, err := run.CombinedOutput(); err != nil {
			return fmt.Errorf("berth run: %w\n%s", err, output)
		}
		took[i] = time.Since(began)
	}
	slices.Sort(took)
	table.Row("`berth run -- true`, median", fmt.Sprint(took[len(took)/2].Milliseconds(), " ms"))
	table.Row("`berth run -- true`, slowest", fmt.Sprint(took[len(took)-1].Milliseconds(), " ms"))
	return nil
}

func large(ctx context.Context, dir string, table *figures.Table) error {
	w := workload.New(workload.Mixed, workload.Size{Nodes: *nodes, Running: *instances})
	memory := func(s *berth.Server, when string) error {
		usage := func() (process.Usage, error) { return process.Measure(s.Process) }
		if _, err := measure.Settle(usage); err != nil {
			return err
		}
		used, err := usage()
		if err == nil {
			table.Row("memory "+when, figures.MiB(used.Resident))
			table.Row("peak until then", figures.MiB(used.Peak))
		}
		return err
	}
	s, err := berth.Start(ctx, *binary, dir, "--no-agent")
	if err != nil {
		return err
	}
	defer s.Kill()
	began := time.Now()
	if err := s.Fill(ctx, w); err != nil {
		return err
	}
	table.Row(fmt.Sprintf("adding %s nodes and %s jobs", figures.Whole(*nodes), figures.Whole(*instances)), seconds(began))
	if err := memory(s, "when full"); err != nil {
		return err
	}

	s.Kill()
	began = time.Now()
	again, err := berth.Start(ctx, *binary, dir, "--no-agent")
	if err != nil {
		return err
	}
	defer again.Kill()
	table.Row("from restart to serving", seconds(began))
	if err := memory(again, "after the restart"); err != nil {
		return err
	}
	placed, err := again.Placements(ctx, w)
	if err != nil {
		return err
	}
	if err := w.Check(placed); err != nil {
		return err
	}
	return memory(again, "after listing every instance")
}

func seconds(since time.Time) string { return fmt.Sprintf("%.1f s", time.Since(since).Seconds()) }
