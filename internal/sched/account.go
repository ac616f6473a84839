package sched

import (
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/berth/berth/internal/sched/heap"
	"github.com/berth/berth/internal/sched/placement"
	"github.com/berth/berth/job"
)

const (
	// halfLife is the time in which past use comes to count for half.
	halfLife = 7 * 24 * time.Hour
	// chargedAhead is how much use an instance counts as, on top of what it has had, for as long
	// as it is placed. Without it, a flood would take all the free room before it had used any.
	chargedAhead = 48 * time.Hour
	// standingStep is how often standings follow the clock.
	standingStep = time.Minute
)

// An Account is an owner's side of the queue: what they hold, what they have lately
// used, and their groups that are due a turn.
//
// Use is kept as of the last change to what they hold. From there it follows from the
// clock alone, so nothing needs to be stored between changes, and a restart loses none.
type Account[T any] struct {
	Name  string
	share int
	team  *Team[T]

	// balances has CPU, memory and GPU, and then the named resources by name. Their use is as of at.
	balances []balance
	at       int64
	history  history
	// isChanged is set while it is in the scheduler's list of those to store.
	isChanged bool
	standing  standing

	awake heap.Heap[*Group[T]]
	// offered has its lanes that have been offered room. None of their groups has waited since before offeredSince.
	offered      heap.Heap[*lane[T]]
	offeredSince int64
	// inActive is its position plus one among the accounts with either.
	inActive int
	// capped has its classes that wait for its caps, and capHolder is as in [Scheduler.ExceededCap].
	capped    map[*class[T]]struct{}
	capHolder *Group[T]
	// reservations counts those of its groups.
	reservations int
}

// balance is an account's dealings in one resource.
type balance struct {
	resource string
	// held is what its instances hold. Of that, counted is under its caps, and of that, lasting is not expected to end.
	held, counted, lasting int64
	// used is in units times seconds, of which the older count for less.
	used float64
}

// Team is accounts that stand together against other teams, and against accounts that have none.
type Team[T any] struct {
	Name  string
	share int
	// members are by name, so that their use always adds up the same.
	members  []*Account[T]
	standing standing
}

// standing is dominant use, in seconds of the whole fleet.
type standing struct {
	// past is what has been used, and total adds what is charged ahead.
	past, total float64
	// holding is the part of the fleet that is held now.
	holding float64
	// asOf is zero if it must be worked out again.
	asOf moment
}

// moment is all that changes a standing from outside.
type moment struct {
	step  int64
	fleet uint64
}

// NewAccount returns an account that has used nothing, with a share of 1 and no team.
func (s *Scheduler[T]) NewAccount(name string) *Account[T] {
	return &Account[T]{
		Name: name, share: 1, balances: []balance{{resource: "cpu"}, {resource: "memory"}, {resource: "gpu"}},
		awake: heap.New(s.queue.awakeOrder, nil), offered: heap.New(s.queue.offerOrder, nil),
	}
}

// Team is nil for an account that has none.
func (a *Account[T]) Team() *Team[T] { return a.team }

// SetShare weighs an account against the others of its team or, if team is nil, against teams and lone accounts.
// What it has used goes with it.
func (s *Scheduler[T]) SetShare(a *Account[T], team *Team[T], share int) {
	if s.journal.Recording() {
		oldTeam, oldShare := a.team, a.share
		s.journal.OnUndo(func() { s.SetShare(a, oldTeam, oldShare) })
	}
	a.forgetStanding()
	if a.team != nil {
		a.team.members = slices.DeleteFunc(a.team.members, func(member *Account[T]) bool { return member == a })
	}
	if team != nil {
		at, _ := slices.BinarySearchFunc(team.members, a, func(x, y *Account[T]) int { return strings.Compare(x.Name, y.Name) })
		team.members = slices.Insert(team.members, at, a)
	}
	a.team, a.share = team, max(share, 1)
	a.forgetStanding()
}

// SetShare weighs a team against other teams and lone accounts.
func (t *Team[T]) SetShare(share int) { t.share = share }

func (a *Account[T]) forgetStanding() {
	a.standing.asOf = moment{}
	if a.team != nil {
		a.team.standing.asOf = moment{}
	}
}

func (a *Account[T]) balance(resource string) *balance {
	const fixed = 3
	for i := range fixed {
		if a.balances[i].resource == resource {
			return &a.balances[i]
		}
	}
	at, found := slices.BinarySearchFunc(a.balances[fixed:], resource, func(b balance, name string) int { return strings.Compare(b.resource, name) })
	if !found {
		a.balances = slices.Insert(a.balances, fixed+at, balance{resource: resource})
	}
	return &a.balances[fixed+at]
}

// charge adds count of g's instances to what its account holds, or takes them away.
func (s *Scheduler[T]) charge(g *Group[T], count int64) {
	a := g.account
	s.accrue(a)
	if s.journal.Recording() {
		s.journal.OnUndo(func() { g.addHeld(-count) })
	}
	g.addHeld(count)
	s.noteChanged(a)
}

