package cluster

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/berth/berth/internal/sched/compact"
	"github.com/berth/berth/job"
)

const (
	day = 24 * time.Hour
	// Use is kept by the hour for keepHourly, and then by the day up to keepDaily. Days are those of UTC.
	keepHourly = 8 * day
	keepDaily  = 400 * day
)

// UsageRecord is what an owner's instances held in one hour or one day, while the owner
// was in one team. It is replaced and never changed, so a report can read it in any goroutine.
type UsageRecord struct {
	Owner, Team string
	// Start is 0 in the record of all that is older than keepDaily, which only totals count.
	Start Instant
	// Until is the moment up to which it has been counted.
	Until   Instant
	Seconds ResourceSeconds
}

// ResourceSeconds is seconds times cores, GiB, GPUs, and units of named resources.
type ResourceSeconds struct {
	CPU, Memory, GPU float64
	// Named is replaced and never changed.
	Named map[string]float64
}

func resourceSeconds(held job.Resources, d time.Duration) ResourceSeconds {
	seconds := d.Seconds()
	s := ResourceSeconds{
		CPU:    float64(held.CPU) / 1000 * seconds,
		Memory: float64(held.Memory) / (1 << 30) * seconds,
		GPU:    float64(held.GPU) / 1000 * seconds,
	}
	if len(held.Named) > 0 {
		s.Named = make(map[string]float64, len(held.Named))
		for name, units := range held.Named {
			s.Named[name] = float64(units) * seconds
		}
	}
	return s
}

func (s ResourceSeconds) plus(more ResourceSeconds) ResourceSeconds {
	sum := ResourceSeconds{CPU: s.CPU + more.CPU, Memory: s.Memory + more.Memory, GPU: s.GPU + more.GPU, Named: s.Named}
	if len(more.Named) > 0 {
		sum.Named = maps.Clone(more.Named)
		for name, seconds := range s.Named {
			sum.Named[name] += seconds
		}
	}
	return sum
}

// usageLog is one owner's use over time.
//
// What an owner holds changes only when an instance is placed or ends. Just before each such
// change, the log counts what was held since the last one. So the cost does not depend on how
// many instances run, and the use is in the same commit as the placement or the end. Nothing
// is written while nothing changes: a report counts the time since then on a copy of the log.
//
// Adding up instances as they end was rejected. A report would have to visit all that run,
// and a service's whole life would go to the team that its owner was in on its last day.
type usageLog struct {
	// records are in order of Start.
	records []*UsageRecord
	// held is what the owner's active instances ask for, and has been the same since countedTo.
	held      job.Resources
	countedTo Instant
	// The records that start at unstoredFrom or later have yet to be flushed, if unstored is set.
	unstored     bool
	unstoredFrom Instant
}

func (i Instant) truncate(d time.Duration) Instant { return i - i%Instant(d) }

// periodAt gives the start and the end of the period in which use at some time is kept, as of now.
func periodAt(at, now Instant) (start, end Instant) {
	oldest := now.add(-keepDaily).truncate(day)
	length := time.Hour
	switch {
	case at < oldest:
		return 0, oldest
	case at < now.add(-keepHourly).truncate(day):
		length = day
	}
	start = at.truncate(length)
	return start, start.add(length)
}

// count records what has been held up to now.
func (u *usageLog) count(o *OwnerRecord, now Instant) {
	from := u.countedTo
	u.countedTo = max(from, now)
	for from < now && !u.held.IsZero() {
		start, end := periodAt(from, now)
		until := min(end, now)
		seconds := resourceSeconds(u.held, time.Duration(until-from))
		u.add(UsageRecord{Owner: o.Name, Team: o.Team, Start: start, Until: until, Seconds: seconds})
		from = until
	}
}

// add merges a record with the one of the same start and team, or else inserts it.
func (u *usageLog) add(r UsageRecord) {
	if !u.unstored || r.Start < u.unstoredFrom {
		u.unstored, u.unstoredFrom = true, r.Start
	}
	at := len(u.records)
	for ; at > 0 && compareUsage(u.records[at-1], &r) >= 0; at-- {
		old := u.records[at-1]
		if old.Start == r.Start && old.Team == r.Team {
			r.Until, r.Seconds = max(r.Until, old.Until), old.Seconds.plus(r.Seconds)
			u.records[at-1] = &r
			return
		}
	}
	u.records = slices.Insert(u.records, at, &r)
}

func compareUsage(a, b *UsageRecord) int {
	return cmp.Or(cmp.Compare(a.Start, b.Start), cmp.Compare(a.Team, b.Team))
}

// coarsen merges the records that have aged into longer periods, and returns those that are gone.
func (u *usageLog) coarsen(now Instant) (gone []*UsageRecord) {
	u.records = slices.DeleteFunc(u.records, func(r *UsageRecord) bool {
		start, _ := periodAt(r.Start, now)
		if start != r.Start {
			gone = append(gone, r)
		}
		return start != r.Start
	})
	for _, r := range gone {
		moved := *r
		moved.Start, _ = periodAt(r.Start, now)
		u.add(moved)
	}
	return gone
}

