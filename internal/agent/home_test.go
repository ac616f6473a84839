package agent

import (
	"regexp"
	"testing"

	"github.com/berth/berth/internal/input/scalar"
)

func TestAnyHostNameGivesANodeID(t *testing.T) {
	for host, want := range map[string]string{
		"gpu-1.lab": `^gpu-1\.lab$`, "Ann's Mac (2)": "^Ann-s-Mac-2$", "caf\xe9": "^caf$", "(none)": `^node-\w{6}$`, "": `^node-\w{6}$`, "*": `^node-\w{6}$`,
	} {
		if id := nodeIDOf(host); !regexp.MustCompile(want).MatchString(id) {
			t.Errorf("%q gave %q", host, id)
		}
	}
	if one, other := nodeIDOf("(none)"), nodeIDOf("(none)"); one == other {
		t.Errorf("two nameless machines are both %s", one)
	}
}

func TestRefusedNodeIDIsNotKept(t *testing.T) {
	h := &home{dir: t.TempDir(), identity: identity{Node: "(none)"}}
	if err := h.chooseNodeID("", true, 0); err != nil || scalar.CheckName(h.identity.Node) != nil {
		t.Errorf("got %v, %+v", err, h.identity)
	}
}
