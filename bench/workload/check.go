package workload

import (
	"errors"
	"fmt"
	"math"
	"math/bits"
	"slices"
)

const (
	// mostWaiting is the part of the live requests that may wait where the room is Tight.
	mostWaiting = 0.1
	// leastHeld is the part of all CPU that must be held where the room is Full.
	leastHeld = 0.8
)

// Checker replays logs, and finds the first placement that overfills a node or a GPU, breaks a hard
// rule or is on no node of the fleet. It also notices a scheduler that is quick by leaving work
// undone. It shares no code with either scheduler, and does not judge preferences.
type Checker struct {
	// PooledGPUs is for a scheduler that names no devices. A node's GPUs are then one amount.
	PooledGPUs bool
	// Lag is for how many placements after a change a node may still be taken for what it was.
	Lag int

	w        *Workload
	machines map[int32]*machine
	zones    map[string]int32
	// live has the requests that were placed and have not ended, those lost with their nodes included.
	live       map[int32]Where
	placements int

	// labels and targets give, for each app, the number of its own label and of the one that its rule names.
	labels, targets []int32
	// present counts a label's instances, and repelled the instances that keep it away.
	present, repelled map[spot]int32
}

type machine struct {
	Node
	number, zone int32
	free         Resources
	freeOfGPU    []int64
	requests     []int32
	hasLeft      bool
	// former has its labels before the last change, which came after changedAt placements.
	former    map[string]string
	changedAt int
}

// spot is a label in one domain, which is a node's number or the complement of a zone's.
type spot struct{ label, domain int32 }

func (m *machine) domain(scope string) int32 {
	if scope == ByNode {
		return m.number
	}
	return m.zone
}

// NewChecker starts with w's fleet, empty.
func NewChecker(w *Workload) *Checker {
	c := &Checker{
		w: w, machines: map[int32]*machine{}, zones: map[string]int32{}, live: map[int32]Where{},
		present: map[spot]int32{}, repelled: map[spot]int32{},
	}
	for _, n := range w.Nodes {
		c.join(n)
	}
	numbers := map[string]int32{}
	for _, app := range w.Apps {
		c.labels = append(c.labels, intern(numbers, app.Name))
		target := ""
		if len(app.Rule.Values) > 0 {
			target = app.Rule.Values[0]
		}
		c.targets = append(c.targets, intern(numbers, target))
	}
	return c
}

func intern(numbers map[string]int32, name string) int32 {
	if _, ok := numbers[name]; !ok {
		numbers[name] = int32(len(numbers))
	}
	return numbers[name]
}

// Check replays the one log of a run.
func (w *Workload) Check(log Log) error { return NewChecker(w).Replay(log) }

// Replay goes on from where the last log ended.
func (c *Checker) Replay(log Log) error {
	for _, e := range log.Events {
		switch e.What {
		case Placed:
			if err := c.place(e); err != nil {
				return fmt.Errorf("%s: %s on node %d: %w", c.w.Name, RequestName(int(e.Request)), e.Node, err)
			}
		case Ended:
			c.end(e.Request)
		case FleetChanged:
			c.change(log.Changes[0])
			log.Changes = log.Changes[1:]
		}
	}
	if err := c.checkTotals(log.Arrived); err != nil {
		return fmt.Errorf("%s: %w", c.w.Name, err)
	}
	return nil
}

func (c *Checker) checkTotals(arrived int) error {
	w := c.w
	switch {
	case len(c.live) > w.Initial:
		return fmt.Errorf("%d requests are running, so some did not end; there should be at most %d", len(c.live), w.Initial)
	case w.Room == Ample && c.placements != arrived:
		return fmt.Errorf("%d of %d requests were placed", c.placements, arrived)
	case w.Room == Tight && float64(w.Initial-len(c.live)) > mostWaiting*float64(w.Initial):
		return fmt.Errorf("only %d of %d live requests are running", len(c.live), w.Initial)
	case w.Room == Full && c.Held() < leastHeld:
		return fmt.Errorf("the cluster should be full, and only %.0f%% of its CPU is held", 100*c.Held())
	}
	return nil
}

// Held is the part of the fleet's CPU that requests hold.
func (c *Checker) Held() float64 {
	var free, capacity int64
	for _, m := range c.machines {
		free += m.free.CPU
		capacity += m.CPU
	}
	return 1 - float64(free)/float64(capacity)
}

func (c *Checker) join(n Node) {
	m := &machine{Node: n, number: At(n.Name).Node, zone: ^intern(c.zones, n.Labels[ByZone]), free: n.Resources}
	m.freeOfGPU = slices.Repeat([]int64{WholeGPU}, int(n.GPU/WholeGPU))
	c.machines[m.number] = m
}

