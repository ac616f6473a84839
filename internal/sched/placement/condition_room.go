package placement

import (
	"fmt"
	"slices"

	"github.com/berth/berth/internal/sched/placement/nodeset"
)

// hasRoom holds where enough of one resource is free. Only a funnel has it, and
// unreserved: placing tests all of a request's room at once, as the strategy walks.
type hasRoom struct {
	conditionDefaults
	amount amount
}

func (hasRoom) traits() traits { return traits{order: orderRoom} }

func (c hasRoom) narrow(ix *index, req *Request, set nodeset.Dense) {
	ix.keepRoomy(set, req.shape.only(c.amount.name), PassAll)
}

func (c hasRoom) admits(ix *index, req *Request, n *node) bool {
	return ix.fits(n, req.shape.only(c.amount.name), PassAll)
}

func (c hasRoom) text(*Request) string { return c.amount.String() + " free" }

func (c hasRoom) blame(f *funnel, at int) string {
	cordons := f.cordonsBehind(at, c.amount)
	avoided := f.request.shape.avoidedDevices(c.amount.name)
	switch {
	case len(avoided) > 0:
		return "short of " + c.amount.String() + " (avoided for now after quick failures: " + spotsText(avoided) + ")"
	case len(cordons) > 0:
		return "short of " + c.amount.String() + " (cordoned: " + few(cordons) + ")"
	case f.outgrowsAll(c.amount.name):
		return "too small for " + c.amount.String()
	default:
		return "short of " + c.amount.String()
	}
}

func (c hasRoom) failure(_ *index, req *Request, n *node) string {
	a := c.amount
	avoided := slices.DeleteFunc(req.shape.avoidedDevices(a.name), func(s Spot) bool { return s.Node != n.spec.ID })
	if len(avoided) > 0 {
		return fmt.Sprintf("needs %s: too little is free without %s, %s", a, spotsText(avoided), avoided[0].why())
	}
	capacity, free := n.supply(a)
	cordons := n.cordonsOf(a.name)
	switch {
	case len(cordons) > 0:
		whole, _ := n.uncordoned().supply(a)
		return fmt.Sprintf("needs %s: %s of %s free, with %s cordoned", a, rounded(a.name, free), rounded(a.name, whole), brief(cordonText(a.name, cordons)))
	case capacity < a.units:
		return fmt.Sprintf("needs %s: it has %s in all", a, rounded(a.name, capacity))
	default:
		return fmt.Sprintf("needs %s: %s of %s free", a, rounded(a.name, free), rounded(a.name, capacity))
	}
}

// mend frees room if the node is large enough, and otherwise asks for no more than is free.
func (c hasRoom) mend(ex *explainer, n *node) edit {
	a := c.amount
	capacity, free := n.supply(a)
	if capacity >= a.units {
		return ex.freeEdit(n, a)
	}
	less := amount{a.name, max(free, 0)}
	if a.isBytes() {
		less.units = less.units >> 20 << 20
	}
	unit := unitOf(a.name)
	if less.units > unit {
		less.units -= less.units % unit // nobody can ask for a card and a half
	}
	if less.units == 0 && capacity > 0 {
		return edit{}
	}
	return ex.askEdit(a, less)
}

// unreserved holds unless a node's room, or its freedom from some neighbours, is kept for another job.
type unreserved struct {
	conditionDefaults
	reservation *reservation
}

func (unreserved) traits() traits { return traits{order: orderReservation, implicit: true} }

func (c unreserved) narrow(ix *index, req *Request, set nodeset.Dense) {
	for _, n := range c.reservation.nodes {
		ix.step(30)
		if ix.fits(n, req.shape, PassAll) && !ix.fits(n, req.shape, nil) {
			set.Put(n.number, false)
		}
	}
	c.reservation.dropKeptClear(ix, set, req)
}

func (c unreserved) admits(ix *index, req *Request, n *node) bool {
	defer ix.end(ix.lent)
	set := ix.borrow(ix.all)
	c.narrow(ix, req, set)
	return set.Has(n.number)
}

func (c unreserved) text(*Request) string { return "not " + c.reservation.text() }

func (c unreserved) blame(*funnel, int) string { return c.reservation.text() }

func (c unreserved) failure(*index, *Request, *node) string { return c.reservation.text() }

func (c unreserved) mend(*explainer, *node) edit {
	return edit{"", func(m *Mend) { m.passed = append(m.passed, c.reservation.holder) }}
}
