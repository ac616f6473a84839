package cluster

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/berth/berth/internal/input/scalar"
	"github.com/berth/berth/internal/sched/placement"
	"github.com/berth/berth/report"
)

// A job that has confirmed a suspect reports it to the node. Anyone can write a job that
// fails on one node only, so a report alone does nothing to others. It takes reports from
// several parties, where a party is a team or an owner who is in none, with no success on
// that spot in between. Even then it is no cordon: a job that fits nowhere else still goes there.

const (
	partiesToAgree = 3
	reportsKeptFor = time.Hour
	// mostAvoidedNodes bounds what every request must carry.
	mostAvoidedNodes = 32
)

// Suspicion is what jobs have reported of a node, or of one of its devices.
type Suspicion struct {
	// Device is zero for the whole node.
	Device placement.Device
	// Reports has the latest of each party, oldest first.
	Reports []FailureReport
	// Until is set while all jobs avoid it.
	Until Instant
}

// FailureReport says that a job kept failing on a spot, and ran well elsewhere.
type FailureReport struct {
	Owner, Job string
	At         Instant
}

func (s *Suspicion) spot(n *node) placement.Spot {
	return placement.Spot{Node: n.ID, Device: s.Device, ForAll: true}
}

func (s *Suspicion) jobs() (names []string) {
	for _, r := range s.Reports {
		names = append(names, r.Job)
	}
	return names
}

// suspicionsDue is when the first of a node's spots is to be tried again, or 0 if none is avoided.
func (n *NodeRecord) suspicionsDue() (due Instant) {
	for _, s := range n.Suspicions {
		due = earlier(due, s.Until)
	}
	return due
}

// indexAvoided keeps the list of nodes with a spot that all avoid, in order of id.
func (l *ledger) indexAvoided(n *node, sign int) {
	if n.suspicionsDue() == 0 {
		return
	}
	at, _ := slices.BinarySearchFunc(l.avoided, n.ID, func(other *node, id string) int { return strings.Compare(other.ID, id) })
	if sign > 0 {
		l.avoided = slices.Insert(l.avoided, at, n)
	} else {
		l.avoided = slices.Delete(l.avoided, at, at+1)
	}
}

func (l *ledger) appendSharedSpots(spots []placement.Spot) []placement.Spot {
	for _, n := range l.avoided {
		for _, s := range n.Suspicions {
			if s.Until != 0 {
				spots = append(spots, s.spot(n))
			}
		}
	}
	return spots
}

// currentSuspicions is a copy of n's, without the reports that have grown too old.
func (l *ledger) currentSuspicions(n *node) (list []Suspicion) {
	isOld := func(r FailureReport) bool { return r.At.add(reportsKeptFor) <= l.now }
	for _, s := range n.Suspicions {
		if s.Until == 0 {
			s.Reports = slices.DeleteFunc(slices.Clone(s.Reports), isOld)
		}
		if len(s.Reports) > 0 {
			list = append(list, s)
		}
	}
	return list
}

// partyOf is equal for the owners of one team.
func (l *ledger) partyOf(owner string) string {
	o := l.owners[owner]
	if o != nil && o.Team != "" {
		return "team " + o.Team
	}
	return "owner " + owner
}

func (l *ledger) reportSpot(j *jobState, spot placement.Spot) {
	n := l.nodes[spot.Node]
	if n == nil {
		return
	}
	list := l.currentSuspicions(n)
	at := slices.IndexFunc(list, func(s Suspicion) bool { return s.Device == spot.Device })
	if at < 0 {
		at, list = len(list), append(list, Suspicion{Device: spot.Device})
	}
	s := &list[at]
	if s.Until != 0 {
		return
	}
	s.Reports = l.latestOfEachParty(append(s.Reports, FailureReport{Owner: j.Owner, Job: j.Name, At: l.now}))
	if len(s.Reports) == partiesToAgree && (len(l.avoided) < mostAvoidedNodes || n.suspicionsDue() != 0) {
		s.Until = l.now.add(avoidFor)
		detail := fmt.Sprintf("all jobs avoid %s for %s, as %s kept failing there", spot, scalar.FormatDuration(avoidFor), strings.Join(s.jobs(), ", "))
		l.record(report.Event{Actor: "berth", Action: "node.avoid", Node: n.ID, Detail: detail})
	}
	l.editNode(n, func() { n.Suspicions = list })
}

