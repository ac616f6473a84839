package workload

import (
	"fmt"
	"maps"
	"slices"
	"sync"
)

// Step is what a cluster is told next, in the order of the fields.
type Step struct {
	// Change is usually nil.
	Change *Change
	// End is a request that ends, and Arrive the one that comes.
	End, Arrive int
}

// youngest is the age, in steps, below which a request is not ended. It is well above the calls that are in flight at once.
const youngest = 256

type state uint8

const (
	waiting state = iota
	running
	ended
)

// Stream gives the steps that follow a workload's initial requests, and logs what comes of them.
// Each step ends a random request. Every stream of a workload gives the same steps, unless its
// room is Full: only work that runs can end there, and the scheduler decides which that is.
//
// It is safe for concurrent use.
type Stream struct {
	Workload *Workload

	mu   sync.Mutex
	dice dice
	// states has one for each request that has arrived.
	states []state
	// mortal has the requests that may be ended next. Unless the room is Full, those are all that are live below matured.
	mortal  []int32
	matured int
	churn   churn

	log        Log
	loose      bool
	placements int
}

// NewStream starts at the point where the initial requests have arrived, and none is known to be placed.
func NewStream(w *Workload) *Stream {
	s := &Stream{Workload: w, dice: streamSeed, states: make([]state, w.Initial), matured: w.Lasting}
	if w.ChangeEvery > 0 {
		s.churn = newChurn(w.Nodes)
	}
	return s
}

// Next gives the next step, or an error if there is nothing to end.
func (s *Stream) Next() (Step, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	w := s.Workload
	step := Step{Arrive: len(s.states)}
	oldEnough := step.Arrive - min(youngest, (w.Initial-w.Lasting)/2)
	for ; w.Room != Full && s.matured < oldEnough; s.matured++ {
		s.mortal = append(s.mortal, int32(s.matured))
	}
	if len(s.mortal) == 0 {
		return step, fmt.Errorf("%s: no work is running that could end", w.Name)
	}
	s.states = append(s.states, waiting)
	at, last := s.dice.roll(len(s.mortal)), len(s.mortal)-1
	step.End = int(s.mortal[at])
	s.mortal[at] = s.mortal[last]
	s.mortal = s.mortal[:last]
	if w.ChangeEvery > 0 && step.Arrive%w.ChangeEvery == 0 {
		step.Change = s.churn.next()
	}
	return step, nil
}

// Placed logs a placement. News of one that is known already, or has ended, is dropped.
func (s *Stream) Placed(request int, where Where) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.states[request] != waiting {
		return
	}
	s.states[request] = running
	s.placements++
	s.log.Events = append(s.log.Events, Event{Placed, s.loose, int32(request), where})
	if s.Workload.Room == Full && request >= s.Workload.Lasting {
		s.mortal = append(s.mortal, int32(request))
	}
}

// Ended logs that a request holds nothing any more.
func (s *Stream) Ended(request int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.states[request] == running {
		s.log.Events = append(s.log.Events, Event{What: Ended, Request: int32(request)})
	}
	s.states[request] = ended
}

// Changed logs a change to the fleet.
func (s *Stream) Changed(change *Change) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.log.Events = append(s.log.Events, Event{What: FleetChanged})
	s.log.Changes = append(s.log.Changes, *change)
}

// SetLoose says whether the placements from now on are [Event.Loose].
func (s *Stream) SetLoose(loose bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.loose = loose
}

// IsWaiting reports whether a request has been neither placed nor ended.
func (s *Stream) IsWaiting(request int) bool { return s.stateOf(request) == waiting }

// HasEnded reports whether [Stream.Ended] has been told of a request.
func (s *Stream) HasEnded(request int) bool { return s.stateOf(request) == ended }

func (s *Stream) stateOf(request int) state {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.states[request]
}

// Counts gives the steps and the placements so far.
func (s *Stream) Counts() (steps, placements int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.states) - s.Workload.Initial, s.placements
}

// Peek gives the log so far. It is good until the next [Stream.Drain].
func (s *Stream) Peek() Log {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.log
}

// Drain lends the log to read, and then empties it.
func (s *Stream) Drain(read func(Log) error) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.log.Arrived = len(s.states)
	err := read(s.log)
	s.log = Log{Events: s.log.Events[:0]}
	return err
}

// churn changes a fleet and keeps its make-up. In each round a node joins, one like it
// leaves, and two others trade their racks and disks.
type churn struct {
	// ring has the nodes that may change, shuffled. Each gets its turn once in a lap, so no two changes in flight are to the same node.
	ring   []Node
	at     int
	round  []Change
	number int
	dice   dice
}

func newChurn(nodes []Node) churn {
	c := churn{ring: slices.Clone(nodes[databases:]), number: len(nodes), dice: streamSeed + 1}
	for i := range c.ring {
		other := c.dice.roll(i + 1)
		c.ring[i], c.ring[other] = c.ring[other], c.ring[i]
	}
	return c
}

func (c *churn) next() *Change {
	if len(c.round) == 0 {
		c.round = c.newRound()
	}
	change := &c.round[0]
	c.round = c.round[1:]
	return change
}

func (c *churn) newRound() []Change {
	replaced, a, b := c.take(), c.take(), c.take()
	leaver := *replaced
	// A new name falls anywhere among the old ones, as a cloud's do.
	replaced.Name = fmt.Sprintf("node-%05d-%d", c.dice.roll(len(c.ring)), c.number)
	c.number++
	a.Labels, b.Labels = maps.Clone(a.Labels), maps.Clone(b.Labels)
	for _, key := range []string{ByRack, Disk} {
		a.Labels[key], b.Labels[key] = b.Labels[key], a.Labels[key]
	}
	return []Change{{Join, *replaced}, {Leave, leaver}, {Relabel, *a}, {Relabel, *b}}
}

func (c *churn) take() *Node {
	c.at = (c.at + 1) % len(c.ring)
	return &c.ring[c.at]
}
