package placement

import (
	"fmt"
	"slices"
	"strings"

	"github.com/berth/berth/fleet"
	"github.com/berth/berth/internal/sched/placement/nodeset"
)

// Submitter is what placement must know of the person behind a job: some agents
// cannot keep users apart, and so run commands only for some of them. The zero
// value is an admin, for whom every agent does.
type Submitter struct {
	// User is set for anyone who is not an admin.
	User bool
	// Account is the Unix account that a user's token is bound to, if any.
	Account string
}

func (s Submitter) appendKey(key []byte) []byte {
	if !s.User {
		return key
	}
	return appendText(append(key, 'u'), s.Account)
}

// dropUntrusting drops the nodes whose agents run no commands for s.
func (e *Engine) dropUntrusting(set nodeset.Dense, s Submitter) {
	for i := range e.exclusive.All() {
		e.step(20)
		if !fleet.RunsFor(e.nodes[i].spec.Accounts, s.Account) {
			set.Put(i, false)
		}
	}
}

// accountFailure says why n runs no commands for a user, and what would change that.
func accountFailure(n *node) string {
	accounts := n.spec.Accounts
	if slices.Contains(accounts, fleet.AnyAccount) {
		return "its agent has no Unix ids to give to users, so it runs commands only for admins and for tokens made with --unix-user"
	}
	return fmt.Sprintf("its agent is not root, so it runs commands only for admins and for tokens made with --unix-user %s; "+
		"start it as root, or share its account with --run-as %s", strings.Join(accounts, " or "), accounts[0])
}
