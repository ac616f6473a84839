package placement

import "github.com/berth/berth/internal/sched/placement/nodeset"

// unguarded holds where a mutual rule of running work does not keep the job out.
// Only a funnel has it: placing reads the guards directly, as they come and go.
type unguarded struct {
	conditionDefaults
	guard *guard
	// owners has the first name among the guard's jobs in each domain, and is nil until a failure needs it.
	owners map[*value]string
}

func (c *unguarded) traits() traits { return traits{order: orderGuard, implicit: true} }

func (c *unguarded) narrow(ix *index, _ *Request, set nodeset.Dense) { ix.dropGuarded(set, c.guard) }

func (c *unguarded) admits(ix *index, _ *Request, n *node) bool { return !ix.isGuarded(n, c.guard) }

func (c *unguarded) repels(*Request) []repulsion { return []repulsion{{counter: c.guard.owners}} }

func (c *unguarded) text(*Request) string { return c.guard.text }

func (c *unguarded) failure(ix *index, req *Request, n *node) string {
	scope := ix.columns[c.guard.scope]
	if c.owners == nil {
		c.findOwners(ix, scope)
	}
	domain := n.value(scope)
	return failureWith(c, req, domain.name()+" runs "+c.owners[domain])
}

func (c *unguarded) findOwners(ix *index, scope *column) {
	c.owners = map[*value]string{}
	for owner := range ix.matching(c.guard.owners.match) {
		for _, alloc := range owner.allocations {
			ix.step(60)
			domain := alloc.node.value(scope)
			first := c.owners[domain]
			if first == "" || owner.job.Name < first {
				c.owners[domain] = owner.job.Name
			}
		}
	}
}

func (c *unguarded) mend(ex *explainer, n *node) edit { return ex.endBlockers(c.guard.owners, n) }
