package cluster

import (
	"cmp"
	"errors"
	"slices"
)

// A FleetChange is a change to so many nodes, or to their attributes, that making it in
// one step would hold up everyone else. It is made in slices, and is still whole or absent.
//
// Every command on the fleet first plans a list of [NodeEdit], which alters nothing and
// is all that can be refused. A small list is applied there and then. For a large one:
//
//	Begin    plans it if that is quick, and otherwise copies the cluster
//	Plan     plans it on that copy, outside the writer
//	Stage    stores the edits, a slice at a time; a load drops them
//	Accept   marks them as accepted; a load goes on with them
//
// The worker then applies them before any other work, and deletes each as it does. So
// nothing is placed on half a change. From Begin to the last edit, whatever could make
// the plan untrue gets [ErrFleetChanging]: the next change to the fleet, and an
// agent's report that brings a node, an attribute, a name or a device.
//
// Storing only the request would be less to write. But its parts depend on each other,
// as when a replace gives a name another type, so it could not be applied part by part.
type FleetChange struct {
	command FleetCommand
	// copy is nil once there are edits.
	copy  *Copy
	edits []NodeEdit
	// staged counts the edits that are stored.
	staged int
}

// A FleetCommand calls one of the cluster's commands on nodes or attributes. It may be run more than once.
type FleetCommand func(*Cluster) error

var (
	// ErrFleetChanging means that nothing was changed, and that the call should be repeated shortly.
	ErrFleetChanging = errors.New("a change to many nodes is under way")
	// ErrLargeChange means that nothing was changed, and that the command needs a [FleetChange].
	ErrLargeChange = errors.New("the change is too large for one step")
	// ErrChangeLost means that the cluster was loaded afresh, and has nothing of the change.
	ErrChangeLost = errors.New("the change was cut short, and none of it was kept")
)

// changeFleet ends every command on the fleet.
func (c *Cluster) changeFleet(edits []NodeEdit) {
	if c.planned != nil {
		*c.planned = edits
		return
	}
	c.meter.Foresee(int(c.effortOf(edits)))
	c.relyOnEdits(edits)
	drained := map[*jobState]bool{}
	for i := range edits {
		c.applyEdit(&edits[i], drained)
	}
	c.proceed()
}

// editsFor runs a command only as far as its plan.
func (c *Cluster) editsFor(command FleetCommand) (edits []NodeEdit, err error) {
	c.planned = &edits
	defer func() { c.planned = nil }()
	err = command(c)
	return edits, err
}

func (c *Cluster) isFleetChanging() bool {
	return c.fleetChange != nil || c.EditingNodes()
}

// EditingNodes reports whether an accepted change has yet to reach some of its nodes.
func (l *lifecycle) EditingNodes() bool { return len(l.todo.adjustments.edits) > 0 }

// CheckFleetWhole gives [ErrFleetChanging] while a reader would see half a change.
func (c *Cluster) CheckFleetWhole() error {
	if c.EditingNodes() {
		return ErrFleetChanging
	}
	return nil
}

// ChangeFleetAtOnce runs a command if it is small, and otherwise returns [ErrLargeChange].
func (c *Cluster) ChangeFleetAtOnce(command FleetCommand) (err error) {
	const mostSlices = 3
	if c.isFleetChanging() {
		return ErrFleetChanging
	}
	var edits []NodeEdit
	finished := c.meter.Run(c.NewSlice().Over, func() { edits, err = c.editsFor(command) })
	if !finished || c.effortOf(edits) > mostSlices*c.config.SliceEffort {
		return ErrLargeChange
	}
	if err == nil {
		c.changeFleet(edits)
	}
	return err
}

// BeginFleetChange changes no record. Whoever begins a change must accept it or drop it.
func (c *Cluster) BeginFleetChange(command FleetCommand) (f *FleetChange, err error) {
	if c.isFleetChanging() {
		return nil, ErrFleetChanging
	}
	f = &FleetChange{command: command}
	finished := c.meter.Run(c.severalSlices().Over, func() { f.edits, err = c.editsFor(command) })
	if err != nil {
		return nil, err
	}
	if !finished {
		f.copy = c.Copy()
	}
	c.fleetChange = f
	return f, nil
}

// Plan checks the whole command, unless Begin has. It does not touch the cluster, so any goroutine may call it.
func (f *FleetChange) Plan() (refused error) {
	if f.copy == nil {
		return nil
	}
	_, err := f.copy.Ask(func() bool { return false }, func(c *Cluster) { f.edits, refused = c.editsFor(f.command) })
	f.copy = nil
	return cmp.Or(err, refused)
}

// StageFleetChange stores a slice of the edits, and reports whether the change is ready to accept.
func (c *Cluster) StageFleetChange(f *FleetChange) (done bool, err error) {
	if c.fleetChange != f {
		return false, ErrChangeLost
	}
	for slice := c.NewSlice(); f.staged < len(f.edits) && !slice.Over(); {
		e := &f.edits[f.staged]
		c.counters.NodeEdit++
		e.Number = c.counters.NodeEdit
		f.staged++
		c.meter.Spend(2*editEffort + len(e.Attributes)*scanEffort)
		c.changed.edits = append(c.changed.edits, *e)
	}
	return f.staged == len(f.edits), nil
}

// AcceptFleetChange makes a staged change count as made. The nodes show it once [Cluster.EditingNodes] is false.
func (c *Cluster) AcceptFleetChange(f *FleetChange) error {
	if c.fleetChange != f {
		return ErrChangeLost
	}
	// Work has been placed since the plan, and agents have come back.
	for i := range f.edits {
		e := &f.edits[i]
		if e.Action != RemoveNode || e.Force {
			continue
		}
		if err := c.nodes[e.Node].checkRemovable(); err != nil {
			return err
		}
	}
	c.fleetChange = nil
	c.editNodesLater(f.edits)
	return nil
}

// DropFleetChange ends a change that has not been accepted, with no trace.
func (c *Cluster) DropFleetChange(f *FleetChange) {
	if c.fleetChange == f {
		c.fleetChange = nil
		c.dropEdits(f.edits[:f.staged])
	}
}

func (l *ledger) dropEdits(edits []NodeEdit) {
	for i := range edits {
		l.changed.gone.NodeEdits = append(l.changed.gone.NodeEdits, edits[i].Number)
	}
}

func (l *lifecycle) editNodesLater(edits []NodeEdit) {
	if len(edits) == 0 {
		return
	}
	all := &l.todo.adjustments
	all.edits, all.drained = edits, map[*jobState]bool{}
	l.counters.EditsAccepted, l.todo.backlog = true, true
}

// editNextNode applies one accepted edit.
func (w *worker) editNextNode() {
	all := &w.todo.adjustments
	w.applyEdit(&all.edits[0], all.drained)
	w.dropEdits(all.edits[:1])
	all.edits = all.edits[1:]
	if len(all.edits) == 0 {
		all.edits, all.drained, w.counters.EditsAccepted = nil, nil, false
		w.todo.unreviewed = true
	}
}

// loadEdits goes on with stored edits if they were accepted, and otherwise deletes them.
func (l *lifecycle) loadEdits(edits []NodeEdit) {
	if !l.counters.EditsAccepted {
		l.dropEdits(edits)
		return
	}
	isEarlier := func(a, b NodeEdit) int { return cmp.Compare(a.Number, b.Number) }
	l.editNodesLater(slices.SortedFunc(slices.Values(edits), isEarlier))
}
