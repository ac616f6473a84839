package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"time"

	"github.com/berth/berth/bench/berth"
	"github.com/berth/berth/bench/kube"
	"github.com/berth/berth/bench/measure"
	"github.com/berth/berth/bench/process"
	"github.com/berth/berth/bench/workload"
)

const (
	// A side is warm after so much time or so many steps.
	warmUp, warmUpSteps = 2 * time.Second, 2000
	// exactSteps are taken one at a time, after the samples, so that the checker can judge spreads.
	exactSteps = 40
)

// trial is how each workload is run.
type trial struct {
	// history is a directory from [berth.MakeHistory], or "" for a new server.
	history string
	gogc    string
	// samples of 0 leaves only the warming up.
	samples int
}

// result is what one side did. Its usage is as of its last sample.
type result struct {
	measure.Samples
	usage process.Usage
}

// side is one scheduler's servers.
type side struct {
	result
	drive func(ctx context.Context, clients int, span time.Duration, mostSteps int) (measure.Sample, error)
	api   measure.API
	check func() error
}

func (t trial) run(ctx context.Context, name string) (ours, theirs result, _ error) {
	w := workload.New(name, *size)
	dir, err := process.Scratch(*scratch)
	if err != nil {
		return ours, theirs, err
	}
	defer os.RemoveAll(dir)
	if t.history != "" {
		// os.CopyFS would open the tokens to all.
		if output, err := exec.CommandContext(ctx, "cp", "-a", t.history+"/data", dir).CombinedOutput(); err != nil {
			return ours, theirs, fmt.Errorf("copying the history: %w: %s", err, output)
		}
	}
	remote, err := berth.StartRemote(ctx, *binary, dir, workload.NewStream(w))
	if err != nil {
		return ours, theirs, fmt.Errorf("%s: starting Berth: %w", name, err)
	}
	defer remote.Close()
	sides := []*side{{api: remote, check: func() error { return remote.Check(ctx) }, drive: remote.Drive}}
	if *kubeBin == "" {
		err := t.sample(ctx, w, sides)
		return sides[0].result, theirs, err
	}
	peer, err := kube.Start(ctx, *kubeBin, dir, t.gogc, workload.NewStream(w), remote.Initial)
	if err != nil {
		return ours, theirs, fmt.Errorf("%s: starting Kubernetes: %w", name, err)
	}
	defer peer.Close()
	sides = append(sides, &side{api: peer, check: peer.Check, drive: peer.Drive})
	err = t.sample(ctx, w, sides)
	return sides[0].result, sides[1].result, err
}

func (t trial) sample(ctx context.Context, w *workload.Workload, sides []*side) error {
	for _, s := range sides {
		if _, err := s.drive(ctx, measure.Clients, warmUp, warmUpSteps); err != nil {
			return err
		}
	}
	// Berth's history must still have every step at the end.
	mostSteps := berth.History * 9 / 10 / max(t.samples, 1)
	for range t.samples {
		for _, s := range sides {
			sample, err := s.drive(ctx, measure.Clients, *span, mostSteps)
			if err != nil {
				return err
			}
			s.Samples = append(s.Samples, sample)
		}
	}
	for _, s := range sides {
		if err := s.finish(ctx, w); err != nil {
			return err
		}
	}
	return nil
}

func (s *side) finish(ctx context.Context, w *workload.Workload) (err error) {
	if s.usage, err = s.api.Usage(); err != nil {
		return err
	}
	if w.Room == workload.Ample {
		if _, err := s.drive(ctx, 1, time.Minute, exactSteps); err != nil {
			return err
		}
	}
	return s.check()
}
