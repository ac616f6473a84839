package agent

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"

	"github.com/berth/berth/internal/agent/driver"
	"github.com/berth/berth/internal/agent/driver/container"
	"github.com/berth/berth/internal/agent/driver/process"
	"github.com/berth/berth/internal/agent/driver/supervisor"
	"github.com/berth/berth/internal/agent/ports"
	"github.com/berth/berth/internal/agent/probe"
	"github.com/berth/berth/internal/agent/reconcile"
	agentv1 "github.com/berth/berth/internal/api/berth/agent/v1"
	"github.com/berth/berth/internal/wire"
)

// ledger is a [reconcile.Ledger] over the node's real instances.
//
// Whatever is done to one instance goes through the driver. The table is for what
// holds whichever driver runs it: the list of records, the news that one has
// changed, and the record of a task that was declined before any driver saw it.
type ledger struct {
	*reconcile.Ledger
	driver *process.Driver
	// containers starts the tasks that have an image.
	containers *container.Driver
	table      *supervisor.Table
	ports      *ports.Keeper
	probes     *probe.Prober
	log        *slog.Logger
}

func newLedger(table *supervisor.Table, log *slog.Logger) *ledger {
	l := &ledger{driver: process.New(table), table: table, ports: ports.NewKeeper(), probes: probe.New(), log: log}
	for id, p := range table.All() {
		if p.Status().Outcome == nil {
			l.ports.Resume(id, wire.DecodePorts(claimOf(p.Spec()).GetPorts()))
		}
	}
	l.Ledger = reconcile.New(l, slices.Collect(maps.Keys(table.All())))
	return l
}

func (l *ledger) Status(id string) *supervisor.Status { return l.driver.Status(id) }

func (l *ledger) Stop(id string, kill bool) {
	l.probes.Forget(id)
	stop := l.driver.Stop
	if kill {
		stop = l.driver.Kill
	}
	if err := stop(id); err != nil {
		l.log.Error("an instance could not be told to stop", "instance", id, "error", err)
	}
}

func (l *ledger) KeepPorts(id string, wanted map[string]int32) (kept map[string]int32, taken bool) {
	numbers, err := l.ports.Keep(id, wire.DecodePorts(wanted))
	if err != nil {
		l.table.Decline(id, err)
	}
	return wire.EncodePorts(numbers), errors.Is(err, ports.ErrTaken)
}

func (l *ledger) ReleasePorts(id string) { l.ports.Release(id) }

func (l *ledger) running() (count int) {
	for _, p := range l.table.All() {
		if p.Status().Outcome == nil {
			count++
		}
	}
	return count
}

// apply starts and stops what the list says to. It starts nothing more once ctx has ended.
func (l *ledger) apply(ctx context.Context, list []*agentv1.Assignment, prepare func(string, *agentv1.Task) (driver.Task, error)) {
	l.Apply(list, func(id string, sent *agentv1.Task) {
		if ctx.Err() != nil {
			return
		}
		l.log.Debug("starting", "instance", id, "job", sent.GetClaim().GetJob())
		task, err := prepare(id, sent)
		if err != nil {
			l.table.Decline(id, err)
			return
		}
		l.ports.HandOver(id)
		if task.Job.Image != nil {
			l.containers.Start(task)
		} else {
			l.driver.Start(task)
		}
	})
}
