package placement

import (
	"slices"
	"strings"

	"github.com/berth/berth/internal/sched/placement/nodeset"
)

// A reservation keeps nodes ready for one waiting request. It keeps room there, and
// it keeps out the neighbours that would rule those nodes out. A node serves one
// reservation at a time, and has its share of it in node.reserved.
//
// The engine does not know who deserves a reservation, or who may use its room all
// the same. The caller says that, with a [Pass].
type reservation struct {
	holder *Request
	// ids has a node for each instance, and nodes has each of those once.
	ids   []string
	nodes []*node
	// repelled is what the holder's own conditions need to be few.
	repelled []repulsion
}

// repulsion is a bound on the instances in a domain, which a request needs to hold before it can go there.
type repulsion struct {
	counter *counter
	most    int
}

// Pass says whether an instance may use what is reserved for a holder. The nil Pass lets it use nothing.
type Pass func(holder *Request) bool

// PassAll ignores every reservation.
func PassAll(*Request) bool { return true }

// Lets is p, for a Pass that may be nil.
func (p Pass) Lets(holder *Request) bool { return p != nil && p(holder) }

func (n *node) isKeptFrom(pass Pass) bool { return n.reserved > 0 && !pass.Lets(n.reservedFor) }

func (r *reservation) text() string { return "reserved for " + r.holder.job.Name }

// Reserve keeps room for one instance of req on each of ids, which may repeat. It
// replaces what req had, and no ids means nothing. None of the nodes may be reserved
// for another request, and a node must leave its reservation before it is removed.
func (ix *index) Reserve(req *Request, ids []string) {
	var before []string
	at := slices.IndexFunc(ix.reservations, func(r *reservation) bool { return r.holder == req })
	if at >= 0 {
		before = ix.reservations[at].ids
		for _, n := range ix.reservations[at].nodes {
			n.reserved, n.reservedFor, n.reservedEach = 0, nil, shape{}
		}
		ix.reservations = slices.Delete(ix.reservations, at, at+1)
	}
	if len(before)+len(ids) == 0 {
		return
	}
	if ix.journal.Recording() {
		ix.journal.OnUndo(func() { ix.Reserve(req, before) })
	}
	ix.roomEpoch++
	ix.meter.Spend(50 * len(ids))
	if len(ids) == 0 {
		return
	}
	r := &reservation{holder: req, ids: ids, nodes: make([]*node, 0, min(len(ids), len(ix.byID)))}
	for _, id := range ids {
		n := ix.byID[id]
		n.reserved++
		if n.reserved == 1 {
			n.reservedFor, n.reservedEach = req, req.shape
			r.nodes = append(r.nodes, n)
		}
	}
	if req.parts != nil {
		ix.reserveForParts(r)
	}
	for _, part := range req.group() {
		for _, c := range part.shape.dynamic {
			r.repelled = append(r.repelled, c.repels(part)...)
		}
	}
	ix.reservations = append(ix.reservations, r)
}

// ReservedFor returns the request that a node is kept for, or nil.
func (ix *index) ReservedFor(id string) *Request {
	n := ix.byID[id]
	if n == nil {
		return nil
	}
	return n.reservedFor
}

// KeepsNeighboursOut reports whether req's reservation may have turned some request away by its labels or mutual rules.
func (ix *index) KeepsNeighboursOut(req *Request) bool {
	return ix.sawMutual || slices.ContainsFunc(req.group(), (*Request).MindsNeighbours)
}

// bindingByName lists the reservations that pass does not open.
func (ix *index) bindingByName(pass Pass) (binding []*reservation) {
	for _, r := range ix.reservations {
		ix.meter.Spend(30)
		if !pass.Lets(r.holder) {
			binding = append(binding, r)
		}
	}
	slices.SortFunc(binding, func(a, b *reservation) int { return strings.Compare(a.holder.job.Name, b.holder.job.Name) })
	return binding
}

// dropKeptClear drops the nodes where an instance of req would be a neighbour that a reservation cannot have.
func (ix *index) dropKeptClear(set nodeset.Dense, req *Request, pass Pass) {
	for _, r := range ix.reservations {
		if r.minds(ix, req) && !pass.Lets(r.holder) {
			r.dropKeptClear(ix, set, req)
		}
	}
}

// minds reports whether req's instances would be in the holder's way. That is far quicker to tell than whether they may pass.
func (r *reservation) minds(ix *index, req *Request) bool {
	ix.meter.Spend(20 * (len(r.repelled) + len(req.shape.guards)))
	for _, unwanted := range r.repelled {
		if req.matches(unwanted.counter.match) {
			return true
		}
	}
	for i := range req.shape.guards {
		if match := req.shape.guards[i].match; len(match) > 0 && r.holder.groupMatches(match) {
			return true
		}
	}
	return false
}

func (r *reservation) dropKeptClear(ix *index, set nodeset.Dense, req *Request) {
	dropDomains := func(scope string) {
		column := ix.column(scope)
		var last *value
		for _, n := range r.nodes {
			ix.meter.Spend(30)
			domain := n.value(column)
			if domain != nil && domain != last {
				domain.nodes.DropFrom(set)
			}
			last = domain
		}
	}
	ix.meter.Spend(40 * (len(r.repelled) + len(req.shape.guards)))
	for _, unwanted := range r.repelled {
		if req.matches(unwanted.counter.match) {
			dropDomains(unwanted.counter.scope)
		}
	}
	// Its own mutual rules would keep the holder out just as well.
	for i := range req.shape.guards {
		g := &req.shape.guards[i]
		if len(g.match) > 0 && r.holder.groupMatches(g.match) {
			ix.sawMutual = true
			dropDomains(g.scope)
		}
	}
}

// isRepelled reports whether some instances could be in req's way by their labels or their mutual rules.
func (ix *index) isRepelled(req *Request) bool {
	return req.MindsNeighbours() || len(ix.guardsOn(req)) > 0
}

// MindsNeighbours reports whether req's own conditions keep it away from some instances.
func (req *Request) MindsNeighbours() bool {
	return slices.ContainsFunc(req.shape.dynamic, func(c condition) bool { return len(c.repels(req)) > 0 })
}

// DependsOnInstances reports whether some of req's own conditions can change as instances come and go.
func (req *Request) DependsOnInstances() bool { return len(req.shape.dynamic) > 0 }
