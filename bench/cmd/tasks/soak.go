package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/berth/berth/bench/berth"
	"github.com/berth/berth/bench/figures"
	"github.com/berth/berth/bench/process"
	"github.com/berth/berth/client"
	"github.com/berth/berth/job"
	"github.com/berth/berth/report"
)

// soakRows is how many times a soak reports.
const soakRows = 10

// soaking is a server and an agent, each a process of its own so that they can be measured apart.
type soaking struct {
	server   *berth.Server
	agent    *process.Process
	agentDir string
	table    *figures.Table

	began, lastRow time.Time
	rows, lastDone int
}

// soak runs its tasks in as few jobs as it can, one after another.
func soak(ctx context.Context, dir string) (err error) {
	s := &soaking{agentDir: filepath.Join(dir, "agent")}
	if s.server, err = berth.Start(ctx, *binary, dir, "--no-agent"); err != nil {
		return err
	}
	defer s.server.Kill()
	flags, cleanUp, err := agentFlags()
	if err != nil {
		return err
	}
	defer cleanUp()
	if err := s.startAgent(ctx, flags); err != nil {
		return err
	}
	defer s.agent.Kill()

	s.table = figures.NewTable("tasks done", "time", "tasks a second", "server's memory", "server's disk", "agent's memory", "agent's disk")
	s.began, s.lastRow = time.Now(), time.Now()
	for done := 0; done < *soakTasks; done += job.MaxCount {
		if err := s.runJob(ctx, done, min(*soakTasks-done, job.MaxCount)); err != nil {
			return err
		}
	}
	return nil
}

func (s *soaking) startAgent(ctx context.Context, flags []string) error {
	c := s.server.Client
	_, token, err := c.CreateToken(ctx, client.TokenRequest{Name: "join", Role: client.RoleNode})
	if err = errors.Join(err, os.Mkdir(s.agentDir, 0o700)); err != nil {
		return err
	}
	args := append([]string{"start", "--join", c.Addr(), "--token", token, "--data-dir", filepath.Join(s.agentDir, "data")}, flags...)
	if s.agent, err = process.Start(ctx, s.agentDir, *binary, args...); err != nil {
		return err
	}
	return s.agent.Await(func() error {
		joined, err := client.Collect(c.Nodes(ctx, ""))
		if err == nil && len(joined) == 0 {
			err = errors.New("it has not joined")
		}
		return err
	})
}

func (s *soaking) runJob(ctx context.Context, before, count int) error {
	answer, err := s.server.Client.Submit(ctx, sweep(count))
	if err != nil {
		return err
	}
	for j := answer.Job; !j.State.Final(); {
		time.Sleep(100 * time.Millisecond)
		if j, err = s.server.Client.Job(ctx, client.ByID(j.ID)); err != nil {
			return err
		}
		if j.State.Final() && j.State != report.Succeeded {
			return fmt.Errorf("the job is %s: %s", j.State, j.Reason)
		}
		done := before + count - j.Waiting - j.Active
		rowsDue := done * soakRows / *soakTasks
		if rowsDue > s.rows {
			s.rows = rowsDue
			if err := s.printRow(done); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *soaking) printRow(done int) error {
	now := time.Now()
	server, serverErr := process.Measure(s.server.Process)
	agent, agentErr := process.Measure(s.agent)
	s.table.Row(figures.Whole(done), fmt.Sprintf("%.0f s", now.Sub(s.began).Seconds()), rate(done-s.lastDone, now.Sub(s.lastRow)),
		figures.MiB(server.Resident), figures.MiB(diskUsed(s.server.DataDir)), figures.MiB(agent.Resident), figures.MiB(diskUsed(s.agentDir)))
	s.lastRow, s.lastDone = now, done
	return errors.Join(serverErr, agentErr)
}

// diskUsed counts blocks, as du does. It passes over what is removed meanwhile.
func diskUsed(dir string) (bytes int64) {
	_ = filepath.WalkDir(dir, func(path string, _ fs.DirEntry, _ error) error {
		var stat syscall.Stat_t
		if syscall.Lstat(path, &stat) == nil {
			bytes += 512 * stat.Blocks
		}
		return nil
	})
	return bytes
}
