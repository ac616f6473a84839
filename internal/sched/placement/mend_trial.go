package placement

import (
	"cmp"
	"maps"
	"slices"
)

// Waiter is a job in the queue.
type Waiter struct {
	Request *Request
	// Count is the number of its instances that wait.
	Count int
	// The question's job would come before it with a higher Priority, unless it is Fixed.
	Priority int
	Fixed    bool
	Pass     Pass
	// Forecast is set if it has waited long enough to reserve room. Of those with an equal Pool, only one does.
	Forecast *Forecast
	Pool     any
}

const (
	// mostInstancesTried bounds the instances of a job, unless it is a gang, that a trial places.
	mostInstancesTried = 1000
	// mostWaitersTried bounds the jobs that get their turn in a trial. A job that
	// is further back in the queue is told to pass the rest.
	mostWaitersTried = 256
	// mostTurns bounds their tries likewise.
	mostTurns = 10_000
)

// mendTrial carries out the mends of one question, and undoes them.
type mendTrial struct {
	engine   *Engine
	question *Question
	// placements counts the tries to place an instance, as a measure of time spent.
	placements int
	// waiters indexes the question's queue, once it is needed.
	waiters map[*Request]*Waiter
}

// outcome is where one way of carrying out a mend leads.
type outcome struct {
	node         string
	fits, placed int
	// rival is the first job before this one that the mend gave a node.
	rival *Waiter
}

// verify reports whether m works, and fills in where it leads. It adds a raise of
// priority if the job needs one to get what m makes available.
func (t *mendTrial) verify(m *Mend) bool {
	m.Pass = func(holder *Request) bool { return t.lets(m, holder) }
	for _, holder := range m.passed {
		if !t.pass(m, holder) {
			return false
		}
	}
	// Each round puts the job before another, so there are few.
	for {
		o, works := t.carryOut(m)
		switch {
		case works:
			m.Node, m.Fits, m.placed = o.node, o.fits, o.placed
			return true
		case o.rival != nil && !t.pass(m, o.rival.Request):
			return false
		case o.rival == nil && !t.passHolders(m):
			return false
		}
	}
}

// lets is the pass of m's job.
func (t *mendTrial) lets(m *Mend, holder *Request) bool {
	if t.question.Options.Pass.Lets(holder) {
		return true
	}
	if m.above == "" {
		return false
	}
	w := t.waiter(holder)
	return w == nil || m.outranks(w)
}

func (m *Mend) outranks(w *Waiter) bool {
	return m.above != "" && !w.Fixed && w.Priority < m.Job.Priority
}

// pass puts m's job before another, and reports whether a priority can do that.
func (t *mendTrial) pass(m *Mend, other *Request) bool {
	w := t.waiter(other)
	switch {
	case w == nil:
		m.above = other.job.Name
	case w.Fixed:
		return false
	case !m.outranks(w):
		m.above, m.Job.Priority = other.job.Name, max(m.Job.Priority, w.Priority+1)
	}
	return true
}

// passHolders puts m's job before the holders of the reservations that bind it, and reports whether there was one that it can pass.
func (t *mendTrial) passHolders(m *Mend) (passed bool) {
	for _, r := range t.engine.bindingByName(m.Pass) {
		passed = t.pass(m, r.holder) || passed
	}
	return passed
}

func (t *mendTrial) waiter(req *Request) *Waiter {
	if t.waiters == nil {
		queue := t.question.queue()
		t.engine.step(50 * len(queue))
		t.waiters = make(map[*Request]*Waiter, len(queue))
		for i := range queue {
			t.waiters[queue[i].Request] = &queue[i]
		}
	}
	return t.waiters[req]
}

// carryOut tries m. Where the reader chooses how to free room, the job must fit
// whether just that much is freed or whole instances end, and no choice may let a rival in.
func (t *mendTrial) carryOut(m *Mend) (o outcome, works bool) {
	e := t.engine
	if len(m.Free) == 0 {
		o = t.play(m, func() {})
		return o, o.placed > 0
	}
	nodes := slices.Sorted(maps.Keys(m.Free))
	endedOn := map[string][]*Allocation{}
	for _, alloc := range m.End {
		if !slices.Contains(endedOn[alloc.Node()], alloc) {
			endedOn[alloc.Node()] = append(endedOn[alloc.Node()], alloc)
		}
	}
	exact := t.play(m, func() {
		for _, id := range nodes {
			for _, name := range m.Free[id].Names() {
				// The reader will count what the named instances leave.
				units := m.Free[id].Get(name) - held(endedOn[id], name)
				if units > 0 {
					e.credit(e.byID[id], amount{name, units})
				}
			}
		}
	})
	if exact.placed == 0 || exact.rival != nil {
		return exact, false
	}
	chosen := t.play(m, func() { e.removeAll(m.freeing) })
	if chosen.placed == 0 || chosen.rival != nil {
		return chosen, false
	}
	everything := t.play(m, func() {
		for _, id := range nodes {
			e.removeAll(slices.DeleteFunc(slices.Clone(e.byID[id].allocations), func(alloc *Allocation) bool {
				return !alloc.holdsAnyOf(m.Free[id]) || t.question.Request.isSameJob(alloc)
			}))
		}
	})
	exact.placed, exact.rival = min(exact.placed, chosen.placed, everything.placed), everything.rival
	return exact, exact.placed > 0 && exact.rival == nil
}