func (g *Group[T]) addHeld(count int64) {
	a, need := g.account, g.spec().Request()
	add := func(b *balance, units int64) {
		b.held += count * units
		if g.spec().Preemptible {
			return
		}
		b.counted += count * units
		if g.Request.IsLasting() {
			b.lasting += count * units
		}
	}
	add(&a.balances[0], need.CPU)
	add(&a.balances[1], need.Memory)
	add(&a.balances[2], need.GPU)
	for resource, units := range need.Named {
		add(a.balance(resource), units)
	}
	a.forgetStanding()
}

// accrue brings an account's use up to the present.
func (s *Scheduler[T]) accrue(a *Account[T]) {
	if a.at >= s.now {
		return
	}
	if s.journal.Recording() {
		before := a.Record()
		s.journal.OnUndo(func() { a.restoreUse(before) })
	}
	left := leftAfter(s.now - a.at)
	for i := range a.balances {
		a.balances[i].used = a.balances[i].usedAfter(left)
	}
	a.at = s.now
}

// leftAfter is the part of some use that still counts after a time.
func leftAfter(nanoseconds int64) float64 {
	return math.Exp2(-float64(nanoseconds) / float64(halfLife))
}

// usedAfter is b's use once only a part of it is left, with what it holds used all the while.
func (b *balance) usedAfter(left float64) float64 {
	return b.used*left + float64(b.held)*(1-left)*halfLife.Seconds()/math.Ln2
}

func (s *Scheduler[T]) moment() moment {
	return moment{s.now / int64(standingStep), s.engine.FleetEpoch() + 1}
}

func (s *Scheduler[T]) standingOf(a *Account[T]) *standing {
	now := s.moment()
	if a.standing.asOf == now {
		return &a.standing
	}
	s.meter.Spend(100)
	a.standing = standing{asOf: now}
	left := leftAfter(max(0, now.step*int64(standingStep)-a.at))
	for i := range a.balances {
		b := &a.balances[i]
		capacity := float64(s.engine.Capacity(b.resource))
		if capacity <= 0 {
			continue
		}
		past, holding := b.usedAfter(left)/capacity, float64(b.held)/capacity
		a.standing.past = max(a.standing.past, past)
		a.standing.holding = max(a.standing.holding, holding)
		a.standing.total = max(a.standing.total, past+holding*chargedAhead.Seconds())
	}
	return &a.standing
}

// Use is what fair share goes by: an account's recent use, and what it is charged ahead, in seconds of the whole fleet.
// holds says whether it has anything now.
func (s *Scheduler[T]) Use(a *Account[T]) (use float64, holds bool) {
	standing := s.standingOf(a)
	return standing.total, standing.holding > 0
}

func (s *Scheduler[T]) standingOfTeam(t *Team[T]) *standing {
	if t.standing.asOf != s.moment() {
		s.meter.Spend(10 * len(t.members))
		t.standing = standing{asOf: s.moment()}
		for _, a := range t.members {
			t.standing.total += s.standingOf(a).total
		}
	}
	return &t.standing
}

// Record is what must be stored of an account. What it holds is not, as that follows from its allocations.
type Record struct {
	// Used is by resource, as of At.
	Used map[string]float64
	At   int64
	Runs []Run
	// CapsJob and CapsVersion name its capHolder, if it has one. Only [Scheduler.KeepCapsFor] restores that.
	CapsJob     uint64
	CapsVersion int
}

// Record returns a's. It shares nothing that changes.
func (a *Account[T]) Record() Record {
	r := Record{At: a.at, Runs: a.history.runs}
	if a.capHolder != nil {
		r.CapsJob, r.CapsVersion = a.capHolder.turn.Job, int(a.capHolder.turn.Version)
	}
	for _, b := range a.balances {
		if b.used == 0 {
			continue
		}
		if r.Used == nil {
			r.Used = map[string]float64{}
		}
		r.Used[b.resource] = b.used
	}
	return r
}

// Restore undoes Record. It comes after the account's allocations have been added.
func (a *Account[T]) Restore(r Record) {
	if r.At != 0 {
		a.restoreUse(r)
	}
	a.history.set(r.Runs)
}

func (a *Account[T]) restoreUse(r Record) {
	for resource := range maps.Keys(r.Used) {
		a.balance(resource)
	}
	for i := range a.balances {
		a.balances[i].used = r.Used[a.balances[i].resource]
	}
	a.at = r.At
	a.forgetStanding()
}

func (s *Scheduler[T]) noteChanged(a *Account[T]) {
	if !a.isChanged && !s.journal.InTrial() {
		a.isChanged, s.changed = true, append(s.changed, a)
	}
}

// TakeChanged lists the accounts whose records have changed since it was last called. The next change reuses the list.
func (s *Scheduler[T]) TakeChanged() []*Account[T] {
	changed := s.changed
	for _, a := range changed {
		a.isChanged = false
	}
	s.changed = s.changed[:0]
	return changed
}

// size is the largest part of the fleet that count instances take of any resource.
func size(engine *placement.Engine, need job.Resources, count int) (part float64) {
	add := func(resource string, units int64) {
		if units > 0 {
			part = max(part, float64(units)/float64(max(engine.Capacity(resource), 1)))
		}
	}
	add("cpu", need.CPU)
	add("memory", need.Memory)
	add("gpu", need.GPU)
	for resource, units := range need.Named {
		add(resource, units)
	}
	return part * float64(count)
}
