package agent

import (
	"context"
	"slices"
	"time"
)

// retention bounds what ended instances leave on a node. The oldest go first.
type retention struct {
	age       time.Duration
	instances int
	bytes     int64
	// least is how long any instance is kept, whatever the bounds, to give a reader time to fetch the output.
	least time.Duration
}

var defaultRetention = retention{age: 7 * 24 * time.Hour, instances: 5000, least: time.Minute}

func (l *ledger) retain(ctx context.Context) {
	ticker := time.NewTicker(defaultRetention.least / 6) // often, so that a busy node removes a few at a time
	defer ticker.Stop()
	bounds := defaultRetention
	bounds.bytes = l.table.EndedLogBudget()
	for {
		select {
		case now := <-ticker.C:
			l.prune(now, bounds)
			if err := l.containers.TrimWritten(now.Add(-bounds.least), l.table.WrittenBudget); err != nil {
				l.log.Warn("what an ended container wrote could not all be removed", "error", err)
			}
		case <-ctx.Done():
			return
		}
	}
}

// prune never removes a record whose outcome the server may still need.
func (l *ledger) prune(now time.Time, bounds retention) {
	all := l.table.All()
	ended := map[string]time.Time{}
	var ids []string
	for id, p := range all {
		outcome := p.Status().Outcome
		if outcome != nil && !l.Needs(id) {
			ids = append(ids, id)
			ended[id] = outcome.Ended
		}
	}
	slices.SortFunc(ids, func(a, b string) int { return ended[b].Compare(ended[a]) })
	var bytes int64
	for newer, id := range ids {
		bytes += all[id].Size()
		age := now.Sub(ended[id])
		pastBounds := age > bounds.age || newer >= bounds.instances || bytes > bounds.bytes
		if pastBounds && age > bounds.least {
			if err := l.driver.Remove(id); err != nil {
				l.log.Warn("an old instance's files could not all be removed", "instance", id, "error", err)
			}
		}
	}
}
