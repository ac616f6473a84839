// Stall makes the costliest requests that are known, on a real server, at a usual size
// and at ten times that. Meanwhile another user submits jobs, and notes the longest wait.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"regexp"
	"slices"
	"syscall"
	"time"

	"github.com/berth/berth/bench/figures"
	"github.com/berth/berth/bench/process"
)

var (
	binary  = flag.String("berth", "../bin/berth", "the berth binary")
	scratch = flag.String("scratch", "out", "where the server keeps its state; it should be on a real disk")
	only    = flag.String("only", "", "run only the scenes whose names match this regular expression")
	runs    = flag.Int("runs", 5, "runs at each size, of which the median time and the worst wait count")
	factor  = flag.Int("factor", 10, "how many times larger the second size is")
)

// The targets. The time is for the usual size, and the wait for both.
const (
	longestTime = 2 * time.Second
	longestWait = 250 * time.Millisecond
	// mostGrowth is for each time the size: 15 times the cost at 10 times the size.
	mostGrowth = 1.5
)

// A figure is what one request cost.
type figure struct {
	took, worstWait time.Duration
}

func main() {
	log.SetFlags(0)
	flag.Parse()
	if err := measure(); err != nil {
		log.Fatal(err)
	}
}

func measure() error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	wanted, err := regexp.Compile(*only)
	if err != nil {
		return err
	}
	table := figures.NewTable(fmt.Sprintf("%-58s", "request"), "time", "worst wait", fmt.Sprintf("time at %d×", *factor), "worst wait", "growth", "misses")
	missed := 0
	for _, s := range scenes {
		if !wanted.MatchString(s.name) {
			continue
		}
		atUsual, atLarge, err := playInTurns(ctx, s)
		if err != nil {
			return err
		}
		for i, a := range s.acts {
			usual, large := sumUp(atUsual, i), sumUp(atLarge, i)
			growth := float64(large.took) / float64(usual.took)
			misses := missedTargets(usual, large, growth)
			if misses != "" {
				missed++
			}
			table.Row(a.name, millis(usual.took), millis(usual.worstWait), millis(large.took), millis(large.worstWait), figures.Times(growth), misses)
		}
	}
	if missed > 0 {
		return fmt.Errorf("%d requests missed a target", missed)
	}
	return nil
}

// playInTurns gives the figures of each run of a scene, at the two sizes.
func playInTurns(ctx context.Context, s scene) (atUsual, atLarge [][]figure, _ error) {
	for range max(*runs, 1) {
		usual, err := play(ctx, s, 1)
		if err != nil {
			return nil, nil, err
		}
		large, err := play(ctx, s, *factor)
		if err != nil {
			return nil, nil, err
		}
		atUsual, atLarge = append(atUsual, usual), append(atLarge, large)
	}
	return atUsual, atLarge, nil
}

// sumUp gives an act's median time, and its worst wait in any run.
func sumUp(runs [][]figure, act int) (sum figure) {
	var times []time.Duration
	for _, run := range runs {
		times = append(times, run[act].took)
		sum.worstWait = max(sum.worstWait, run[act].worstWait)
	}
	slices.Sort(times)
	sum.took = times[len(times)/2]
	return sum
}

func missedTargets(usual, large figure, growth float64) (misses string) {
	if usual.took > longestTime {
		misses += " time"
	}
	if growth > mostGrowth*float64(*factor) {
		misses += " growth"
	}
	if max(usual.worstWait, large.worstWait) > longestWait {
		misses += " wait"
	}
	return misses
}

func millis(d time.Duration) string {
	if d == 0 {
		return "-"
	}
	return figures.Whole(d.Seconds()*1000) + " ms"
}

// play sets a scene up on a fresh server, and measures each of its acts.
func play(ctx context.Context, s scene, size int) (costs []figure, err error) {
	dir, err := process.Scratch(*scratch)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	on, err := newStage(ctx, dir, size)
	if err != nil {
		return nil, err
	}
	defer on.close()
	if err := s.setUp(ctx, on); err != nil {
		return nil, fmt.Errorf("setting up %s: %w", s.name, err)
	}
	for _, a := range s.acts {
		cost, err := on.measure(ctx, a)
		if err != nil {
			return nil, fmt.Errorf("%s, at %d times the usual size: %w", a.name, size, err)
		}
		costs = append(costs, cost)
	}
	return costs, nil
}
