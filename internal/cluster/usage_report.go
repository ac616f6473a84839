package cluster

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/berth/berth/internal/input/refusal"
	"github.com/berth/berth/internal/input/scalar"
	"github.com/berth/berth/report"
)

// UsageHistory is all owners' use up to one moment. It shares nothing with the
// cluster that can change, so the adding up is done outside the writer.
type UsageHistory struct {
	now     Instant
	records [][]*UsageRecord
}

// UsageHistory takes time in proportion to the records that are kept, however many instances run.
func (l *ledger) UsageHistory() *UsageHistory {
	h := &UsageHistory{now: l.now}
	for _, name := range slices.Sorted(maps.Keys(l.owners)) {
		o := l.owners[name]
		u := o.usage
		u.records = slices.Clone(u.records)
		u.count(&o.OwnerRecord, l.now)
		h.records = append(h.records, u.records)
	}
	return h
}

// UsageQuery asks for a report. Its zero value is the last week, by owner, in one step.
type UsageQuery struct {
	Since, Step time.Duration
	By          report.UsageBy
	// Apart, unless it is empty, names the only owners or teams that have rows of their own. The rest share rows with no name.
	Apart []string
}

// Check says what is wrong with the query, if anything.
func (q UsageQuery) Check() error {
	const mostSteps, mostApart = 1000, 100
	switch {
	case !slices.Contains([]report.UsageBy{"", report.ByOwner, report.ByTeam, report.ByJob}, q.By):
		return refusal.New(refusal.Invalid, "by: usage cannot be grouped by %.40q; use owner, team or job", q.By)
	case q.Since < 0:
		return refusal.New(refusal.Invalid, "since: %s is negative; give how far back to go, such as 7d", q.Since)
	case q.Step < 0 || q.Step%time.Hour != 0 || q.Step > keepDaily:
		return refusal.New(refusal.Invalid, "step: %s is not a whole number of hours up to %s; give one such as 1h or 24h", q.Step, scalar.FormatDuration(keepDaily))
	case q.Step > 0 && q.By == report.ByJob:
		return refusal.New(refusal.Invalid, "step: usage by job has no steps; drop it, or group by owner or team")
	case len(q.Apart) > 0 && q.By == report.ByJob:
		return refusal.New(refusal.Invalid, "apart: usage by job keeps every job apart; drop it, or group by owner or team")
	case len(q.Apart) > mostApart:
		return refusal.New(refusal.TooLarge, "apart: it has %d names; give at most %d, or none to keep all apart", len(q.Apart), mostApart)
	case q.Step > 0 && min(q.Since, keepDaily)/q.Step > mostSteps:
		return refusal.New(refusal.TooLarge, "step: %s makes more than %d steps of the period; give a longer one", scalar.FormatDuration(q.Step), mostSteps)
	}
	return nil
}

// period rounds a query to the records that are kept. The report has no rows yet.
func (h *UsageHistory) period(q UsageQuery) report.UsageReport {
	r := report.UsageReport{Until: h.now.time(), Step: q.Step, Notes: []string{}}
	asked := h.now.add(-cmp.Or(q.Since, 7*day))
	start, end := periodAt(asked, h.now)
	isDaily := time.Duration(end-start) > time.Hour
	switch {
	case start == 0:
		start = end
		r.Notes = append(r.Notes, "use is kept for "+scalar.FormatDuration(keepDaily)+", so the period starts later than was asked")
	case start != asked && isDaily:
		r.Notes = append(r.Notes, "use older than "+scalar.FormatDuration(keepHourly)+" is kept by the day, so the period's start is rounded down to midnight UTC")
	case start != asked:
		r.Notes = append(r.Notes, "use is kept by the hour, so the period's start is rounded down to one")
	}
	if isDaily && r.Step%day != 0 {
		r.Step = r.Step.Truncate(day) + day
		r.Notes = append(r.Notes, "the period reaches use that is kept by the day, so the step is rounded up to "+scalar.FormatDuration(r.Step))
	}
	r.Since = start.time()
	return r
}

// usageKey is what tells rows apart.
type usageKey struct {
	start            Instant
	owner, team, job string
	jobID            uint64
}

// usageTable adds use up into rows. It keeps their order, as a sum of floats depends on it.
type usageTable struct {
	keys    []usageKey
	seconds map[usageKey]ResourceSeconds
}

func (t *usageTable) add(key usageKey, more ResourceSeconds) {
	if t.seconds == nil {
		t.seconds = map[usageKey]ResourceSeconds{}
	}
	sum, ok := t.seconds[key]
	if !ok {
		t.keys = append(t.keys, key)
	}
	t.seconds[key] = sum.plus(more)
}

