package agent

import (
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"os"
	"strings"
	"sync/atomic"
	"time"

	"github.com/berth/berth/internal/agent/driver"
	"github.com/berth/berth/internal/agent/driver/process"
	"github.com/berth/berth/internal/agent/driver/supervisor"
	"github.com/berth/berth/internal/input/scalar"
)

const (
	healthInterval = time.Second
	// trialID is the Unix id of trial starts, which no owner has.
	trialID = scalar.FirstOwnerID - 1
)

// health knows whether the node can start work.
//
// A job that the node had to decline does not close it, as one user's job could
// then close a node to all. It only causes a trial: the start of a command
// that does nothing, by the same steps as any other. The node is closed for as
// long as that fails, or its disk is full.
type health struct {
	// trials is a table of its own, on the same disk as the instances'.
	trials *supervisor.Table
	driver *process.Driver
	trial  driver.Task
	log    *slog.Logger

	suspected, changed chan struct{}
	fault              atomic.Value // a string
	faultSetAt         time.Time
}

func newHealth(trials *supervisor.Table, trial driver.Task, log *slog.Logger) *health {
	h := &health{trials: trials, driver: process.New(trials), trial: trial, log: log, suspected: make(chan struct{}, 1), changed: make(chan struct{}, 1)}
	h.fault.Store("")
	h.set(trials.CheckDisk())
	return h
}

// Fault says why the node cannot start work, or is empty.
func (h *health) Fault() string { return h.fault.Load().(string) }

// suspect asks for a trial.
func (h *health) suspect() { signal(h.suspected) }

func signal(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

func (h *health) watch(ctx context.Context) {
	ticker := time.NewTicker(healthInterval)
	defer ticker.Stop()
	for {
		suspected := h.Fault() != ""
		select {
		case <-ticker.C:
		case <-h.suspected:
			suspected = true
		case <-ctx.Done():
			return
		}
		err := h.trials.CheckDisk()
		if err == nil && suspected {
			err = h.try(ctx)
		}
		if ctx.Err() == nil {
			h.set(err)
		}
	}
}

func (h *health) try(ctx context.Context) error {
	defer func() {
		for id := range h.trials.All() {
			_ = h.driver.Remove(id) // one that has yet to end goes after the next trial
		}
		if h.trial.User.Owner != nil {
			_ = os.Remove(h.trial.User.Owner.Home()) // so that the next must make one too
		}
	}()
	task := h.trial
	task.Instance = rand.Text()
	h.driver.Start(task)
	for h.driver.Status(task.Instance).Outcome == nil {
		select {
		case <-h.trials.Changed():
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	outcome := h.driver.Status(task.Instance).Outcome
	if outcome.ExitCode == nil {
		return errors.New(outcome.Reason)
	}
	return nil
}

// set updates the text of a lasting fault only once a minute: each trial's error
// names other files, and would cause a new report and a new commit.
func (h *health) set(err error) {
	closed := h.Fault() != ""
	switch {
	case err != nil && (!closed || time.Since(h.faultSetAt) > time.Minute):
		if !closed {
			h.log.Error("this node takes no work until it can start some", "why", err)
		}
		h.faultSetAt = time.Now()
		h.fault.Store(strings.ToValidUTF8(err.Error(), "?"))
	case err == nil && closed:
		h.log.Info("this node takes work again")
		h.fault.Store("")
	default:
		return
	}
	signal(h.changed)
}
