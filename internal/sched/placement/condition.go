package placement

import (
	"github.com/berth/berth/affinity"
	"github.com/berth/berth/internal/sched/placement/nodeset"
)

// condition is one hard requirement on a node. Each kind is a type, in a condition_
// file, that says how it filters, how it is worded and how it is mended. Placing,
// waking, reserving, drift and explaining all go through this interface, so none of
// them needs to know of a new kind, and an explanation cannot disagree with a placement.
//
// To add one, write its type, embed [conditionDefaults] for what does not apply,
// append it in [terms.compile], and put the job's fields that it reads into the keys
// in key.go. Then teach package oracle the same rule.
type condition interface {
	traits() traits

	// narrow drops the nodes that fail, and admits says the same of one node. The cost
	// of admits must not grow with the fleet, unless the answer depends on all of it.
	narrow(ix *index, req *Request, set nodeset.Dense)
	admits(ix *index, req *Request, n *node) bool
	// admitsEveryNode is true only if no node fails, and may be false even then. It lets a funnel skip an implicit condition at a glance.
	admitsEveryNode(ix *index) bool
	// keepAttainable drops the nodes that would still fail if running work ended, nodes came
	// back and cordons were lifted. awaited says whether waiting work would bring a label.
	keepAttainable(ix *index, req *Request, set nodeset.Dense, awaited func(affinity.Selector) bool)
	// ceiling is the most of req's own instances that one domain of a scope may have, if there is such a bound.
	ceiling(req *Request) (scope string, most int, ok bool)
	// nodeCeiling, unless it is nil, bounds how many more of req's instances each node could take while nothing ends.
	nodeCeiling(ix *index, req *Request) func(*node) int

	// watches lists what the condition counts. Such an instance may change the answer by coming or going.
	watches(req *Request) []*counter
	// reliesOn lists those of them whose end could count against a job with so many waiting.
	reliesOn(req *Request, waiting int) []*counter
	// repels lists those of them that must be few enough, so that their end could make the condition hold.
	repels(req *Request) []repulsion
	// requires lists the labels that req cannot start without, among those that are absent.
	requires(req *Request, absent func(*counter) bool) []affinity.Selector

	// text states the condition, unless its phrase does; see [conditionText].
	text(req *Request) string
	phrase(req *Request) Phrase
	// blame completes "3 nodes are ...", for the check at a position in a funnel.
	// If it is empty, they are "ruled out by" the text.
	blame(f *funnel, at int) string
	// failure says how n fails.
	failure(ix *index, req *Request, n *node) string

	// mend is the change that lets n pass. Its apply is nil if there is none to offer.
	mend(ex *explainer, n *node) edit
}

// traits are what the rest of the engine must know of a kind of condition.
type traits struct {
	order mendOrder
	// implicit is set if the user never asked for it, so that it is worth a line only if some node fails.
	implicit bool
	// onlyAtStart is set if an instance that runs has not drifted when it stops holding.
	onlyAtStart bool
	// shared is set if it counts instances in the same way for every request of one shape, whatever their labels.
	shared bool
	// mayRelent is set if a node that fails could pass once more instances are placed.
	mayRelent bool
}

// mendOrder ranks mends of equal length by their first condition, highest first. So
// those that leave the job alone come before those that drop its rules.
type mendOrder int

const (
	orderUp mendOrder = iota
	orderUncordoned
	orderSound
	orderTolerated
	orderAccount
	orderAgent
	orderImage
	orderMeetsRule
	orderMissesRule
	orderAtLeast
	orderAtMost
	orderSkew
	orderScope
	orderPort
	orderGuard
	orderRoom
	orderReservation
	orderDomain
)

// conditionDefaults are for a condition that counts no instances, could come to hold
// on any node, has no words but its own, and cannot be mended.
type conditionDefaults struct{}

func (conditionDefaults) keepAttainable(*index, *Request, nodeset.Dense, func(affinity.Selector) bool) {
}
func (conditionDefaults) admitsEveryNode(*index) bool                                { return false }
func (conditionDefaults) ceiling(*Request) (string, int, bool)                       { return "", 0, false }
func (conditionDefaults) nodeCeiling(*index, *Request) func(*node) int               { return nil }
func (conditionDefaults) watches(*Request) []*counter                                { return nil }
func (conditionDefaults) reliesOn(*Request, int) []*counter                          { return nil }
func (conditionDefaults) requires(*Request, func(*counter) bool) []affinity.Selector { return nil }
func (conditionDefaults) repels(*Request) []repulsion                                { return nil }
func (conditionDefaults) phrase(*Request) Phrase                                     { return Phrase{} }
func (conditionDefaults) blame(*funnel, int) string                                  { return "" }
func (conditionDefaults) mend(*explainer, *node) edit                                { return edit{} }

// conditionText states c, in the words that the job was translated from if it was.
func conditionText(c condition, req *Request) string {
	text := c.phrase(req).Text
	if text == "" {
		return c.text(req)
	}
	return text
}

// failureText says how n fails c, likewise.
func failureText(c condition, ix *index, req *Request, n *node) string {
	ix.step(1000)
	text := c.phrase(req).Failure
	if text == "" {
		return c.failure(ix, req, n)
	}
	return text
}

// failureWith is the usual form of a failure: the condition, and what the node has instead.
func failureWith(c condition, req *Request, detail string) string {
	return conditionText(c, req) + ": " + detail
}
