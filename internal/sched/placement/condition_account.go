package placement

import (
	"fmt"
	"slices"
	"strings"

	"github.com/berth/berth/affinity"
	"github.com/berth/berth/fleet"
	"github.com/berth/berth/internal/sched/placement/nodeset"
)

// runsForUser holds where the agent runs commands for the job's submitter, who is not an admin.
type runsForUser struct{ conditionDefaults }

func (runsForUser) traits() traits {
	return traits{order: orderAccount, implicit: true, onlyAtStart: true}
}

func (c runsForUser) narrow(ix *index, req *Request, set nodeset.Dense) {
	for i := range ix.exclusive.All() {
		ix.step(20)
		if !c.admits(ix, req, ix.nodes[i]) {
			set.Put(i, false)
		}
	}
}

func (runsForUser) admitsEveryNode(ix *index) bool { return ix.exclusive.Empty() }

func (runsForUser) admits(_ *index, req *Request, n *node) bool {
	return len(n.spec.Accounts) == 0 || fleet.RunsFor(n.spec.Accounts, req.shape.submitter.Account)
}

func (c runsForUser) keepAttainable(ix *index, req *Request, set nodeset.Dense, _ func(affinity.Selector) bool) {
	c.narrow(ix, req, set)
}

func (runsForUser) text(*Request) string { return "runs commands for this user" }

func (runsForUser) blame(*funnel, int) string {
	return "closed to this user's commands (an agent that is not root cannot keep users apart)"
}

func (runsForUser) failure(_ *index, _ *Request, n *node) string {
	accounts := n.spec.Accounts
	if slices.Contains(accounts, fleet.AnyAccount) {
		return "its agent has no Unix ids to give to users, so it runs commands only for admins and for tokens made with --unix-user"
	}
	return fmt.Sprintf("its agent is not root, so it runs commands only for admins and for tokens made with --unix-user %s; "+
		"start it as root, or share its account with --run-as %s", strings.Join(accounts, " or "), accounts[0])
}
