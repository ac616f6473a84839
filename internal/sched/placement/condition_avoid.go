package placement

import (
	"slices"

	"github.com/berth/berth/affinity"
	"github.com/berth/berth/internal/sched/placement/nodeset"
	"github.com/berth/berth/internal/sched/undo"
)

// Spot is a node, or one device of it, that a request keeps off because work fails there.
// A node is ruled out by a condition. A device is left out of the room that the request sees.
type Spot struct {
	Node string
	// Device is zero for the whole node.
	Device Device
	// ForAll is set if the evidence is other jobs'. It changes only the wording.
	ForAll bool
}

// IsNode reports whether s is a whole node.
func (s Spot) IsNode() bool { return s.Device == Device{} }

// Covers reports whether an instance with this node and these devices is on s.
func (s Spot) Covers(node string, devices []Device) bool {
	return s.Node == node && (s.IsNode() || slices.Contains(devices, s.Device))
}

func (s Spot) String() string {
	if s.IsNode() {
		return s.Node
	}
	return s.Device.Resource + "=" + s.Device.Name + " on " + s.Node
}

func (s Spot) why() string {
	if s.ForAll {
		return "avoided for now, as several owners' jobs keep failing there"
	}
	return "avoided for now, as this job keeps failing there"
}

func appendSpots(key []byte, spots []Spot) []byte {
	for _, s := range spots {
		key = appendText(append(key, 'a'), s.Node)
		key = appendText(appendText(key, s.Device.Resource), s.Device.Name)
		key = appendFlag(key, s.ForAll)
	}
	return key
}

// isNotAvoided holds on all but some nodes.
type isNotAvoided struct {
	conditionDefaults
	nodes []Spot
}

func avoidedNodes(spots []Spot) []Spot {
	return slices.DeleteFunc(slices.Clone(spots), func(s Spot) bool { return !s.IsNode() })
}

func (*isNotAvoided) traits() traits {
	return traits{order: orderSound, implicit: true, onlyAtStart: true}
}

func (c *isNotAvoided) narrow(ix *index, _ *Request, set nodeset.Dense) {
	for _, s := range c.nodes {
		n := ix.byID[s.Node]
		if n != nil {
			set.Put(n.number, false)
		}
	}
}

func (c *isNotAvoided) find(n *node) int {
	return slices.IndexFunc(c.nodes, func(s Spot) bool { return s.Node == n.spec.ID })
}

func (c *isNotAvoided) admits(_ *index, _ *Request, n *node) bool { return c.find(n) < 0 }

func (*isNotAvoided) text(*Request) string { return "not avoided after failures" }

func (c *isNotAvoided) blame(*funnel, int) string {
	return "avoided for now after quick failures (" + spotsText(c.nodes) + ")"
}

func (c *isNotAvoided) failure(_ *index, _ *Request, n *node) string { return c.nodes[c.find(n)].why() }

func spotsText(spots []Spot) string {
	var names []string
	for _, s := range spots {
		names = append(names, s.String())
	}
	return few(names)
}

// avoidedDevices lists the devices of a resource that q keeps off.
func (q shape) avoidedDevices(resource string) []Spot {
	return slices.DeleteFunc(slices.Clone(q.avoids), func(s Spot) bool { return s.Device.Resource != resource })
}

// seenBy returns n's room without the devices that q keeps off. It is only for reading that room.
func (n *node) seenBy(q shape) *node {
	if q.avoids == nil {
		return n
	}
	return n.without(q.avoids)
}

func (n *node) without(spots []Spot) *node {
	seen := n
	for _, spot := range spots {
		if spot.Node != n.spec.ID || n.stock(spot.Device.Resource) == nil {
			continue
		}
		if seen == n {
			seen = new(*n)
			seen.stocks = slices.Clone(n.stocks)
		}
		seen.dropDevice(spot.Device)
	}
	return seen
}

// dropDevice is for a copy of a node, which shares each stock's lists with the original.
func (n *node) dropDevice(d Device) {
	s := n.stock(d.Resource)
	if s == nil || !slices.Contains(s.devices, d.Name) {
		return
	}
	if len(s.devices) == 1 {
		n.stocks = slices.DeleteFunc(n.stocks, func(s stock) bool { return s.name == d.Resource })
		return
	}
	at := slices.Index(s.devices, d.Name)
	s.capacity -= s.unit()
	s.used -= s.load[at]
	s.devices = slices.Concat(s.devices[:at], s.devices[at+1:])
	s.load = slices.Concat(s.load[:at], s.load[at+1:])
}

// Avoid replaces the spots that req keeps off. Its allocations stay where they are.
func (e *Engine) Avoid(req *Request, spots []Spot) {
	by := req.shape.submitter
	by.Avoids = spots
	undo.Set(&e.journal, &req.shape, e.compiler.compile(req.job, by, e.allocations))
}

// Avoidable returns those of spots that req could use and can do without. Earlier ones
// come first, and the last place that could ever hold it is never among them.
func (e *Engine) Avoidable(req *Request, spots []Spot) []Spot {
	defer e.end(e.begin())
	avoiding := func(spots []Spot) *Request {
		by := req.shape.submitter
		by.Avoids = spots
		return e.NewRequestFor(req.job.Whole(), by)
	}
	plain := avoiding(nil)
	usable := slices.DeleteFunc(slices.Clone(spots), func(s Spot) bool {
		isAsked := s.IsNode() || plain.shape.extra(s.Device.Resource).units > 0
		return !isAsked || !e.Reaches(plain, s.Node) || !e.CouldHold(plain, s.Node)
	})
	if len(usable) == 0 {
		return nil
	}
	if e.hasHome(avoiding(usable)) {
		return usable
	}
	var kept []Spot
	for _, s := range usable {
		more := append(slices.Clone(kept), s)
		if e.hasHome(avoiding(more)) {
			kept = more
		}
	}
	return kept
}

// hasHome reports whether the nodes that are open now could hold req once their work had ended.
func (e *Engine) hasHome(req *Request) bool {
	defer e.end(e.lent)
	set := e.borrow(e.filter(req))
	for _, c := range req.shape.dynamic {
		c.keepAttainable(&e.index, req, set, func(affinity.Selector) bool { return false })
	}
	if req.job.IsGang() {
		return e.mostMembers(req, set) >= int64(req.job.Count)
	}
	return e.anyCouldHold(set, req.shape)
}

// ShapeBytes is the length of req's Shape, less the part that can change.
func (req *Request) ShapeBytes() int {
	return len(req.shape.sizingKey) - len(appendSpots(nil, req.shape.avoids)) + len(req.shape.termsKey) - len(appendSpots(nil, req.shape.submitter.Avoids))
}
