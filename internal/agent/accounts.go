package agent

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/berth/berth/fleet"
	"github.com/berth/berth/internal/agent/driver"
	"github.com/berth/berth/internal/agent/driver/supervisor"
	agentv1 "github.com/berth/berth/internal/api/berth/agent/v1"
	"github.com/berth/berth/internal/input/scalar"
)

// DefaultHomes is where a root agent keeps owners' homes. It is not in the data
// directory, which jobs must not be able to enter.
const DefaultHomes = "/var/lib/berth-homes"

// accounts decides whose commands the agent runs, and as whom. Two users' jobs
// share an account only where an admin has said so, with --run-as or --unix-user.
type accounts struct {
	root bool
	// own is the agent's account, by name and by number.
	own []string
	// shared is the account of a root agent's jobs that are bound to none. Without it, each owner has an id.
	shared string
	homes  string
	// only is [fleet.Node.Accounts].
	only []string
}

func readAccounts(runAs, homes string) (a accounts, err error) {
	if _, err := supervisor.AccountNames(runAs); err != nil {
		return a, fmt.Errorf("--run-as: %w", err)
	}
	if a.homes, err = filepath.Abs(cmp.Or(homes, DefaultHomes)); err != nil {
		return a, fmt.Errorf("--homes: %w", err)
	}
	a.root = os.Geteuid() == 0
	a.own, _ = supervisor.AccountNames("") // the agent's own is always there
	switch {
	case runAs != "":
		a.shared = runAs
	case !a.root:
		a.only = a.own
	case !hasOwnerIDs():
		a.shared, a.only = "nobody", []string{fleet.AnyAccount}
	}
	return a, nil
}

// hasOwnerIDs is false in a user namespace, such as a rootless container's, that does not map them.
func hasOwnerIDs() bool {
	for _, path := range []string{"/proc/self/uid_map", "/proc/self/gid_map"} {
		if text, err := os.ReadFile(path); err == nil && !mapsOwnerIDs(string(text)) {
			return false
		}
	}
	return true
}

func mapsOwnerIDs(idMap string) bool {
	for line := range strings.Lines(idMap) {
		var inside, outside, count int64
		if _, err := fmt.Sscan(line, &inside, &outside, &count); err == nil && inside <= trialID && inside+count >= scalar.FirstOwnerID+scalar.OwnerIDs {
			return true
		}
	}
	return false
}

func isRoot(account string) bool {
	uid, _, err := supervisor.Spec{Account: account}.ContainerIDs()
	return err == nil && uid == 0
}

// choose says whom a task runs as. The server sends only work that the node's
// report allows, but it may have gone by the report of an earlier start.
func (a accounts) choose(task *agentv1.Task) (driver.User, error) {
	bound := task.GetUnixUser()
	account := cmp.Or(bound, a.shared)
	if a.root && task.GetJob().GetImage() != "" && isRoot(account) {
		account = "" // an image never runs as root, so it gets its owner's own id
	}
	switch {
	case !task.GetAdmin() && !fleet.RunsFor(a.only, bound):
		return driver.User{}, errors.New("its agent cannot keep this user's work apart from others'")
	case !a.root && bound != "" && !slices.Contains(a.own, bound):
		return driver.User{Note: fmt.Sprintf("running as %s and not as %s, as this node's agent is not root", a.own[0], bound)}, nil
	case !a.root:
		return driver.User{}, nil
	case account != "":
		return driver.User{Account: account}, nil
	case task.GetUnixId() < trialID: // a low id could be root's, or a real account's
		return driver.User{}, fmt.Errorf("the server gave its owner the Unix id %d, which is not one of Berth's", task.GetUnixId())
	default:
		return driver.User{Owner: &supervisor.Owner{Name: task.GetClaim().GetOwner(), ID: task.GetUnixId(), Homes: a.homes}}, nil
	}
}
