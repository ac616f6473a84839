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
	// least overrides the bounds, to give a reader time to fetch the output.
	least time.Duration
}

var defaultRetention = retention{age: 7 * 24 * time.Hour, instances: 5000, least: time.Minute}

func (l *ledger) retain(ctx context.Context) {
	ticker := time.NewTicker(defaultRetention.least / 2)
	defer ticker.Stop()
	bounds := defaultRetention
	bounds.bytes = l.table.EndedLogBudget()
	for {
		select {
		case now := <-ticker.C:
			l.prune(now, bounds)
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
		if outcome := p.Status().Outcome; outcome != nil && !l.Needs(id) {
			ids, ended[id] = append(ids, id), outcome.Ended
		}
	}
	slices.SortFunc(ids, func(a, b string) int { return ended[b].Compare(ended[a]) })
	var bytes int64
	for newer, id := range ids {
		bytes += all[id].Size()
		if age := now.Sub(ended[id]); age > bounds.least && (age > bounds.age || newer >= bounds.instances || bytes > bounds.bytes) {
			if err := l.driver.Remove(id); err != nil {
				l.log.Warn("an old instance's files could not all be removed", "instance", id, "error", err)
			}
		}
	}
}
