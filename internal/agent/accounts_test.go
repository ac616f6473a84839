package agent

import (
	"fmt"
	"os"
	"slices"
	"testing"

	"github.com/berth/berth/internal/agent/driver/supervisor"
	agentv1 "github.com/berth/berth/internal/api/berth/agent/v1"
)

func TestUsersShareAnAccountOnlyWhereAnAdminSaidSo(t *testing.T) {
	const id = 2_100_000_007
	own := []string{"svc", "990"}
	root, rootSharing := accounts{root: true}, accounts{root: true, shared: "ci"}
	contained := accounts{root: true, shared: "nobody", only: []string{"*"}}
	plain, plainSharing := accounts{own: own, only: own}, accounts{own: own, shared: "svc"}
	for _, c := range []struct {
		agent  accounts
		launch *agentv1.Launch
		want   string
	}{
		{root, &agentv1.Launch{UnixId: id}, "2100000007"},
		{root, &agentv1.Launch{UnixId: id, Admin: true}, "2100000007"},
		{root, &agentv1.Launch{UnixId: id, UnixUser: "alice"}, "alice"},
		{root, &agentv1.Launch{Admin: true}, "declined"},
		{rootSharing, &agentv1.Launch{UnixId: id}, "ci"},
		{rootSharing, &agentv1.Launch{UnixId: id, UnixUser: "alice"}, "alice"},
		{contained, &agentv1.Launch{UnixId: id}, "declined"},
		{contained, &agentv1.Launch{UnixId: id, Admin: true}, "nobody"},
		{contained, &agentv1.Launch{UnixId: id, UnixUser: "alice"}, "alice"},
		{plain, &agentv1.Launch{UnixId: id}, "declined"},
		{plain, &agentv1.Launch{UnixUser: "alice"}, "declined"},
		{plain, &agentv1.Launch{UnixUser: "svc"}, ""},
		{plain, &agentv1.Launch{UnixUser: "990"}, ""},
		{plain, &agentv1.Launch{Admin: true}, ""},
		{plainSharing, &agentv1.Launch{}, ""},
		{plainSharing, &agentv1.Launch{UnixUser: "alice"}, "running as svc and not as alice, as this node's agent is not root"},
	} {
		var spec supervisor.Spec
		err := c.agent.choose(c.launch, &spec)
		got := spec.Account + spec.Note
		if err != nil {
			got = "declined"
		} else if spec.Owner != nil {
			got += fmt.Sprint(spec.Owner.ID)
		}
		if got != c.want {
			t.Errorf("%+v ran %v as %q, want %q", c.agent, c.launch, got, c.want)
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