// play makes m's changes, with free to make its room, and runs the queue as far as m's job.
func (t *mendTrial) play(m *Mend, free func()) (o outcome) {
	e, request := t.engine, t.question.Request
	defer e.end(e.lent)
	e.Suppose(func() {
		for _, id := range slices.Concat(m.Revive, m.Uncordon) {
			e.step(5 * (len(m.Revive) + len(m.Uncordon)))
			spec := e.byID[id].spec
			spec.Down = spec.Down && !slices.Contains(m.Revive, id)
			spec.Cordoned = spec.Cordoned && !slices.Contains(m.Uncordon, id)
			e.SetNode(spec)
		}
		for id, devices := range m.UncordonDevices {
			e.reopen(e.byID[id], devices)
		}
		e.removeAll(m.End)
		replaced := 0
		if m.replaces() {
			replaced = len(request.allocations)
			e.removeAll(slices.Clone(request.allocations))
		}
		free()
		// If the cluster is as it was, only this job's own coming can let another in.
		var rivals []Waiter
		if replaced > 0 || m.changesCluster() {
			rivals = t.rivals(m)
		} else if m.Count > 1 && !m.Job.IsGang() {
			rivals = e.followers(t.rivals(m), request)
		}
		if len(rivals) > mostWaitersTried {
			priority := rivals[mostWaitersTried].Priority
			o.rival = &rivals[slices.IndexFunc(rivals, func(w Waiter) bool { return w.Priority == priority })]
			return
		}
		o = t.runQueue(m, slices.Clone(rivals), replaced)
	})
	return o
}

// rivals lists the jobs that are still before m's.
func (t *mendTrial) rivals(m *Mend) []Waiter {
	queue := t.question.queue()
	if m.above == "" {
		return queue
	}
	t.engine.step(10 * len(queue))
	return slices.DeleteFunc(slices.Clone(queue), func(w Waiter) bool { return m.outranks(&w) })
}

// runQueue places rivals and then m's job, whose first instances only make up for those replaced.
func (t *mendTrial) runQueue(m *Mend, rivals []Waiter, replaced int) (o outcome) {
	limit := t.placements + replaced + mostInstancesTried + mostTurns
	var served bool
	o.rival, served = t.serve(rivals, limit)
	if !served {
		return o
	}
	var reserver *Waiter
	if m.changesCluster() || replaced > 0 {
		reserver = t.reserveAfresh(rivals)
	}
	o = t.placeMended(m, rivals, replaced, limit, o.rival)
	if o.placed == 0 && o.rival == nil && reserver != nil && !m.Pass.Lets(reserver.Request) {
		o.rival = reserver
	}
	return o
}

// placeMended is the second half of runQueue. rival is the first that the first half placed.
func (t *mendTrial) placeMended(m *Mend, rivals []Waiter, replaced, limit int, rival *Waiter) outcome {
	e, o := t.engine, outcome{rival: rival}
	request, options := e.NewRequestFor(m.Job, t.question.Request.shape.submitter), Options{Pass: m.Pass}
	if m.Job.IsGang() {
		t.placements += m.Count
		first := e.wouldPlace(request, m.Count, options)
		if first != nil {
			o.node, o.fits, o.placed = first.spec.ID, e.feasible(request, m.Pass).Count(), m.Count
		}
		return o
	}
	followers := e.followers(rivals, request)
	mark := e.lent
	for i, alloc := range newAllocations(replaced + min(m.Count, mostInstancesTried)) {
		e.end(mark)
		if i == replaced {
			o.fits = e.feasible(request, m.Pass).Count()
		}
		t.placements++
		if !e.Place(alloc, request, options) {
			break
		}
		if i == replaced {
			o.node = alloc.Node()
		}
		o.placed = max(0, i+1-replaced)
		follower, served := t.serve(followers, limit)
		o.rival = cmp.Or(o.rival, follower)
		if !served {
			break
		}
	}
	return o
}

