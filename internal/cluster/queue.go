package cluster

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/berth/berth/internal/input/scalar"
	"github.com/berth/berth/internal/sched"
	"github.com/berth/berth/internal/sched/effort"
	"github.com/berth/berth/job"
	"github.com/berth/berth/report"
)

// How far a forecast may look for the whole queue, and for one job.
const queueForecastEffort, jobForecastEffort = 300 * effort.Millisecond, 10 * effort.Millisecond

type lineup = sched.Lineup[*instance]

// QueueQuery picks part of the queue. Zero fields pick all.
type QueueQuery struct {
	Owner string
	Limit int
}

// Queue lists the waiting jobs in order. Those that wait only for their victims have had their
// turn, and come first. Those that wait for something else before they wait for a node come last.
// It is a question: it changes nothing, and may be long.
func (c *Cluster) Queue(by Caller, q QueueQuery) (answer report.Queue) {
	c.foreseeForecast()
	c.suppose(func(*dryRun) {
		c.proceed()
		c.finish()
		answer = c.listQueue(&by, q, c.sched.Forecast(nil, queueForecastEffort))
	})
	return answer
}

// foreseeForecast sends a large one straight to a copy, as it may end all that runs and try all that waits.
func (l *ledger) foreseeForecast() {
	if l.counts.Waiting > 0 {
		l.meter.Foresee(editEffort * (l.counts.Active + l.counts.Waiting))
	}
}

func (c *Cluster) listQueue(by *Caller, q QueueQuery, starts map[*sched.Group[*instance]]sched.Start) report.Queue {
	answer := report.Queue{Jobs: []report.Queued{}}
	reasons := c.newReasons()
	for i, j := range c.waitingJobs(new(lineup)) {
		switch {
		case q.Owner != "" && j.Owner != q.Owner:
		case q.Limit > 0 && len(answer.Jobs) == q.Limit:
			answer.Omitted++
		default:
			c.meter.Spend(editEffort)
			c.meter.Checkpoint()
			answer.Jobs = append(answer.Jobs, reasons.queued(by, j, i+1, starts))
		}
	}
	return answer
}

func (l *ledger) waitingJobs(known *lineup) (jobs []*jobState) {
	listed := map[*jobState]bool{}
	for _, g := range l.sched.Order(known) {
		for _, v := range versionOfGroup(g).withGroup() {
			if !listed[v.job] {
				listed[v.job], jobs = true, append(jobs, v.job)
			}
		}
	}
	var preempting []*jobState
	for _, lead := range l.claims.leads() {
		for _, v := range lead.version.withGroup() {
			if !listed[v.job] {
				listed[v.job], preempting = true, append(preempting, v.job)
			}
		}
	}
	jobs = slices.Insert(jobs, 0, preempting...)
	l.meter.Spend(scanEffort * l.jobs.len())
	for j := range l.jobs.after(0) {
		if j.waiting > 0 && !listed[j] {
			jobs = append(jobs, j)
		}
	}
	return jobs
}

func (r *reasons) queued(by *Caller, j *jobState, position int, starts map[*sched.Group[*instance]]sched.Start) report.Queued {
	in := j.waitingInstance()
	entry := report.Queued{
		Job: j.Name, ID: formatID(j.ID), Owner: j.Owner, Position: position, Priority: j.Priority, Waiting: int(j.waiting),
		Since: in.Queued.time(), Cause: in.cause(), Reason: r.ofInstance(by, in), Reserved: []string{},
	}
	g := in.version.lead()
	start, known := starts[g]
	if in.waitsFor(ForVictims) {
		start, known = sched.Start{At: max(in.allocation().Since, int64(r.cluster.now))}, true
	}
	if reservation, ok := g.Reservation(); ok {
		entry.Reserved = distinct(reservation.Nodes)
		if by, ok := r.cluster.sched.StartsBy(g); ok && !r.cluster.sched.IsOvertaken(g) {
			entry.StartsBy = new(Instant(by).time())
			start.At = min(start.At, by)
		}
	}
	if known {
		entry.StartsAbout, entry.Blind = new(Instant(start.At).time()), start.Blind
	}
	return entry
}

func distinct(names []string) []string { return slices.Compact(slices.Sorted(slices.Values(names))) }

// whyCapped says which cap keeps a group waiting, or is "".
func (l *ledger) whyCapped(g *sched.Group[*instance]) string {
	x, isCapped := l.sched.ExceededCap(g)
	if !isCapped {
		return ""
	}
	owner, most, held := g.Account().Name, job.FormatQuantity(x.Resource, x.Cap), job.FormatQuantity(x.Resource, x.Held)
	reason := fmt.Sprintf("%s has a cap of %s=%s, and holds %s", owner, x.Resource, most, held)
	if x.KeptFor != nil {
		reason += "; the rest is kept for " + x.KeptFor.Request.Name() + ", which has waited longer"
	}
	return reason
}