// flush appends the records that have changed since the last call.
func (u *usageLog) flush(to []*UsageRecord) []*UsageRecord {
	at := len(u.records)
	for at > 0 && u.records[at-1].Start >= u.unstoredFrom {
		at--
	}
	u.unstored = false
	return append(to, u.records[at:]...)
}

// countUsage brings an owner's log up to a time. It must come before any change to what they hold, or to their team.
func (l *ledger) countUsage(o *owner, now Instant) {
	u := &o.usage
	if now <= u.countedTo || !l.countsUsage() {
		return
	}
	wasListed, isNewDay := u.unstored, now.truncate(day) != u.countedTo.truncate(day)
	u.count(&o.OwnerRecord, now)
	// An idle owner's log does not grow, so it need not be coarsened either.
	if isNewDay {
		l.meter.Spend(scanEffort * len(u.records))
		l.changed.gone.Usage = append(l.changed.gone.Usage, u.coarsen(now)...)
	}
	if u.unstored && !wasListed {
		l.changed.usage = append(l.changed.usage, u)
	}
}

// PastUse says that an owner held something throughout the hour in which a past moment lies, or so far if that is this one.
type PastUse struct {
	Owner string
	Ago   time.Duration
	Held  job.Resources
}

// AddPastUsage puts made-up use into the logs, under the owners' present teams. Fair share does not count it.
func (l *ledger) AddPastUsage(past []PastUse) {
	for _, use := range past {
		o := l.ownerNamed(use.Owner)
		if !o.usage.unstored {
			l.changed.usage = append(l.changed.usage, &o.usage)
		}
		at := l.now.add(-use.Ago).truncate(time.Hour)
		start, _ := periodAt(at, l.now)
		until := min(at.add(time.Hour), l.now)
		o.usage.add(UsageRecord{Owner: o.Name, Team: o.Team, Start: start, Until: until, Seconds: resourceSeconds(use.Held, time.Duration(until-at))})
	}
}

// countsUsage is false where no time passes, so that there is nothing to undo either.
func (l *ledger) countsUsage() bool {
	return !l.journal.InTrial() && !l.loading && !l.offline && !l.isCopy
}

// followUsage notes whether an instance has just become active, or ceased to be.
func (l *ledger) followUsage(in *instance, wasActive bool) {
	if in.isActive() == wasActive || !l.countsUsage() {
		return
	}
	sign := int64(1)
	if wasActive {
		sign = -1
	}
	l.changeHeld(heldChange{l.now, in, sign})
}

// heldChange is a placement (1) or an end (-1).
type heldChange struct {
	at   Instant
	in   *instance
	sign int64
}

func (l *ledger) changeHeld(change heldChange) {
	o := change.in.job().owner
	l.countUsage(o, change.at)
	addRequests(&o.usage.held, change.in.version.spec, change.sign)
}

// loadUsage works out what owners hold, and since when. If an owner has no records, their instances
// are played again. That starts data of format 1 off with the history that it has, and adds nothing otherwise.
func (l *ledger) loadUsage(records []*UsageRecord) {
	if !l.countsUsage() {
		return
	}
	slices.SortFunc(records, compareUsage)
	for _, r := range records {
		u := &l.ownerNamed(r.Owner).usage
		u.records = append(u.records, r)
		u.countedTo = max(u.countedTo, r.Until)
	}
	var replay []heldChange
	for in := range l.instances.after(0) {
		if in.isActive() && in.PlacedAt == 0 { // format 1 had placed it, but not seen it start
			l.edit(in, func() { in.PlacedAt = l.now })
		}
		u := &in.job().owner.usage
		switch {
		case in.PlacedAt == 0:
		case len(u.records) == 0:
			replay = append(replay, heldChange{in.PlacedAt, in, 1})
			if in.hasEnded() {
				replay = append(replay, heldChange{max(in.Ended, in.PlacedAt), in, -1})
			}
		case in.isActive():
			addRequests(&u.held, in.version.spec, 1)
			u.countedTo = max(u.countedTo, in.PlacedAt)
		}
	}
	slices.SortStableFunc(replay, func(a, b heldChange) int { return cmp.Compare(a.at, b.at) })
	for _, change := range replay {
		l.changeHeld(change)
	}
}

// addRequests adds what count instances ask for to a sum.
func addRequests(sum *job.Resources, spec *compact.Job, count int64) {
	need := spec.Request()
	sum.CPU += count * need.CPU
	sum.Memory += count * need.Memory
	sum.GPU += count * need.GPU
	if len(need.Named) == 0 {
		return
	}
	if sum.Named == nil {
		sum.Named = map[string]int64{}
	}
	for name, units := range need.Named {
		sum.Named[name] += count * units
		if sum.Named[name] == 0 {
			delete(sum.Named, name)
		}
	}
}
