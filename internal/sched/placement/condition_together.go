package placement

import (
	"fmt"

	"github.com/berth/berth/affinity"
	"github.com/berth/berth/internal/sched/placement/nodeset"
)

// inScope holds on the nodes that are in some domain of the scope that a gang must be together in.
type inScope struct{ conditionDefaults }

// gangScope is the column of req's together, or nil if no node has that attribute.
func (ix *index) gangScope(req *Request) *column { return ix.column(scopeKey(req.job.Together)) }

func (inScope) traits() traits { return traits{order: orderScope} }

func (inScope) narrow(ix *index, req *Request, set nodeset.Dense) {
	ix.keepInScope(set, ix.gangScope(req))
}

func (inScope) admits(ix *index, req *Request, n *node) bool {
	return n.value(ix.gangScope(req)) != nil
}

func (c inScope) keepAttainable(ix *index, req *Request, set nodeset.Dense, _ func(affinity.Selector) bool) {
	c.narrow(ix, req, set)
}

func (inScope) text(req *Request) string { return "together " + req.job.Together }

func (c inScope) failure(_ *index, req *Request, _ *node) string {
	return failureWith(c, req, "it has no "+req.job.Together)
}

func (inScope) mend(ex *explainer, _ *node) edit { return dropTogether(ex.Request) }

// inDomain holds in the domain that a gang's first member chose. Only a funnel has it.
type inDomain struct {
	conditionDefaults
	domain *value
}

func (inDomain) traits() traits { return traits{order: orderDomain} }

func (c inDomain) narrow(_ *index, _ *Request, set nodeset.Dense) { c.domain.nodes.Narrow(set) }

func (c inDomain) admits(_ *index, _ *Request, n *node) bool {
	return n.value(c.domain.column) == c.domain
}

func (c inDomain) text(req *Request) string {
	return fmt.Sprintf("together in %s %s", scopeName(req.job.Together), c.domain.text)
}

func (c inDomain) failure(_ *index, req *Request, _ *node) string {
	return failureWith(c, req, "it is elsewhere")
}

func (inDomain) mend(ex *explainer, _ *node) edit { return dropTogether(ex.Request) }

func dropTogether(req *Request) edit {
	return edit{"use gang in place of together " + req.job.Together, func(m *Mend) { m.Job.Together, m.Job.Gang = "", true }}
}
