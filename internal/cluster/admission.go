package cluster

// admissions are the jobs of a large submission that have yet to have their first turn.
//
// A submission's jobs are tried in the order given, whatever their priorities, so they
// enter the scheduler's queue one at a time. Until then, they hold back work of lower
// priority and their owners' later jobs, which could otherwise take their room.
type admissions struct {
	jobs []*jobState
	// priority is the highest that any of them has had, and owners has all their owners.
	priority int32
	owners   map[*owner]bool
	// current is having its turn, and the thrifty strategy has yet to learn from it.
	current *jobState
}

func (a *admissions) add(jobs ...*jobState) {
	for _, j := range jobs {
		priority, _ := splitPriority(j.Priority, j.OwnPriority)
		if len(a.jobs) == 0 {
			a.priority, a.owners = priority, map[*owner]bool{}
		}
		a.priority, a.owners[j.owner] = max(a.priority, priority), true
		a.jobs = append(a.jobs, j)
	}
}

// comeBefore reports whether j must wait for more of them to be admitted.
func (a *admissions) comeBefore(j *jobState) bool {
	if len(a.jobs) == 0 || j == a.current {
		return false
	}
	priority, _ := splitPriority(j.Priority, j.OwnPriority)
	return priority < a.priority || priority == a.priority && a.owners[j.owner] && j.ID > a.jobs[0].ID
}

// admitNext gives the next job its turn, and reports whether there was one.
func (w *worker) admitNext() bool {
	a := &w.todo.admissions
	if a.current != nil {
		w.learn(a.current)
		a.current = nil
	}
	if len(a.jobs) == 0 {
		return false
	}
	a.current, a.jobs = a.jobs[0], a.jobs[1:]
	for in := range a.current.live() {
		if in.waitsFor(ForAdmission) {
			w.edit(in, func() { w.endWait(in) })
		}
	}
	w.checkParents(a.current)
	if a.current.Missing > 0 {
		w.adjustLater(adjustment{job: a.current})
	}
	return true
}

// learn tells the thrifty strategy of a job that has been submitted and tried.
func (w *worker) learn(j *jobState) {
	if w.engine.Learn(j.current().request()) {
		w.changed.mix = true
	}
}
