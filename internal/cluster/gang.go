package cluster

// gangPlacement is a large gang whose nodes are chosen, and are being recorded in slices.
//
// The engine holds the room of every member from the start. The job's PlacingFrom is set
// until the last is recorded: no agent is told of a member before then, and a load puts
// them all back in the queue. Meanwhile the worker does nothing else. The few commands
// that could disturb a member call [lifecycle.finishPlacing] first, and so see the gang whole.
type gangPlacement struct {
	members []*instance
	// recorded counts those of members that are.
	recorded int
}

func (l *lifecycle) recordGangLater(members []*instance) {
	j, first := members[0].job(), members[0].ID
	for _, in := range members {
		first = min(first, in.ID)
	}
	l.editJob(j, func() { j.PlacingFrom = first })
	l.todo.adjustments.gang = &gangPlacement{members: members}
	l.todo.backlog = true
}

// recordSome records at least one member, and after the last lets the gang start.
func (l *lifecycle) recordSome(slice Slice) {
	all := &l.todo.adjustments
	g := all.gang
	all.gang = nil // recording a successor can stop an instance, which would come back here
	for began := g.recorded; g.recorded < len(g.members); g.recorded++ {
		if g.recorded > began && slice.Over() {
			all.gang = g
			return
		}
		l.recordPlacement(g.members[g.recorded])
	}
	v := g.members[0].version
	l.editJob(v.job, func() { v.job.PlacingFrom = 0 })
	l.namePeers(v)
	if v.spec.Hold {
		return
	}
	l.meter.Spend(scanEffort * len(g.members))
	for _, in := range g.members {
		n := l.nodes[in.Node]
		note(&l.ledger, &l.changed.nodes, n, &n.mark, touched) // its agent is told to start it
	}
}

// finishPlacing records the rest of a gang that is being placed, if there is one.
func (l *lifecycle) finishPlacing() {
	if l.todo.adjustments.gang != nil {
		l.recordSome(l.endless())
	}
}

func (l *lifecycle) finishPlacingOf(j *jobState) {
	if j.PlacingFrom != 0 {
		l.finishPlacing()
	}
}

// isPlacing reports whether an instance is of a gang that is not yet recorded whole.
func (j *JobRecord) isPlacing(in *InstanceRecord) bool {
	return j.PlacingFrom != 0 && in.ID >= j.PlacingFrom
}

// unplace makes the stored member of a gang that was never recorded whole wait again.
func (r *InstanceRecord) unplace() {
	r.Phase, r.Wait = Waiting, ForNode
	r.dropPlace()
	r.PlacedAt, r.Started, r.Awaits = 0, 0, nil
}

// storeUnplaced stores what loading has made of a job whose placement was cut short.
func (l *ledger) storeUnplaced(j *jobState) {
	for in := range j.instances.after(j.PlacingFrom - 1) {
		note(l, &l.changed.instances, in, &in.mark, altered)
	}
	l.editJob(j, func() { j.PlacingFrom = 0 })
}
