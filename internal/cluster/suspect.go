package cluster

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/berth/berth/internal/input/scalar"
	"github.com/berth/berth/internal/sched"
	"github.com/berth/berth/internal/sched/heap"
	"github.com/berth/berth/internal/sched/placement"
	"github.com/berth/berth/internal/sched/undo"
	"github.com/berth/berth/job"
	"github.com/berth/berth/report"
)

// A broken node fails its instances at once, so it is always the free one, and would
// take a whole sweep before a good node had finished its first instance. So a job does
// not wait for proof. After a few quick failures in a row on a node or a device it
// keeps off that spot, and waits for room elsewhere, for as long as nothing suggests
// that the fault is its own. That harms nobody else, and is not announced.
//
// The suspicion is confirmed once the job succeeds, or keeps running, elsewhere. Only then
// is it an event, and reported to the node, where others may agree; see suspicion.go.
//
// What a job avoids is worked out from the records before each of its turns, and given to
// the scheduler as part of its request. A preference would not do: it yields to the only free node.

const (
	// suspectAfter is how many quick failures in a row make a job keep off a spot.
	suspectAfter = 3
	// avoidFor is how long a spot is avoided. A job doubles it with each further round, up to mostDoublings times.
	avoidFor      = 10 * time.Minute
	mostDoublings = 5
	mostSuspects  = 64
)

// Suspect is a node or a device on which a job's latest instances have failed fast.
// A failure counts against its node and against each of its devices.
type Suspect struct {
	Spot     placement.Spot
	Failures int
	// Rounds counts the times that it has been held. After the first, one failure starts another.
	Rounds int
	// Until ends the present round, and is 0 between rounds.
	Until Instant
	// CheckAt is when to look for an instance that keeps running elsewhere, or 0.
	CheckAt   Instant
	Confirmed bool
}

func (s *Suspect) isHeld() bool { return s.Until != 0 }

// suspectsDue is when time alone will next change a job's suspects, or 0.
func (j *JobRecord) suspectsDue() (due Instant) {
	for _, s := range j.Suspects {
		due = earlier(due, earlier(s.Until, s.CheckAt))
	}
	return due
}

// earlier takes 0 for never.
func earlier(a, b Instant) Instant {
	if a == 0 || b != 0 && b < a {
		return b
	}
	return a
}

var bySuspectsDue = &heap.Order[*jobState]{
	Less: func(a, b *jobState) bool {
		return cmp.Or(cmp.Compare(a.suspectsDue(), b.suspectsDue()), cmp.Compare(a.ID, b.ID)) < 0
	},
	Place: func(j *jobState) *int32 { return &j.inSuspecting },
}

// maySuspect leaves out the jobs that waiting would harm. Services and gangs
// lose no work to a broken node: they back off, and then prefer other nodes.
func (v *version) maySuspect() bool {
	spec := v.spec
	return v == v.job.current() && !spec.IsGang() && !spec.NoWait && spec.Restart != job.RestartAlways
}

// judgeSpot draws what follows, for its node and devices, from the end of an instance.
func (l *ledger) judgeSpot(in *instance) {
	j := in.job()
	ranItsCourse := in.Stop == NotStopped && in.Started != 0
	succeeded := ranItsCourse && in.State() == report.Succeeded
	failed := ranItsCourse && in.State() == report.Failed
	if succeeded {
		l.withdrawReports(in)
	}
	switch {
	case !in.version.maySuspect():
	case failed && l.now < in.Started.add(steadyAfter):
		l.countFailure(in)
	case len(j.Suspects) == 0:
	case succeeded || failed:
		l.clearSpot(in, succeeded)
	default:
		l.updateAvoidance(in.version) // it may have been the only sign that the job can run
	}
}

