package placement

import (
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/berth/berth/affinity"
	"github.com/berth/berth/internal/sched/compact"
	"github.com/berth/berth/internal/sched/placement/nodeset"
	"github.com/berth/berth/job"
)

// portKey labels an instance with each fixed port that it holds, so that a tally can find its node. No selector can spell it.
const portKey = "\x00port"

// fixedPort is what the two conditions of a port with a stated number have in common.
// A port with none is no condition: the agent chooses it, from thousands.
type fixedPort struct {
	conditionDefaults
	number int
}

func (q *terms) compilePorts(j *compact.Job) {
	for _, number := range j.FixedPorts() {
		port := fixedPort{number: number}
		holders := newCounter(labelIs(portKey, strconv.Itoa(number)), affinity.NodeScope, false)
		q.static = append(q.static, portUntaken{port})
		q.dynamic = append(q.dynamic, &portUnheld{port, holders})
	}
}

func (c fixedPort) mend(ex *explainer, _ *node) edit {
	var name string
	for candidate, number := range ex.Request.job.Ports {
		if number == c.number {
			name = candidate
		}
	}
	text := fmt.Sprintf("take any free port for %s, with --port %[1]s", name)
	if ex.Request.job.Hold {
		text = "drop the port " + name
	}
	return edit{text, func(m *Mend) {
		m.Job.Ports = maps.Clone(m.Job.Ports)
		m.Job.Ports[name] = job.AnyPort
		if m.Job.Hold {
			delete(m.Job.Ports, name)
		}
	}}
}

// portUntaken holds unless the node's agent has found the port in use.
type portUntaken struct{ fixedPort }

func (portUntaken) traits() traits {
	return traits{order: orderPort, implicit: true, onlyAtStart: true}
}

func (c portUntaken) narrow(ix *index, req *Request, set nodeset.Dense) {
	for i := range ix.withTakenPorts.All() {
		if !c.admits(ix, req, ix.nodes[i]) {
			set.Put(i, false)
		}
	}
}

func (portUntaken) admitsEveryNode(ix *index) bool { return ix.withTakenPorts.Empty() }

func (c portUntaken) admits(ix *index, _ *Request, n *node) bool {
	ix.meter.Spend(10 + len(n.spec.TakenPorts))
	return !slices.Contains(n.spec.TakenPorts, c.number)
}

func (c portUntaken) text(*Request) string {
	return fmt.Sprintf("port %d not in use by another process", c.number)
}

func (c portUntaken) blame(*funnel, int) string {
	return fmt.Sprintf("running another process on port %d", c.number)
}

func (c portUntaken) failure(*index, *Request, *node) string {
	return fmt.Sprintf("needs port %d: another process on the machine has it", c.number)
}

// portUnheld holds where no instance has asked for the same number.
type portUnheld struct {
	fixedPort
	holders *counter
}

func (c *portUnheld) traits() traits {
	return traits{order: orderPort, onlyAtStart: true, shared: true}
}

func (c *portUnheld) narrow(ix *index, _ *Request, set nodeset.Dense) {
	set.AndNot(ix.tally(c.holders).occupied)
}

func (c *portUnheld) admits(ix *index, _ *Request, n *node) bool {
	return !ix.tally(c.holders).occupied.Has(n.number)
}

func (c *portUnheld) ceiling(*Request) (scope string, most int, ok bool) {
	return c.holders.scope, 1, true
}

func (c *portUnheld) nodeCeiling(ix *index, req *Request) func(*node) int {
	return func(n *node) int {
		if c.admits(ix, req, n) {
			return 1
		}
		return 0
	}
}

func (c *portUnheld) watches(*Request) []*counter { return []*counter{c.holders} }

func (c *portUnheld) repels(*Request) []repulsion { return []repulsion{{counter: c.holders}} }

func (c *portUnheld) text(*Request) string { return fmt.Sprintf("port %d free", c.number) }

func (c *portUnheld) blame(*funnel, int) string {
	return fmt.Sprintf("running an instance with port %d", c.number)
}

func (c *portUnheld) failure(ix *index, _ *Request, n *node) string {
	ix.step(40 * len(n.allocations))
	var holders []string
	for _, alloc := range n.allocations {
		if alloc.request.matches(c.holders.match) {
			holders = append(holders, alloc.request.job.Name)
		}
	}
	slices.Sort(holders)
	return fmt.Sprintf("needs port %d: %s has it", c.number, few(slices.Compact(holders)))
}