func (l *ledger) latestOfEachParty(reports []FailureReport) (kept []FailureReport) {
	for i, r := range reports {
		isSameParty := func(later FailureReport) bool { return l.partyOf(later.Owner) == l.partyOf(r.Owner) }
		if !slices.ContainsFunc(reports[i+1:], isSameParty) {
			kept = append(kept, r)
		}
	}
	return kept[max(0, len(kept)-partiesToAgree):]
}

// withdrawReports follows a success, which shows that its spot works.
func (l *ledger) withdrawReports(in *instance) {
	n := l.nodes[in.Node]
	if n != nil && n.Suspicions != nil {
		l.dropSuspicions("berth", n, func(s Suspicion) bool { return s.Until == 0 && s.spot(n).Covers(in.Node, in.Devices) })
	}
}

func (l *ledger) dropSuspicions(actor string, n *node, isDropped func(Suspicion) bool) {
	var kept []Suspicion
	opened := false
	for _, s := range n.Suspicions {
		switch {
		case !isDropped(s):
			kept = append(kept, s)
		case s.Until != 0:
			opened = true
			l.record(report.Event{Actor: actor, Action: "node.retry", Node: n.ID, Detail: s.spot(n).String() + " is no longer avoided"})
		}
	}
	if len(kept) < len(n.Suspicions) {
		l.editNode(n, func() { n.Suspicions = kept })
	}
	if opened {
		l.sched.WakeAll() // each finds out at its turn
	}
}

// nextSuspectReview is when [ledger.reviewSuspects] next has something to do, or 0.
func (l *ledger) nextSuspectReview() (due Instant) {
	for _, n := range l.avoided {
		due = earlier(due, n.suspicionsDue())
	}
	if l.suspecting.Len() > 0 {
		due = earlier(due, l.suspecting.First().suspectsDue())
	}
	return due
}

// endSuspicions opens the spots whose time is up. To be avoided again they need new reports.
func (l *ledger) endSuspicions() (ended bool) {
	isOver := func(s Suspicion) bool { return s.Until != 0 && s.Until <= l.now }
	for _, n := range slices.Clone(l.avoided) {
		if n.suspicionsDue() <= l.now {
			l.dropSuspicions("berth", n, isOver)
			ended = true
		}
	}
	return ended
}

// acquit forgets all that is held against a node and its devices, or against its devices only.
func (l *ledger) acquit(actor string, n *node, onlyDevices bool) {
	isMeant := func(spot placement.Spot) bool { return spot.Node == n.ID && (!onlyDevices || !spot.IsNode()) }
	isMeantSuspect := func(s Suspect) bool { return isMeant(s.Spot) }
	l.dropSuspicions(actor, n, func(s Suspicion) bool { return isMeant(s.spot(n)) })
	var jobs []*jobState
	for _, j := range l.suspecting.Items() {
		l.meter.Spend(scanEffort)
		if slices.ContainsFunc(j.Suspects, isMeantSuspect) {
			jobs = append(jobs, j)
		}
	}
	slices.SortFunc(jobs, func(a, b *jobState) int { return cmp.Compare(a.ID, b.ID) })
	for _, j := range jobs {
		l.setSuspects(j, slices.DeleteFunc(slices.Clone(j.Suspects), isMeantSuspect))
	}
	if len(jobs) > 0 {
		l.record(report.Event{Actor: actor, Action: "node.retry", Node: n.ID, Detail: "no longer avoided by " + count(len(jobs), "job")})
	}
}

func (l *ledger) viewSuspicions(n *node) []report.Suspicion {
	views := []report.Suspicion{}
	for _, s := range l.currentSuspicions(n) {
		view := report.Suspicion{Jobs: s.jobs(), AvoidedUntil: s.Until.time()}
		if !s.spot(n).IsNode() {
			view.Device = s.Device.Resource + "=" + s.Device.Name
		}
		views = append(views, view)
	}
	return views
}
