package cluster

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/berth/berth/internal/input/scalar"
	"github.com/berth/berth/internal/sched"
	"github.com/berth/berth/internal/sched/placement"
	"github.com/berth/berth/report"
)

// A schedule is the queue together with a timeline of the nodes, both from one forecast.
//
// Nobody can read 5,000 rows, so the timeline starts with the nodes that the queue is about: the reserved,
// and then those on which the forecast starts something. Nodes with the same work share a row, or one
// large gang would fill the page. Rows are made only until there are enough.

const mostRunningSpans, mostExpectedSpans, mostNodesNamed = 5, 3, 10

// ScheduleQuery picks part of the schedule. Its Owner also picks the nodes that have or expect their work.
type ScheduleQuery struct {
	QueueQuery
	Selector string
	Rows     int
}

// Schedule is who waits, how the owners stand, and what runs and should start where.
type Schedule struct {
	Now                         time.Time
	Queue                       report.Queue
	Parties                     []Party
	Timeline                    []TimelineRow
	OmittedOwners, OmittedNodes int
}

// TimelineRow is the work of some nodes that are alike to the minute.
type TimelineRow struct {
	// Nodes names the first few of NodeCount.
	Nodes     []string
	NodeCount int
	// Running has the largest jobs, and Expected the first.
	Running, Expected []Span
	OmittedJobs       int
	// Reservation is nil if there is none. Its Start is the estimate and its End the bound, where those are known.
	Reservation *Span
}

// Span is one job's instances on one node, from the first start to the last end.
type Span struct {
	Job, JobID, Owner string
	Instances         int
	// End is an estimate, and zero for work that does not end by itself.
	Start, End           time.Time
	BlindStart, BlindEnd bool
}

// span is a [Span] in the making.
type span struct {
	job       *jobState
	instances int
	// size is the part of the node that it takes, in each instance's largest resource.
	size     float64
	start    sched.Start
	end      int64
	blindEnd bool
}

// timeline gathers, by node, what is to come.
type timeline struct {
	*ledger
	// owner is whose work is asked about, or empty for everyone's.
	owner string
	// expected is in order of start, and has one span for each job.
	expected map[string][]span
	reserved map[string]*Span
}

// Schedule is a question, as [Cluster.Queue] is.
func (c *Cluster) Schedule(by Caller, q ScheduleQuery) (answer Schedule, err error) {
	c.foreseeForecast()
	ids, err := c.NodeIDs(q.Selector)
	if err != nil {
		return Schedule{}, err
	}
	c.suppose(func(*dryRun) {
		c.proceed()
		c.finish()
		t := timeline{ledger: &c.ledger, owner: q.Owner, expected: map[string][]span{}, reserved: map[string]*Span{}}
		starts := t.forecast()
		t.findReservations(starts)
		answer = Schedule{Now: c.now.time(), Queue: c.listQueue(&by, q.QueueQuery, starts)}
		answer.Parties, answer.OmittedOwners = c.parties()
		answer.Timeline, answer.OmittedNodes = t.rows(t.pick(ids), q.Rows)
	})
	return answer, nil
}

func (t *timeline) forecast() map[*sched.Group[*instance]]sched.Start {
	if t.counts.Waiting == 0 {
		return nil
	}
	for _, lead := range t.claims.leads() {
		for _, v := range lead.version.withGroup() {
			t.expectClaims(v.job)
		}
	}
	return t.sched.ForecastEach(nil, queueForecastEffort, func(m *sched.Member[*instance], start sched.Start) { t.expect(m.Value, start) })
}

// expectClaims is for the instances that have their place, and wait only for their victims to end.
func (t *timeline) expectClaims(j *jobState) {
	for in := range j.live() {
		t.meter.Spend(scanEffort)
		t.meter.Checkpoint()
		if in.waitsFor(ForVictims) {
			t.expect(in, sched.Start{At: max(in.allocation().Since, int64(t.now))})
		}
	}
}

func (t *timeline) expect(in *instance, start sched.Start) {
	id := in.allocation().Node()
	spans := t.expected[id]
	t.meter.Spend(len(spans))
	at := slices.IndexFunc(spans, func(s span) bool { return s.job == in.job() })
	if at < 0 {
		at, spans = len(spans), append(spans, span{job: in.job(), start: start})
	}
	t.extend(&spans[at], in)
	t.expected[id] = spans
}

func (t *timeline) extend(s *span, in *instance) {
	end, isBlind := t.sched.ExpectedEnd(in.allocation())
	s.instances++
	if end > s.end {
		s.end, s.blindEnd = end, isBlind
	}
}

func (t *timeline) findReservations(starts map[*sched.Group[*instance]]sched.Start) {
	for _, g := range t.sched.Holders() {
		view := span{job: versionOfGroup(g).job, instances: g.Waiting(), start: starts[g]}.view()
		if by, ok := t.sched.StartsBy(g); ok && !t.sched.IsOvertaken(g) {
			view.End = Instant(by).time()
		}
		reservation, _ := g.Reservation()
		t.meter.Spend(scanEffort * len(reservation.Nodes))
		for _, id := range reservation.Nodes {
			t.reserved[id] = &view
		}
	}
}