func (l *ledger) countFailure(in *instance) {
	spots := []placement.Spot{{Node: in.Node}}
	for _, d := range in.Devices[:min(len(in.Devices), mostSuspects/4)] {
		spots = append(spots, placement.Spot{Node: in.Node, Device: d})
	}
	suspects := slices.Clone(in.job().Suspects)
	for _, spot := range spots {
		s := Suspect{Spot: spot}
		at := slices.IndexFunc(suspects, func(s Suspect) bool { return s.Spot == spot })
		if at >= 0 {
			s = suspects[at]
			suspects = slices.Delete(suspects, at, at+1)
		}
		// An index that fails again and again says more about itself than about the spot.
		if in.Failures == 0 {
			s.Failures++
		}
		if s.Failures >= suspectAfter && !s.isHeld() {
			s.Until = l.now.add(avoidFor << min(s.Rounds, mostDoublings))
			s.CheckAt = l.now.add(steadyAfter)
			s.Rounds++
		}
		if s.Failures > 0 {
			suspects = append(suspects, s)
		}
	}
	for len(suspects) > mostSuspects {
		oldest := max(0, slices.IndexFunc(suspects, func(s Suspect) bool { return !s.isHeld() }))
		suspects = slices.Delete(suspects, oldest, oldest+1)
	}
	l.setSuspects(in.job(), suspects)
}

// clearSpot follows an instance that did not fail fast. If it succeeded, the other suspects are confirmed.
func (l *ledger) clearSpot(in *instance, succeeded bool) {
	j := in.job()
	suspects := slices.DeleteFunc(slices.Clone(j.Suspects), func(s Suspect) bool { return s.Spot.Covers(in.Node, in.Devices) })
	for i := range suspects {
		if succeeded {
			l.confirm(j, suspects, &suspects[i], "succeeded on "+in.Node)
		}
	}
	l.setSuspects(j, suspects)
}

// confirm is for one of a list of suspects that the caller is about to store.
func (l *ledger) confirm(j *jobState, suspects []Suspect, s *Suspect, evidence string) {
	if !s.isHeld() || s.Confirmed || !isToBlame(suspects, s) {
		return
	}
	s.Confirmed, s.CheckAt = true, 0
	left := scalar.FormatDuration(time.Duration(s.Until - l.now).Round(time.Minute))
	detail := fmt.Sprintf("%s is avoided for %s: %d instances in a row failed fast there, and one %s", s.Spot, left, s.Failures, evidence)
	l.record(report.Event{Actor: "berth", Action: "job.avoid", Job: j.Name, Node: s.Spot.Node, Detail: detail})
	l.reportSpot(j, s.Spot)
}

// isToBlame is false for a node if one of its devices was in nearly all of its failures.
func isToBlame(suspects []Suspect, s *Suspect) bool {
	explains := func(other Suspect) bool {
		return other.Spot.Node == s.Spot.Node && !other.Spot.IsNode() && other.Failures >= s.Failures-1
	}
	return !s.Spot.IsNode() || !slices.ContainsFunc(suspects, explains)
}

func (l *ledger) setSuspects(j *jobState, suspects []Suspect) {
	l.meter.Spend(scanEffort * len(suspects))
	if len(suspects) == 0 {
		suspects = nil
	}
	if !slices.Equal(suspects, j.Suspects) {
		l.editJob(j, func() { j.Suspects = suspects })
	}
	l.updateAvoidance(j.current())
}

// confirmedSuspects are those worth keeping when a job ends, as it may be run again.
func confirmedSuspects(suspects []Suspect) (kept []Suspect) {
	for _, s := range suspects {
		if s.Confirmed {
			kept = append(kept, s)
		}
	}
	return kept
}

// reviewSuspects does what has come due for suspects and suspicions, and reports whether there was any.
func (l *ledger) reviewSuspects(slice Slice) (reviewed bool) {
	reviewed = l.endSuspicions()
	for j := l.suspecting.First(); j != nil && j.suspectsDue() <= l.now && !slice.Over(); j = l.suspecting.First() {
		suspects := slices.Clone(j.Suspects)
		for i := range suspects {
			l.reviewSuspect(j, suspects, &suspects[i])
		}
		l.setSuspects(j, suspects)
		reviewed = true
	}
	return reviewed
}

func (l *ledger) reviewSuspect(j *jobState, suspects []Suspect, s *Suspect) {
	switch {
	case s.isHeld() && s.Until <= l.now:
		s.Until, s.CheckAt, s.Confirmed = 0, 0, false
	case s.CheckAt != 0 && s.CheckAt <= l.now:
		s.CheckAt = l.now.add(steadyAfter)
		if l.runsElsewhere(j, s, l.now.add(-steadyAfter)) {
			l.confirm(j, suspects, s, "keeps running elsewhere")
		}
	}
}

