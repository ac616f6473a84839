// E2e compares Berth's real server with kube-apiserver, etcd and kube-scheduler.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/berth/berth/bench/berth"
	"github.com/berth/berth/bench/figures"
	"github.com/berth/berth/bench/measure"
	"github.com/berth/berth/bench/process"
	"github.com/berth/berth/bench/workload"
)

var (
	size, names = workload.Flags(workload.Names)
	binary      = flag.String("berth", "../bin/berth", "the berth binary")
	kubeBin     = flag.String("kube", "", "the directory that has etcd, kube-apiserver and kube-scheduler; without it only Berth runs")
	scratch     = flag.String("scratch", "out", "where the servers keep their state; it should be on a real disk")
	samples     = flag.Int("samples", 3, "samples of each side")
	span        = flag.Duration("span", 3*time.Second, "the time after which a sample starts no further step")
	peerGOGC    = flag.String("peer-gogc", "800", "the GOGC of the peer's three servers")
	memory      = flag.Bool("memory", true, "after the workloads, if basic is one, measure the memory of both sides as they ship")
	out         = flag.String("out", "out/e2e.json", "the file for the figures")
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
	history, err := process.Scratch(*scratch)
	if err != nil {
		return err
	}
	defer os.RemoveAll(history)
	if err := berth.MakeHistory(ctx, *binary, history); err != nil {
		return fmt.Errorf("filling Berth's history: %w", err)
	}
	each := trial{history: history, gogc: *peerGOGC, samples: *samples}
	if *kubeBin == "" {
		return alone(ctx, each)
	}
	return compare(ctx, each)
}

func alone(ctx context.Context, each trial) error {
	table := figures.NewTable("workload", figures.Wide("placements a second"), "server CPU each", "memory", "peak")
	for _, name := range *names {
		ours, _, err := each.run(ctx, name)
		if err != nil {
			return err
		}
		table.Row(name, ours.Rate().Format(figures.Whole), cpu(ours), figures.MiB(ours.usage.Resident), figures.MiB(ours.usage.Peak))
	}
	return nil
}

func cpu(r result) string { return figures.Whole(r.CPUEach()) + " µs" }

func compare(ctx context.Context, each trial) error {
	table := figures.NewTable("workload", figures.Wide("Berth"), figures.Wide("Kubernetes"), figures.Wide("ratio"), "Berth's CPU each", "Kubernetes' CPU each")
	var ourBasic, theirBasic result
	err := measure.CompareEach(ctx, *names, *size, *out, func(name string) (figures.Comparison, error) {
		ours, theirs, err := each.run(ctx, name)
		if err != nil {
			return figures.Comparison{}, err
		}
		if name == workload.Basic {
			ourBasic, theirBasic = ours, theirs
		}
		c := figures.Comparison{Workload: name, Berth: ours.Rate(), Peer: theirs.Rate()}
		table.Row(append(c.Cells(), cpu(ours), cpu(theirs))...)
		return c, nil
	})
	if *memory && ourBasic.Samples != nil {
		err = errors.Join(err, compareMemory(ctx, ourBasic, theirBasic))
	}
	return err
}

// compareMemory adds a short trial of new servers at their defaults, as tuning trades the peer's memory for speed.
func compareMemory(ctx context.Context, ours, theirs result) error {
	ourNew, theirDefault, err := trial{gogc: "100"}.run(ctx, workload.Basic)
	if err != nil {
		return err
	}
	fmt.Println()
	table := figures.NewTable(fmt.Sprintf("%-38s", "servers"), "resident", "peak")
	row := func(name string, r result) { table.Row(name, figures.MiB(r.usage.Resident), figures.MiB(r.usage.Peak)) }
	row("Berth, new", ourNew)
	row("Berth, with a full history", ours)
	row("Kubernetes, at the default `GOGC`", theirDefault)
	row("Kubernetes, at `GOGC` "+*peerGOGC, theirs)
	return nil
}