// pick gives the nodes that have or expect the work that is asked about, in the timeline's order.
func (t *timeline) pick(ids []string) []*node {
	type ranked struct {
		*node
		tier  int
		start int64
	}
	var picked []ranked
	for _, id := range ids {
		t.meter.Spend(editEffort)
		t.meter.Checkpoint()
		r := ranked{node: t.nodes[id], start: placement.Never}
		if !t.concerns(r.node) {
			continue
		}
		if t.reserved[id] == nil {
			r.tier = 1
		}
		if len(t.expected[id]) > 0 {
			r.start = t.expected[id][0].start.At / int64(time.Minute)
		}
		picked = append(picked, r)
	}
	slices.SortFunc(picked, func(a, b ranked) int {
		return cmp.Or(a.tier-b.tier, cmp.Compare(a.start, b.start), scalar.CompareNaturally(a.ID, b.ID))
	})
	nodes := make([]*node, len(picked))
	for i, r := range picked {
		nodes[i] = r.node
	}
	return nodes
}

func (t *timeline) concerns(n *node) bool {
	isMeant := func(name string) bool {
		t.meter.Spend(scanEffort)
		return t.owner == "" || name == t.owner
	}
	reservation := t.reserved[n.ID]
	return reservation != nil && isMeant(reservation.Owner) ||
		slices.ContainsFunc(t.expected[n.ID], func(s span) bool { return isMeant(s.job.Owner) }) ||
		slices.ContainsFunc(n.instances, func(in *instance) bool { return in.Phase != Waiting && isMeant(in.job().Owner) })
}

// rows stops at the first node that would need one row too many.
func (t *timeline) rows(nodes []*node, most int) (rows []TimelineRow, omitted int) {
	alike := map[string]int{}
	for i, n := range nodes {
		row := t.row(n)
		key := row.key()
		at, isKnown := alike[key]
		if !isKnown {
			if len(rows) == most {
				return rows, len(nodes) - i
			}
			at, rows = len(rows), append(rows, row)
			alike[key] = at
		}
		rows[at].NodeCount++
		if len(rows[at].Nodes) < mostNodesNamed {
			rows[at].Nodes = append(rows[at].Nodes, n.ID)
		}
	}
	return rows, 0
}

func (t *timeline) row(n *node) TimelineRow {
	t.meter.Spend(5*editEffort + editEffort*len(n.instances)/2)
	t.meter.Checkpoint()
	running, expected := t.running(n), t.expected[n.ID]
	row := TimelineRow{Running: t.viewSpans(running, mostRunningSpans), Expected: t.viewSpans(expected, mostExpectedSpans), Reservation: t.reserved[n.ID]}
	row.OmittedJobs = len(running) + len(expected) - len(row.Running) - len(row.Expected)
	return row
}

// running has the largest job first.
func (t *timeline) running(n *node) (spans []span) {
	places := map[*jobState]int{}
	for _, in := range n.instancesByAge() {
		if in.Phase == Waiting {
			continue
		}
		at, isKnown := places[in.job()]
		if !isKnown {
			at, spans = len(spans), append(spans, span{job: in.job(), start: sched.Start{At: int64(t.now)}})
			places[in.job()] = at
		}
		s := &spans[at]
		s.start.At = min(s.start.At, int64(cmp.Or(in.PlacedAt, t.now)))
		s.size += n.partTakenBy(in)
		t.extend(s, in)
	}
	slices.SortStableFunc(spans, func(a, b span) int { return cmp.Compare(b.size, a.size) })
	return spans
}

func (n *node) partTakenBy(in *instance) float64 {
	need := in.version.spec.Request()
	part := func(units, capacity int64) float64 { return float64(units) / float64(max(capacity, 1)) }
	return max(part(need.CPU, n.Resources.CPU), part(need.Memory, n.Resources.Memory), part(need.GPU, n.Resources.GPU))
}

// viewSpans gives the first few, but leaves out others' before those of the owner who is asked about.
func (t *timeline) viewSpans(spans []span, most int) (views []Span) {
	for _, isOwn := range []bool{true, false} {
		for _, s := range spans {
			if len(views) < most && (s.job.Owner == t.owner) == isOwn {
				views = append(views, s.view())
			}
		}
	}
	return views
}

func (s span) view() Span {
	view := Span{
		Job: s.job.Name, JobID: formatID(s.job.ID), Owner: s.job.Owner, Instances: s.instances,
		Start: Instant(s.start.At).time(), BlindStart: s.start.Blind, BlindEnd: s.blindEnd,
	}
	if s.end != placement.Never {
		view.End = Instant(s.end).time()
	}
	return view
}

// key is equal for rows that would be drawn the same.
func (r *TimelineRow) key() string {
	var key strings.Builder
	fmt.Fprintln(&key, len(r.Running), r.OmittedJobs)
	for _, s := range slices.Concat(r.Running, r.Expected) {
		fmt.Fprintln(&key, s.JobID, s.Instances, s.Start.Unix()/60, s.End.Unix()/60)
	}
	if r.Reservation != nil {
		key.WriteString(r.Reservation.JobID)
	}
	return key.String()
}
