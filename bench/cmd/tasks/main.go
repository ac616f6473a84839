// Tasks measures a sweep of commands that do nothing, on Berth, HyperQueue and Slurm.
// With -soak it instead follows Berth's memory and disk through a long one.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"slices"
	"syscall"
	"time"

	"github.com/berth/berth/bench/figures"
	"github.com/berth/berth/bench/process"
)

var (
	binary     = flag.String("berth", "../bin/berth", "the berth binary")
	python     = flag.String("python", "python3", "a Python that has HyperQueue; empty leaves HyperQueue out")
	scratch    = flag.String("scratch", "out", "where the servers keep their state; it should be on a real disk")
	tasks      = flag.Int("tasks", 500, "tasks in the sweep")
	slots      = flag.Int("slots", 2, "tasks that run at once")
	runs       = flag.Int("runs", 5, "times to run the sweep on Berth and HyperQueue; Slurm runs it once")
	tunedLimit = flag.Duration("slurm-tuned", 10*time.Minute, "when to cut off the sweep of a tuned Slurm; 0 leaves it out")
	plainLimit = flag.Duration("slurm-defaults", time.Minute, "when to cut off the sweep of Slurm at its defaults; 0 leaves it out")
	soakTasks  = flag.Int("soak", 0, "run this many tasks on Berth alone, and report memory and disk")
)

// singles is how many jobs of one task are timed before each sweep.
const singles = 5

// A contender starts afresh for each run, with its state in dir.
type contender struct {
	name string
	runs int
	run  func(ctx context.Context, dir string, use func(submitter) error) error
}

// A submitter runs one job of so many tasks. It fails unless all succeed.
type submitter func(count int) (time.Duration, error)

// cutOff is the error of a job that was given up.
type cutOff struct {
	done  int
	after time.Duration
}

func (c cutOff) Error() string { return fmt.Sprintf("%d done in %.0f s", c.done, c.after.Seconds()) }

func main() {
	log.SetFlags(0)
	flag.Parse()
	if *tasks < 1 || *slots < 1 || *runs < 1 {
		log.Fatal("-tasks, -slots and -runs must be at least 1")
	}
	if err := measure(); err != nil {
		log.Fatal(err)
	}
}

func measure() error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if err := isolate(); err != nil {
		return err
	}
	// All goes at the end, as deleting many files slows the making of others for some seconds.
	dir, err := process.Scratch(*scratch)
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	if *soakTasks > 0 {
		return soak(ctx, dir)
	}
	return compare(ctx, dir)
}

func contenders() []contender {
	all := []contender{{"Berth, Go SDK", *runs, runBerth(submitBySDK)}, {"Berth, `berth run`", *runs, runBerth(submitByCLI)}}
	if *python != "" {
		all = append(all,
			contender{"HyperQueue", *runs, runHyperQueue("files")},
			contender{"HyperQueue, no output", *runs, runHyperQueue("none")})
	}
	if *tunedLimit > 0 {
		all = append(all, contender{"Slurm, tuned", 1, runSlurm(slurmTuning, *tunedLimit)})
	}
	if *plainLimit > 0 {
		all = append(all, contender{"Slurm, defaults", 1, runSlurm("", *plainLimit)})
	}
	return all
}

// timings are one contender's.
type timings struct {
	singles, sweeps []time.Duration
	cut             *cutOff
}

// compare lets the contenders take turns, so that a slow minute of the machine touches all.
func compare(ctx context.Context, parent string) error {
	all := contenders()
	results := make([]timings, len(all))
	for round := range *runs {
		for i, c := range all {
			if round < *runs-c.runs {
				continue
			}
			log.Printf("run %d of %d: %s", round+1, *runs, c.name)
			dir, err := process.Scratch(parent)
			if err == nil {
				err = c.run(ctx, dir, results[i].take)
			}
			if err != nil {
				return fmt.Errorf("%s: %w", c.name, err)
			}
		}
	}
	table := figures.NewTable("runner", fmt.Sprintf("%16s", figures.Whole(*tasks)+" tasks"), "fastest to slowest", "tasks a second", "one task")
	for i, c := range all {
		table.Row(append([]string{c.name}, results[i].cells()...)...)
	}
	return nil
}

func (t *timings) take(submit submitter) error {
	// The first job is not timed: it waits for the worker to join.
	if _, err := submit(1); err != nil {
		return err
	}
	for range singles {
		took, err := submit(1)
		if err != nil {
			return err
		}
		t.singles = append(t.singles, took)
	}
	took, err := submit(*tasks)
	if cut, ok := errors.AsType[cutOff](err); ok {
		t.cut = &cut
		return nil
	}
	t.sweeps = append(t.sweeps, took)
	return err
}

func (t *timings) cells() []string {
	single := figures.Whole(median(t.singles).Seconds()*1000) + " ms"
	if t.cut != nil {
		return []string{t.cut.Error(), "-", rate(t.cut.done, t.cut.after), single}
	}
	usual := median(t.sweeps)
	spread := fmt.Sprintf("%.2f to %.2f s", slices.Min(t.sweeps).Seconds(), slices.Max(t.sweeps).Seconds())
	return []string{fmt.Sprintf("%.2f s", usual.Seconds()), spread, rate(*tasks, usual), single}
}

func median(times []time.Duration) time.Duration {
	return slices.Sorted(slices.Values(times))[len(times)/2]
}

func rate(count int, took time.Duration) string {
	perSecond := float64(count) / took.Seconds()
	if perSecond < 10 {
		return fmt.Sprintf("%.1f", perSecond)
	}
	return figures.Whole(perSecond)
}
