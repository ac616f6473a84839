package placement

import (
	"slices"

	"github.com/berth/berth/affinity"
	"github.com/berth/berth/internal/sched/placement/nodeset"
)

// IsPossible is false where an explanation's verdict would be IMPOSSIBLE, and costs far less.
func (e *Engine) IsPossible(q Question) bool {
	defer e.end(e.begin())
	ex := &explainer{e, &q}
	awaited := ex.newCycleSearch().awaited
	if !q.Request.job.IsGang() {
		return !ex.attainable(awaited, 1).Empty()
	}
	return e.mostMembers(q.Request, ex.attainable(awaited, len(e.nodes))) >= int64(q.Count)
}

// attainable lends up to most of the nodes that could take the instance if running work ended,
// nodes came back or cordons were lifted. awaited says whether waiting work would bring a label.
func (ex *explainer) attainable(awaited func(affinity.Selector) bool, most int) nodeset.Dense {
	shape := ex.Request.shape
	allowed, found := ex.borrow(ex.all), ex.borrow(nil)
	for _, c := range slices.Concat(shape.static, shape.dynamic) {
		c.keepAttainable(&ex.index, ex.Request, allowed, awaited)
	}
	for i := range allowed.All() {
		ex.step(30)
		if ex.nodes[i].uncordoned().copies(shape) == 0 {
			continue
		}
		found.Put(i, true)
		most--
		if most == 0 {
			break
		}
	}
	return found
}
