package placement

import "github.com/berth/berth/internal/sched/placement/nodeset"

// filter is the set of nodes that pass req's static conditions. Only read it.
func (ix *index) filter(req *Request) nodeset.Dense {
	static := req.shape.static
	cached, _ := ix.sets.get(&req.shape.filter)
	if cached.epoch != ix.changes.epoch {
		narrow := func(set nodeset.Dense) {
			for _, c := range static {
				ix.apply(set, req, c)
			}
		}
		ix.refresh(cached, narrow, func(n *node) bool { return ix.admitsAll(req, static, n) })
	}
	return cached.nodes
}

// allowed lends the set of nodes that pass all of req's hard conditions but room.
func (ix *index) allowed(req *Request) nodeset.Dense {
	set := ix.borrow(ix.filter(req))
	for _, c := range req.shape.dynamic {
		ix.apply(set, req, c)
	}
	ix.dropAllGuarded(set, req)
	return set
}

// dropAllGuarded drops the nodes that the mutual rules of others close to req.
func (ix *index) dropAllGuarded(set nodeset.Dense, req *Request) {
	for _, g := range ix.guardsOn(req) {
		ix.dropGuarded(set, g)
	}
}

// feasible lends the set of nodes that could take req now.
func (ix *index) feasible(req *Request, pass Pass) nodeset.Dense {
	set := ix.allowed(req)
	ix.dropKeptClear(set, req, pass)
	ix.keepRoomy(set, req.shape, pass)
	return set
}

// apply drops the nodes that fail c, and takes back whatever c borrowed.
func (ix *index) apply(set nodeset.Dense, req *Request, c condition) {
	mark := ix.lent
	ix.step(10 + len(set)/2)
	c.narrow(ix, req, set)
	ix.end(mark)
}

func (ix *index) admitsAll(req *Request, conditions []condition, n *node) bool {
	ix.meter.Spend(10 * len(conditions))
	for _, c := range conditions {
		if !c.admits(ix, req, n) {
			return false
		}
	}
	return true
}
