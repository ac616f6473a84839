package cluster

import (
	"cmp"
	"fmt"
	"math"
	"reflect"
	"slices"
	"time"

	"github.com/berth/berth/internal/input/refusal"
	"github.com/berth/berth/internal/sched"
	"github.com/berth/berth/internal/sched/compact"
	"github.com/berth/berth/job"
	"github.com/berth/berth/report"
)

// The scheduler keeps an account for each owner, and the reservations. This file tells it
// on what terms each job waits, and stores what it would need after a restart.

// splitPriority gives the part of a priority that counts against other owners, and the part that does not.
func splitPriority(priority int, isOwn bool) (shared, own int32) {
	if isOwn && priority > 0 {
		return 0, int32(priority)
	}
	return int32(priority), 0
}

// hasOwnPriority reports whether a caller's priorities order only their own jobs: nobody has said how high they may go.
func (l *ledger) hasOwnPriority(by *Caller) bool { return !by.Admin && l.capsOf(by).MaxPriority == nil }

func (v *version) terms(number int) sched.Terms[*instance] {
	j := v.job
	terms := sched.Terms[*instance]{Account: j.owner.account, Submitter: submitter(v.admin, v.unixUser), Caps: v.caps()}
	terms.Job, terms.Version = j.ID, int32(number)
	terms.Priority, terms.Own = splitPriority(j.Priority, j.OwnPriority)
	return terms
}

// newcomer is the group that a job would have if the caller submitted it now.
func (l *ledger) newcomer(by *Caller, spec *job.Job) *sched.Group[*instance] {
	terms := sched.Terms[*instance]{Submitter: by.submitter(), Caps: l.capsOf(by).Resources}
	terms.Job = math.MaxInt64
	terms.Priority, terms.Own = splitPriority(spec.Priority, l.hasOwnPriority(by))
	switch {
	case l.offline:
		terms.Account = l.ownerNamed("").account // a file's jobs are all one owner's
	case l.owners[by.Name] != nil:
		terms.Account = l.owners[by.Name].account
	default:
		terms.Account = l.sched.NewAccount(by.Name)
	}
	g := &sched.Group[*instance]{}
	l.sched.Init(g, compact.Alone(spec), terms)
	if !spec.Hold {
		l.avoid(g, nil)
	}
	return g
}

// versionOfGroup is for a group that has a waiting member.
func versionOfGroup(g *sched.Group[*instance]) *version { return g.First().Value.version }

// SetPriority moves a live job in the queue, and restarts nothing.
func (c *Cluster) SetPriority(by Caller, ref string, priority int) error {
	j, err := c.ownJob(&by, ref)
	switch {
	case err != nil:
		return err
	case priority < math.MinInt32 || priority > math.MaxInt32:
		return refusal.New(refusal.Invalid, "the priority %d is not between %d and %d", priority, math.MinInt32, math.MaxInt32)
	case !j.isLive():
		return refusal.New(refusal.Conflict, "job %q has ended; submit it again with the priority that you want", j.Name)
	}
	if err := c.capsOf(&by).allowPriority(priority); err != nil {
		return refusal.New(refusal.Denied, "job %q: %w", j.Name, err)
	}
	c.record(report.Event{Actor: by.Name, Action: "job.priority", Job: j.Name, Detail: fmt.Sprintf("from %d to %d", j.Priority, priority)})
	for _, v := range j.current().withGroup() {
		c.setPriority(&by, v.job, priority)
	}
	c.dryRun.warn(c.PriorityWarnings(&by, priority)...)
	c.proceed()
	return nil
}

func (l *ledger) setPriority(by *Caller, j *jobState, priority int) {
	l.editJob(j, func() { j.Priority, j.OwnPriority = priority, l.hasOwnPriority(by) })
}

// PriorityWarnings says if a priority that the caller gives will do less than they may expect.
func (l *ledger) PriorityWarnings(by *Caller, priority int) []string {
	if priority <= 0 || !l.hasOwnPriority(by) {
		return nil
	}
	return []string{"its priority orders only your own jobs, as your token has no --max-priority"}
}