// runsElsewhere reports whether the job has had an instance, since a time or earlier, on a spot that it does not suspect.
func (l *ledger) runsElsewhere(j *jobState, than *Suspect, since Instant) bool {
	return slices.ContainsFunc(j.current().request().Allocations(), func(a *placement.Allocation) bool {
		l.meter.Spend(20 * len(j.Suspects))
		isUnder := func(s Suspect) bool {
			// The other devices of a suspect node are still a comparison for one of them.
			return s.isHeld() && s.Spot.Covers(a.Node(), a.Devices()) && (than.Spot.IsNode() || !s.Spot.IsNode())
		}
		return Instant(a.Since) <= since && l.nodes[a.Node()].DownSince == 0 && !slices.ContainsFunc(j.Suspects, isUnder)
	})
}

// isAlone reports whether s was in all the failures that the job holds against any spot.
func isAlone(suspects []Suspect, s *Suspect) bool {
	return !slices.ContainsFunc(suspects, func(other Suspect) bool {
		isElsewhere := other.Spot.Node != s.Spot.Node
		return other.isHeld() && (isElsewhere || !s.Spot.IsNode() && other.Failures > s.Failures)
	})
}

// ownSpots lists what v would avoid on its own evidence: the surest first, and nodes before devices.
func (l *ledger) ownSpots(v *version) []placement.Spot {
	j := v.job
	if len(j.Suspects) == 0 || !v.maySuspect() {
		return nil
	}
	var confirmed, nodes, devices []placement.Spot
	for i := range j.Suspects {
		s := &j.Suspects[i]
		switch {
		case s.Confirmed:
			confirmed = append(confirmed, s.Spot)
		case !s.isHeld() || !isToBlame(j.Suspects, s):
		case !isAlone(j.Suspects, s) && !l.runsElsewhere(j, s, l.now):
			// It fails wherever it goes.
		case s.Spot.IsNode():
			nodes = append(nodes, s.Spot)
		default:
			devices = append(devices, s.Spot)
		}
	}
	return slices.Concat(confirmed, nodes, devices)
}

// updateAvoidance tells the scheduler where v must not start, and reports whether that has changed.
func (l *ledger) updateAvoidance(v *version) bool {
	return !v.spec.Hold && l.avoid(&v.group, l.ownSpots(v))
}

// avoid has a group keep off its own spots and everyone's, as far as it can do without them.
func (l *ledger) avoid(g *sched.Group[*instance], own []placement.Spot) (changed bool) {
	spots := l.appendSharedSpots(own)
	if len(spots) > 0 {
		spots = l.engine.Avoidable(&g.Request, spots)
	}
	changed = !slices.Equal(spots, g.Request.Submitter().Avoids)
	if changed {
		l.sched.Avoid(g, spots)
	}
	return changed
}

// noteLostRoom follows the closing of a node or a device, which wakes no job by itself.
func (l *ledger) noteLostRoom() {
	if l.suspecting.Len()+len(l.avoided) > 0 {
		undo.Set(l.journal, &l.avoidanceDue, true)
	}
}

// recheckAvoidance lets the jobs that have lost their other places go back to those that they avoid.
func (l *ledger) recheckAvoidance() bool {
	if !l.avoidanceDue {
		return false
	}
	undo.Set(l.journal, &l.avoidanceDue, false)
	for _, j := range l.suspecting.Items() {
		l.updateAvoidance(j.current())
	}
	if len(l.avoided) > 0 {
		l.sched.WakeAll()
	}
	return true
}

// avoidanceNotes says, for an explanation, what a request keeps off and until when.
func (l *ledger) avoidanceNotes(v *version) (notes []string) {
	for _, spot := range v.request().Submitter().Avoids {
		at := slices.IndexFunc(v.job.Suspects, func(s Suspect) bool { return s.Spot == spot })
		if at < 0 {
			continue
		}
		s := v.job.Suspects[at]
		left := scalar.FormatDuration(time.Duration(s.Until - l.now).Round(time.Second))
		notes = append(notes, fmt.Sprintf("it keeps off %s, where %d of its instances in a row failed fast; it tries there again in %s, or after 'berth node uncordon %s'",
			spot, s.Failures, left, spot.Node))
	}
	return notes
}
