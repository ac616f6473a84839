package agent

import (
	"fmt"
	"os"
	"slices"
	"testing"

	agentv1 "github.com/berth/berth/internal/api/berth/agent/v1"
)

func TestUsersShareAnAccountOnlyWhereAnAdminSaidSo(t *testing.T) {
	const id = 2_100_000_007
	own := []string{"svc", "990"}
	root, rootSharing := accounts{root: true}, accounts{root: true, shared: "ci"}
	contained := accounts{root: true, shared: "nobody", only: []string{"*"}}
	plain, plainSharing := accounts{own: own, only: own}, accounts{own: own, shared: "svc"}
	for _, c := range []struct {
		agent accounts
		task  *agentv1.Task
		want  string
	}{
		{root, &agentv1.Task{UnixId: id}, "2100000007"},
		{root, &agentv1.Task{UnixId: id, Admin: true}, "2100000007"},
		{root, &agentv1.Task{UnixId: id, UnixUser: "alice"}, "alice"},
		{root, &agentv1.Task{Admin: true}, "declined"},
		{rootSharing, &agentv1.Task{UnixId: id}, "ci"},
		{rootSharing, &agentv1.Task{UnixId: id, UnixUser: "alice"}, "alice"},
		{contained, &agentv1.Task{UnixId: id}, "declined"},
		{contained, &agentv1.Task{UnixId: id, Admin: true}, "nobody"},
		{contained, &agentv1.Task{UnixId: id, UnixUser: "alice"}, "alice"},
		{plain, &agentv1.Task{UnixId: id}, "declined"},
		{plain, &agentv1.Task{UnixUser: "alice"}, "declined"},
		{plain, &agentv1.Task{UnixUser: "svc"}, ""},
		{plain, &agentv1.Task{UnixUser: "990"}, ""},
		{plain, &agentv1.Task{Admin: true}, ""},
		{plainSharing, &agentv1.Task{}, ""},
		{plainSharing, &agentv1.Task{UnixUser: "alice"}, "running as svc and not as alice, as this node's agent is not root"},
	} {
		user, err := c.agent.choose(c.task)
		got := user.Account + user.Note
		if err != nil {
			got = "declined"
		} else if user.Owner != nil {
			got += fmt.Sprint(user.Owner.ID)
		}
		if got != c.want {
			t.Errorf("%+v ran %v as %q, want %q", c.agent, c.task, got, c.want)
		}
	}
}

func TestAnAgentThatIsNotRootIsOpenToAllOnlyWithRunAs(t *testing.T) {
	byDefault, err := readAccounts("", "")
	if err != nil || os.Geteuid() != 0 && !slices.Contains(byDefault.only, fmt.Sprint(os.Geteuid())) {
		t.Errorf("by default: %+v, %v", byDefault, err)
	}
	if sharing, err := readAccounts(fmt.Sprint(os.Geteuid()), ""); err != nil || sharing.only != nil {
		t.Errorf("with its own account: %+v, %v", sharing, err)
	}
}

func TestOwnerIDsMustBeMapped(t *testing.T) {
	for idMap, want := range map[string]bool{
		"         0          0 4294967295\n":        true,
		"0 1000 1\n1 100000 65536\n":                false,
		"0 0 65536\n2100000000 2100000000 1000\n":   false,
		"0 0 65536\n2000000000 1000000 200000000\n": true,
	} {
		if mapsOwnerIDs(idMap) != want {
			t.Errorf("%q: want %t", idMap, want)
		}
	}
}
