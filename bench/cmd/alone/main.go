// Alone runs the in-process workloads on Berth only, for tuning.
//
//	go run ./cmd/alone -workloads mixed -cpuprofile cpu.prof
//	go tool pprof -ignore Checker -top cpu.prof
package main

import (
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"runtime"
	"runtime/pprof"
	"time"

	"github.com/berth/berth/bench/berth"
	"github.com/berth/berth/bench/daemon"
	"github.com/berth/berth/bench/figures"
	"github.com/berth/berth/bench/measure"
	"github.com/berth/berth/bench/workload"
)

var (
	samples    = flag.Int("samples", 3, "samples of each workload")
	span       = measure.SpanFlags(measure.Span{AtLeast: time.Second, Collections: 1})
	cpuProfile = flag.String("cpuprofile", "", "write a CPU profile of one workload's samples, and of their checking, to this file")
	memProfile = flag.String("memprofile", "", "write a profile of one workload's allocations and live heap to this file")
)

func main() {
	log.SetFlags(0)
	size, names := workload.Flags(workload.Names)
	flag.Int64Var(&size.Enlarge, "enlarge", 1, "multiply each node's CPU and memory by this")
	flag.Parse()
	if *cpuProfile+*memProfile != "" && len(*names) != 1 {
		log.Fatal("a profile is of one workload; name it with -workloads")
	}
	daemon.PaceCollector()
	table := figures.NewTable("workload", figures.Wide("placements a second"), "each", "CPU each", "allocated each", "live heap", "collections", "CPU held")
	for _, name := range *names {
		runtime.GC() // or the last workload's heap would set the pace
		if err := run(workload.New(name, *size), table); err != nil {
			log.Fatal(err)
		}
	}
}

func run(w *workload.Workload, table *figures.Table) error {
	steady, err := berth.Steady(w)
	if err != nil {
		return err
	}
	if err := steady.WarmUp(*span); err != nil {
		return err
	}
	if *cpuProfile != "" {
		file, err := os.Create(*cpuProfile)
		if err != nil {
			return err
		}
		defer file.Close()
		if err := pprof.StartCPUProfile(file); err != nil {
			return err
		}
		defer pprof.StopCPUProfile()
	}
	all, err := measure.Interleave(*samples, func() (measure.Sample, error) { return steady.Sample(*span) })
	if err != nil {
		return err
	}
	rate, total := all[0].Rate(), all[0].Total()
	table.Row(w.Name, rate.Format(figures.Whole), figures.Cost(rate.Median), fmt.Sprintf("%.2f µs", all[0].CPUEach()),
		figures.Whole(int(total.Allocated)/total.Placements)+" B", figures.MiB(measure.LiveHeap()),
		figures.Whole(total.Collections), fmt.Sprintf("%.0f%%", 100*steady.Checker.Held()))
	if *memProfile == "" {
		return nil
	}
	file, err := os.Create(*memProfile)
	if err != nil {
		return err
	}
	return errors.Join(pprof.WriteHeapProfile(file), file.Close())
}
