package agent

import (
	"context"
	"log/slog"
	"maps"
	"slices"

	"github.com/berth/berth/internal/agent/driver/supervisor"
	"github.com/berth/berth/internal/agent/reconcile"
	agentv1 "github.com/berth/berth/internal/api/berth/agent/v1"
)

// ledger is a [reconcile.Ledger] over real processes.
type ledger struct {
	*reconcile.Ledger
	table *supervisor.Table
	log   *slog.Logger
}

func newLedger(table *supervisor.Table, log *slog.Logger) *ledger {
	l := &ledger{table: table, log: log}
	l.Ledger = reconcile.New(l, slices.Collect(maps.Keys(table.All())))
	return l
}

func (l *ledger) Status(id string) *supervisor.Status {
	if p := l.table.Get(id); p != nil {
		return new(p.Status())
	}
	return nil
}

func (l *ledger) Stop(id string, kill bool) {
	p := l.table.Get(id)
	if p == nil {
		return
	}
	stop := p.Stop
	if kill {
		stop = p.Kill
	}
	if err := stop(); err != nil {
		l.log.Error("an instance could not be told to stop", "instance", id, "error", err)
	}
}

func (l *ledger) running() (count int) {
	for _, p := range l.table.All() {
		if p.Status().Outcome == nil {
			count++
		}
	}
	return count
}

// apply starts nothing more once ctx has ended.
func (l *ledger) apply(ctx context.Context, list []*agentv1.Assignment, specOf func(*agentv1.Launch) (supervisor.Spec, error)) {
	l.Apply(list, func(id string, launch *agentv1.Launch) {
		if ctx.Err() != nil {
			return
		}
		l.log.Debug("starting", "instance", id, "job", launch.GetJob())
		if spec, err := specOf(launch); err != nil {
			l.table.Decline(id, err)
		} else {
			l.table.Start(id, spec)
		}
	})
}