// tellScheduler follows a change to an owner's record.
func (l *ledger) tellScheduler(o *owner, capsChanged bool) {
	var team *sched.Team[*instance]
	if o.Team != "" {
		team = &l.teamNamed(o.Team).queue
	}
	l.sched.SetShare(o.account, team, o.Share)
	if !capsChanged {
		return
	}
	for _, j := range l.liveJobsOf(o.Name) {
		for _, v := range j.versions {
			l.sched.SetCaps(&v.group, v.caps())
		}
	}
	l.retryRollouts()
}

// learnRunTime follows the end of an instance. One that was stopped says nothing of how long its like take.
func (l *ledger) learnRunTime(in *instance) {
	ranToEnd := in.Exited && in.PlacedAt != 0 && (in.Stop == NotStopped || in.Stop == ByTimeLimit) && in.cause() != report.CauseCouldNotStart
	if ranToEnd && (in.Index == 0 || !in.version.spec.IsGang()) {
		l.sched.Learn(&in.version.group, time.Duration(in.Ended-in.PlacedAt))
	}
}

// noteAccounts puts the changes to the accounts into their owners' records.
func (l *ledger) noteAccounts() {
	for _, account := range l.sched.TakeChanged() {
		o := l.owners[account.Name]
		o.Account = account.Record()
		l.noteOwner(o)
	}
}

// reservationRecords leaves out a time that is only a guess. That moves with
// the clock, and a review finds it again, so it is not worth a write.
func (l *ledger) reservationRecords() (records []ReservationRecord) {
	for _, holder := range l.sched.Holders() {
		v := versionOfGroup(holder)
		r, _ := holder.Reservation()
		if !r.Sure {
			r.Until = 0
		}
		records = append(records, ReservationRecord{v.job.ID, v.number(), r})
	}
	return records
}

// flushReservations finds those that have changed. Each is a record of its own, as a gang's may name thousands of nodes.
func (l *ledger) flushReservations(d *Delta) {
	// After a load the store may have some that were not taken up, and so will never be reported as changed.
	if !l.sched.ReservationsChanged() && len(l.storedReservations) == l.sched.Reservations() {
		return
	}
	type holder struct {
		job     uint64
		version int
	}
	stored := map[holder]ReservationRecord{}
	for _, r := range l.storedReservations {
		stored[holder{r.Job, r.Version}] = r
	}
	records := l.reservationRecords()
	for _, r := range records {
		if !reflect.DeepEqual(r, stored[holder{r.Job, r.Version}]) {
			d.Reservations = append(d.Reservations, r)
		}
		delete(stored, holder{r.Job, r.Version})
	}
	for _, r := range l.storedReservations {
		if _, isGone := stored[holder{r.Job, r.Version}]; isGone {
			d.Gone.Reservations = append(d.Gone.Reservations, r)
		}
	}
	l.storedReservations = records
}

// loadQueue comes after the instances have been loaded.
func (l *ledger) loadQueue(reservations []ReservationRecord) {
	for _, o := range l.owners {
		o.account.Restore(o.Account)
		j := l.jobs.get(o.Account.CapsJob)
		if j == nil {
			continue
		}
		v := j.version(o.Account.CapsVersion)
		if v != nil && v.group.Waiting() > 0 {
			l.sched.KeepCapsFor(&v.group)
		}
	}
	// That of format 1 comes first, as it lingers until the counters next change.
	slices.SortFunc(reservations, func(a, b ReservationRecord) int { return cmp.Compare(a.Made, b.Made) })
	for _, r := range reservations {
		j := l.jobs.get(r.Job)
		if j == nil {
			continue
		}
		v := j.version(r.Version)
		if r.Made == 0 { // format 1 kept only the job and the nodes
			v, r.Made = j.firstWaiting(), int64(l.now)
		}
		if v != nil && v.group.Waiting() > 0 {
			l.sched.Reserve(&v.group, r.Reservation)
		}
	}
}
