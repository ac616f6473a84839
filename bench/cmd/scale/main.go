// Scale measures how the cost of a placement grows with the instances that are
// running, and with the nodes.
package main

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"slices"
	"syscall"
	"time"

	"github.com/berth/berth/bench/berth"
	"github.com/berth/berth/bench/daemon"
	"github.com/berth/berth/bench/figures"
	"github.com/berth/berth/bench/measure"
	"github.com/berth/berth/bench/workload"
)

var (
	// In the other two, the fleet decides how much runs.
	size, names = workload.Flags(slices.DeleteFunc(slices.Clone(workload.Names), func(name string) bool {
		return name == workload.GPU || name == workload.Backlog
	}))
	manyRunning = flag.Int("many-running", 500_000, "instances running in the busy cluster")
	manyNodes   = flag.Int("many-nodes", 50_000, "nodes in the large cluster")
	samples     = flag.Int("samples", 3, "samples of each case")
	span        = measure.SpanFlags(measure.Span{AtLeast: 300 * time.Millisecond, Collections: 1})
	enlarge     = flag.Int64("serve", 0, "hold one case, with nodes this many times as large; the benchmark passes this to copies of itself")
)

func main() {
	log.SetFlags(0)
	flag.Parse()
	run := compareAll
	if *enlarge > 0 {
		run = serve
	}
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func serve() error {
	daemon.PaceCollector()
	size.Enlarge = *enlarge
	steady, err := berth.Steady(workload.New((*names)[0], *size))
	if err != nil {
		return err
	}
	return measure.Serve(steady, *span)
}

func compareAll() error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	// The two cases of a pair differ in one thing, so nodes are enlarged for both.
	small := workload.Size{Nodes: size.Nodes, Running: cmp.Or(size.Running, size.Nodes), Enlarge: 1}
	idle, large := small, small
	idle.Enlarge = int64(max(*manyRunning/idle.Running, 1))
	busy := idle
	busy.Running, large.Nodes = *manyRunning, *manyNodes

	table := figures.NewTable("workload",
		figures.Whole(idle.Running)+" running", figures.Whole(busy.Running)+" running", figures.Wide("growth"),
		figures.Whole(small.Nodes)+" nodes", figures.Whole(large.Nodes)+" nodes", figures.Wide("growth"))
	for _, name := range *names {
		row := []string{name}
		for _, pair := range [][]workload.Size{{idle, busy}, {small, large}} {
			all, err := sample(ctx, name, pair)
			if err != nil {
				return err
			}
			less, more := all[0].Rate(), all[1].Rate()
			row = append(row, figures.Cost(less.Median), figures.Cost(more.Median), less.Over(more).Format(figures.Times))
		}
		table.Row(row...)
	}
	return nil
}

func sample(ctx context.Context, name string, sizes []workload.Size) ([]measure.Samples, error) {
	var samplers []func() (measure.Sample, error)
	for _, size := range sizes {
		child, err := measure.StartChild(ctx, "", "-workloads="+name,
			fmt.Sprint("-nodes=", size.Nodes), fmt.Sprint("-running=", size.Running), fmt.Sprint("-serve=", size.Enlarge))
		if err != nil {
			return nil, err
		}
		defer child.Kill()
		samplers = append(samplers, child.Sample)
	}
	return measure.Interleave(*samples, samplers...)
}