// queueNotes say what the queue has to do with a group's wait for room: its reservation, or who is ahead.
func (l *ledger) queueNotes(g *sched.Group[*instance], leaders sched.Leaders[*instance]) (notes []string) {
	if r, ok := g.Reservation(); ok && !l.sched.IsOvertaken(g) {
		return []string{l.reservationNote(g, r)}
	}
	rival := l.sched.Rival(g, leaders)
	if rival == nil {
		return nil
	}
	theirs, own := rival.Account(), g.Account()
	who := rival.Request.Name()
	if theirs != own {
		who = theirs.Name + "'s job " + who
	}
	var why string
	switch l.sched.Ground(rival, g) {
	case sched.NotPreemptible:
		why = "it is not preemptible"
	case sched.HigherPriority:
		why = "it has a higher priority"
	case sched.LongWait:
		why = "it has waited for over " + scalar.FormatDuration(sched.OverdueAfter)
	case sched.TeamUsedLess:
		why = fmt.Sprintf("%s has used less of its share than %s", party(theirs), party(own))
	case sched.OwnerUsedLess:
		why = fmt.Sprintf("%s has used less of their share than %s", theirs.Name, own.Name)
	case sched.Shorter:
		why = "it is shorter, and its owner's use is close"
	case sched.Older:
		why = "it is older"
	}
	return []string{who + " is ahead, as " + why}
}

// party is who stands for an account against other teams.
func party(a *sched.Account[*instance]) string {
	if a.Team() == nil {
		return a.Name
	}
	return "team " + a.Team().Name
}

func (l *ledger) reservationNote(g *sched.Group[*instance], r sched.Reservation) string {
	nodes := distinct(r.Nodes)
	where := count(len(nodes), "node")
	if len(nodes) <= 3 {
		where = strings.Join(nodes, ", ")
	}
	note := "room is reserved for it on " + where
	if by, ok := l.sched.StartsBy(g); ok && by > int64(l.now) {
		note += ", and it starts within " + l.timeUntil(by)
	}
	return note
}

func (l *ledger) timeUntil(at int64) string {
	return scalar.FormatWait(time.Duration(at - int64(l.now)))
}

// backfillMend offers a time limit with which a group would be let into reserved room.
func (l *ledger) backfillMend(g *sched.Group[*instance]) (report.Mend, bool) {
	limit, node, ok := l.sched.LimitToStart(g)
	return report.Mend{Text: "with --time-limit " + scalar.FormatDuration(limit) + " it starts now", Node: node, Fits: 1}, ok
}

// explainQueue adds to the explanation of a group that has no node what only the queue knows.
// spec is the group's, and mayAlter is as in [placement.Question].
func (l *ledger) explainQueue(x *report.Explanation, g *sched.Group[*instance], spec *job.Job, mayAlter func(*job.Job) bool, known *lineup) {
	capped := l.whyCapped(g)
	if x.Verdict == report.VerdictImpossible || x.Verdict == report.VerdictPlaceable && capped == "" {
		return
	}
	if capped != "" {
		if x.Verdict == report.VerdictWaiting {
			x.Notes = append(x.Notes, "besides, "+x.Summary)
		}
		x.Verdict, x.Summary, x.Node, x.Why, x.Mends = report.VerdictWaiting, capped, "", []string{}, []report.Mend{}
	} else {
		x.Notes = append(x.Notes, l.queueNotes(g, nil)...)
	}
	if mend, ok := l.backfillMend(g); ok {
		x.Mends = slices.Insert(x.Mends, 0, mend)
	}
	yielding := *spec
	yielding.Preemptible = true
	if !spec.Preemptible && spec.Group == "" && !l.offline && (mayAlter == nil || mayAlter(&yielding)) {
		node := l.sched.WouldStart(l.sched.Variant(g, &yielding))
		if node != "" {
			x.Mends = append(x.Mends, report.Mend{Text: "with --preemptible it starts now, but gives way to other work", Node: node, Fits: 1})
		}
	}
	if g.Waiting() > 0 && !l.offline {
		x.Notes = append(x.Notes, l.placeInQueue(g, known)...)
	}
}

func (l *ledger) placeInQueue(g *sched.Group[*instance], known *lineup) (notes []string) {
	jobs := l.waitingJobs(known)
	if len(jobs) > 1 {
		notes = append(notes, fmt.Sprintf("it is number %d of %d in the queue", slices.Index(jobs, versionOfGroup(g).job)+1, len(jobs)))
	}
	if l.sched.IsUnreservable(g) {
		notes = append(notes, "no room is reserved for it, as no node that it can use is expected to come free; services do not end by themselves")
	}
	start, isForeseen := l.sched.Forecast(g, jobForecastEffort)[g]
	if isForeseen && !start.Blind {
		notes = append(notes, "it should start in about "+l.timeUntil(start.At))
	}
	return notes
}