// rows gives each row its share of the total that has the same start.
func (t *usageTable) rows(totals *usageTable) []report.Usage {
	rows := make([]report.Usage, 0, len(t.keys))
	for _, key := range t.keys {
		row := report.Usage{Owner: key.owner, Team: key.team, Job: key.job, Start: key.start.time(), Hours: t.seconds[key].hours()}
		if key.jobID != 0 {
			row.JobID = formatID(key.jobID)
		}
		for name, total := range totals.seconds[usageKey{start: key.start}].hours() {
			if total > 0 {
				row.Share = max(row.Share, min(row.Hours[name]/total, 1))
			}
		}
		rows = append(rows, row)
	}
	slices.SortStableFunc(rows, func(a, b report.Usage) int { return cmp.Or(a.Start.Compare(b.Start), cmp.Compare(b.Share, a.Share)) })
	return rows
}

func (s ResourceSeconds) hours() map[string]float64 {
	const hour = 3600
	hours := map[string]float64{"cpu": s.CPU / hour, "memory": s.Memory / hour, "gpu": s.GPU / hour}
	for name, seconds := range s.Named {
		hours[name] = seconds / hour
	}
	return hours
}

// keyOf gives the row that a record counts in, but for its start.
func (q *UsageQuery) keyOf(r *UsageRecord) usageKey {
	key, name := usageKey{owner: r.Owner, team: r.Team}, r.Owner
	if q.By == report.ByTeam && r.Team != "" {
		key.owner, name = "", r.Team
	}
	if len(q.Apart) > 0 && !slices.Contains(q.Apart, name) {
		return usageKey{}
	}
	return key
}

// sum adds up the records from since on, into the rows of q, and in all.
func (h *UsageHistory) sum(since Instant, q UsageQuery) (table, totals *usageTable) {
	table, totals = &usageTable{}, &usageTable{}
	for _, records := range h.records {
		for _, r := range records {
			if r.Start < since {
				continue
			}
			key := q.keyOf(r)
			if q.Step > 0 {
				key.start = since + (r.Start - since).truncate(q.Step)
			}
			table.add(key, r.Seconds)
			totals.add(usageKey{start: key.start}, r.Seconds)
		}
	}
	return table, totals
}

// Report answers a checked query by owner or by team.
func (h *UsageHistory) Report(q UsageQuery) report.UsageReport {
	r := h.period(q)
	q.Step = r.Step
	table, totals := h.sum(Instant(r.Since.UnixNano()), q)
	r.Usage = table.rows(totals)
	return r
}

// Totals gives each owner's use in each team since the cluster was made.
func (h *UsageHistory) Totals() []report.Usage {
	table, totals := h.sum(0, UsageQuery{})
	return table.rows(totals)
}

// JobUsage is the use of each job that is still in the history.
type JobUsage struct{ table usageTable }

// JobUsage is a question, as it looks at every instance. It covers the period that h has for q.
func (l *ledger) JobUsage(h *UsageHistory, q UsageQuery) *JobUsage {
	since := Instant(h.period(q).Since.UnixNano())
	jobs := &JobUsage{}
	for in := range l.instances.after(0) {
		l.meter.Spend(2 * scanEffort)
		l.meter.Checkpoint()
		from, until := max(in.PlacedAt, since), min(cmp.Or(in.Ended, h.now), h.now)
		request := in.version.spec.Request()
		if in.PlacedAt == 0 || from >= until || request.IsZero() {
			continue
		}
		j := in.job()
		key := usageKey{owner: j.Owner, team: j.owner.Team, job: j.Name, jobID: j.ID}
		jobs.table.add(key, resourceSeconds(request, time.Duration(until-from)))
	}
	return jobs
}

// ReportJobs answers a checked query by job. Shares are of all use, that of forgotten instances too.
func (h *UsageHistory) ReportJobs(q UsageQuery, jobs *JobUsage) report.UsageReport {
	r := h.period(q)
	_, totals := h.sum(Instant(r.Since.UnixNano()), UsageQuery{})
	r.Usage = jobs.table.rows(totals)
	forgotten := 0.0
	for name, total := range totals.seconds[usageKey{}].hours() {
		listed := 0.0
		for _, row := range r.Usage {
			listed += row.Hours[name]
		}
		if total > 0 {
			forgotten = max(forgotten, 1-listed/total)
		}
	}
	const roundingError = 1e-9
	if forgotten > roundingError {
		r.Notes = append(r.Notes, fmt.Sprintf("%.3g%% of the period's use is in no row, as the history no longer keeps those instances; by owner or by team it is whole", 100*forgotten))
	}
	return r
}
