package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"time"

	"github.com/berth/berth/bench/berth"
	"github.com/berth/berth/client"
	"github.com/berth/berth/job"
	"github.com/berth/berth/report"
)

func runBerth(submit func(context.Context, *client.Client, int) error) func(context.Context, string, func(submitter) error) error {
	return func(ctx context.Context, dir string, use func(submitter) error) error {
		flags, cleanUp, err := agentFlags()
		if err != nil {
			return err
		}
		defer cleanUp()
		s, err := berth.Start(ctx, *binary, dir, flags...)
		if err != nil {
			return err
		}
		defer s.Kill()
		defer s.Client.Close()
		return use(func(count int) (time.Duration, error) {
			began := time.Now()
			err := submit(ctx, s.Client, count)
			return time.Since(began), err
		})
	}
}

// agentFlags gives the agent its slots, and a place for homes that the jobs' account can reach.
func agentFlags() (flags []string, cleanUp func(), err error) {
	homes, err := os.MkdirTemp("", "berth-bench-homes-")
	if err != nil {
		return nil, nil, err
	}
	flags = []string{"--resources", fmt.Sprint("cpu=", *slots), "--homes", homes}
	return flags, func() { _ = os.RemoveAll(homes) }, os.Chmod(homes, 0o711)
}

func sweep(count int) job.Job {
	return job.Job{Command: []string{"true"}, Count: count, Resources: job.Resources{CPU: 1000}, SubmitDir: "/"}
}

func submitBySDK(ctx context.Context, c *client.Client, count int) error {
	answer, err := c.Submit(ctx, sweep(count))
	if err != nil {
		return err
	}
	ended, err := c.Wait(ctx, client.ByID(answer.Job.ID))
	if err == nil && ended.State != report.Succeeded {
		err = fmt.Errorf("the job is %s: %s", ended.State, ended.Reason)
	}
	return err
}

// submitByCLI also has every instance's output followed.
func submitByCLI(ctx context.Context, c *client.Client, count int) error {
	path, err := filepath.Abs(*binary)
	if err != nil {
		return err
	}
	run := exec.CommandContext(ctx, path, "run", "--cpu", "1", "--count", strconv.Itoa(count), "--", "true")
	run.Dir, run.Env = "/", append(os.Environ(), "BERTH_ADDR="+c.Addr(), "BERTH_TOKEN="+c.Token())
	if output, err := run.CombinedOutput(); err != nil {
		return fmt.Errorf("berth run: %w\n%s", err, output)
	}
	return nil
}