func (c *Checker) change(change Change) {
	if change.Kind == Join {
		c.join(change.Node)
		return
	}
	m := c.machines[At(change.Node.Name).Node]
	m.former, m.Labels, m.changedAt = m.Labels, change.Node.Labels, c.placements
	if change.Kind == Relabel {
		return
	}
	for _, request := range m.requests {
		c.count(c.w.Request(int(request)), m, c.live[request].GPUs, -1)
	}
	m.requests, m.hasLeft = nil, true
	if c.Lag == 0 {
		delete(c.machines, m.number)
	}
}

func (c *Checker) end(request int32) {
	where, ok := c.live[request]
	delete(c.live, request)
	m := c.machines[where.Node]
	if !ok || m == nil || m.hasLeft {
		return
	}
	at, last := slices.Index(m.requests, request), len(m.requests)-1
	m.requests[at] = m.requests[last]
	m.requests = m.requests[:last]
	c.count(c.w.Request(int(request)), m, where.GPUs, -1)
}

func (c *Checker) place(e Event) error {
	if _, twice := c.live[e.Request]; twice {
		return errors.New("it is running already")
	}
	m := c.machines[e.Node]
	if m == nil || m.hasLeft && !c.justChanged(m) {
		return errors.New("the fleet has no such node")
	}
	if !m.hasLeft {
		r := c.w.Request(int(e.Request))
		if err := errors.Join(c.checkRoom(r, m, e.GPUs), c.checkRule(r, m, e.Loose)); err != nil {
			return err
		}
		c.count(r, m, e.GPUs, 1)
		m.requests = append(m.requests, e.Request)
	}
	c.live[e.Request] = e.Where
	c.placements++
	return nil
}

func (c *Checker) justChanged(m *machine) bool { return c.placements < m.changedAt+c.Lag }

func (c *Checker) count(r Request, m *machine, gpus uint32, sign int32) {
	m.free.CPU -= int64(sign) * r.CPU
	m.free.Memory -= int64(sign) * r.Memory
	m.free.GPU -= int64(sign) * r.GPU
	for i := range m.freeOfGPU {
		if gpus&(1<<i) != 0 {
			m.freeOfGPU[i] -= int64(sign) * min(r.GPU, WholeGPU)
		}
	}
	add(c.present, spot{c.labels[r.App], m.number}, sign)
	add(c.present, spot{c.labels[r.App], m.zone}, sign)
	rule := c.w.Apps[r.App].Rule
	if rule.Kind == NotWith {
		add(c.repelled, spot{c.targets[r.App], m.domain(rule.Key)}, sign)
	}
}

func add(counts map[spot]int32, at spot, change int32) {
	counts[at] += change
	if counts[at] == 0 {
		delete(counts, at)
	}
}

func (c *Checker) checkRoom(r Request, m *machine, gpus uint32) error {
	if r.CPU > m.free.CPU || r.Memory > m.free.Memory || r.GPU > m.free.GPU {
		return errors.New("there is no room")
	}
	if c.PooledGPUs {
		return nil
	}
	needed := int((r.GPU + WholeGPU - 1) / WholeGPU)
	if bits.OnesCount32(gpus) != needed || bits.Len32(gpus) > len(m.freeOfGPU) {
		return fmt.Errorf("it needs %d of the node's %d GPUs, and has the set %b", needed, len(m.freeOfGPU), gpus)
	}
	for i, free := range m.freeOfGPU {
		if gpus&(1<<i) != 0 && free < min(r.GPU, WholeGPU) {
			return fmt.Errorf("GPU %d has no room", i)
		}
	}
	return nil
}

// checkRule leaves out the skew of a loose placement, as that alone depends on the exact order.
func (c *Checker) checkRule(r Request, m *machine, loose bool) error {
	app := &c.w.Apps[r.App]
	rule, label, target := app.Rule, c.labels[r.App], c.targets[r.App]
	if c.repelled[spot{label, m.number}]+c.repelled[spot{label, m.zone}] > 0 {
		return fmt.Errorf("an instance there keeps %s away", app.Name)
	}
	there := c.present[spot{target, m.domain(rule.Key)}]
	switch {
	case rule.Kind == On && !c.hasLabel(m, rule):
		return fmt.Errorf("its %s is not one of %v", rule.Key, rule.Values)
	case rule.Kind == With && there == 0:
		return fmt.Errorf("its %s has no %s", rule.Key, rule.Values[0])
	case rule.Kind == NotWith && there > 0:
		return fmt.Errorf("its %s has a %s already", rule.Key, rule.Values[0])
	case rule.Kind == Spread && !loose && there+1-c.leastInAZone(target) > MaxSkew:
		return fmt.Errorf("its zone has %d of %s, and another has %d", there+1, rule.Values[0], c.leastInAZone(target))
	}
	return nil
}

func (c *Checker) hasLabel(m *machine, rule Rule) bool {
	return slices.Contains(rule.Values, m.Labels[rule.Key]) || c.justChanged(m) && slices.Contains(rule.Values, m.former[rule.Key])
}

func (c *Checker) leastInAZone(label int32) int32 {
	least := int32(math.MaxInt32)
	for zone := range int32(len(c.zones)) {
		least = min(least, c.present[spot{label, ^zone}])
	}
	return least
}