func (m *Mend) changesCluster() bool {
	return len(m.Revive)+len(m.Uncordon)+len(m.UncordonDevices)+len(m.End)+len(m.Free) > 0
}

// reserveAfresh moves the reservations of those that still wait, as the scheduler would
// before it gave out any more room. It returns the first of them that gets one.
func (t *mendTrial) reserveAfresh(waiters []Waiter) (first *Waiter) {
	const mostSearches = 8
	e := t.engine
	var served []any
	searches := 0
	for i := range waiters {
		w := &waiters[i]
		if w.Count == 0 || w.Forecast == nil || slices.Contains(served, w.Pool) || searches == mostSearches {
			continue
		}
		searches++
		t.placements += len(e.byID) / 20
		count := 1
		if w.Request.job.IsGang() {
			count = w.Count
		}
		nodes := e.FindReservation(w.Request, count, w.Forecast).Nodes
		for _, id := range nodes {
			e.Reserve(e.byID[id].reservedFor, nil)
		}
		e.Reserve(w.Request, nodes)
		if nodes != nil {
			first, served = cmp.Or(first, w), append(served, w.Pool)
		}
	}
	return first
}

// followers lists the waiters whose rules count req's instances, and so may get a turn after each.
func (e *Engine) followers(waiters []Waiter, req *Request) (list []Waiter) {
	for _, w := range waiters {
		e.step(100)
		if slices.ContainsFunc(e.watches(w.Request, true), req.matches) {
			list = append(list, w)
		}
	}
	return list
}

// serve places all that it can of the waiters, and returns the first to get a node.
// As in the queue, each placement sends the turn back to the head, since it may have
// brought a label. It gives up once t.placements is past limit.
func (t *mendTrial) serve(waiters []Waiter, limit int) (first *Waiter, served bool) {
	for i := 0; i < len(waiters); {
		t.engine.step(5)
		w := &waiters[i]
		switch {
		case t.placements > limit:
			return cmp.Or(first, w), false
		case w.Count > 0 && t.placeNext(w):
			first, i = cmp.Or(first, w), 0
		default:
			i++
		}
	}
	return first, true
}

// placeNext places w's next instance or its whole gang, and lowers w.Count to match.
func (t *mendTrial) placeNext(w *Waiter) (placed bool) {
	e, options := t.engine, Options{Pass: w.Pass}
	count := 1
	if w.Request.job.IsGang() {
		count = w.Count
	}
	members := newAllocations(count)
	if w.Forecast != nil {
		for _, alloc := range members {
			alloc.Since = w.Forecast.Now // where the rest of its job will reserve depends on when these end
		}
	}
	if w.Request.job.IsGang() {
		placed = e.PlaceGang(members, w.Request, options)
	} else {
		placed = e.Place(members[0], w.Request, options)
	}
	t.placements++
	if !placed {
		return false
	}
	w.Count -= count
	e.Reserve(w.Request, nil)
	return true
}

// removeAll ends instances as a user would. A gang cannot be stopped in part,
// and what is on a node that is down stays until the node is back.
func (e *Engine) removeAll(allocations []*Allocation) {
	for _, alloc := range allocations {
		e.meter.Checkpoint()
		if !alloc.Placed() {
			continue
		}
		stopped := []*Allocation{alloc}
		if alloc.request.job.IsGang() {
			stopped = slices.Clone(alloc.request.allocations)
		}
		for _, member := range stopped {
			if !member.node.spec.Down {
				e.Remove(member)
			}
		}
	}
}

// credit supposes that a is freed on n, from its least loaded devices. It is for trials only.
func (ix *index) credit(n *node, a amount) {
	ix.journal.OnUndo(func() { ix.restock(n) })
	s := n.stock(a.name)
	switch a.name {
	case "cpu":
		n.free.cpu += a.units
	case "memory":
		n.free.memory += a.units
	default:
		s.used -= a.units
		for left := a.units; left > 0; {
			lightest := -1
			for i, load := range s.load {
				if load > 0 && (lightest < 0 || load < s.load[lightest]) {
					lightest = i
				}
			}
			if lightest < 0 {
				break
			}
			// A whole device is freed even if it was only partly used.
			s.load[lightest] = max(0, s.load[lightest]-min(left, s.unit()))
			left -= s.unit()
		}
	}
	ix.roomChanged(n)
	ix.markSpare(n)
}
