package stored

import (
	"strings"
	"testing"

	storedv1 "github.com/berth/berth/internal/api/berth/stored/v1"
	"github.com/berth/berth/internal/cluster"
)

func TestNodeOfAnOlderServerTakesNoWorkBeforeItsAgentReports(t *testing.T) {
	if old := decodeNode(&storedv1.Node{Id: "n1", AgentId: "a"}); !strings.Contains(old.Fault, "upgrade the agent") {
		t.Errorf("an older server's node has the fault %q", old.Fault)
	}
	for name, m := range map[string]*storedv1.Node{
		"external":      {Id: "n1", External: true},
		"down":          {Id: "n1", AgentId: "a", DownSince: 1},
		"this server's": encodeNode(&cluster.NodeRecord{ID: "n1", AgentID: "a"}),
	} {
		if fault := decodeNode(m).Fault; fault != "" {
			t.Errorf("%s: the fault is %q", name, fault)
		}
	}
}

func TestUnavailableDevicesAreStored(t *testing.T) {
	lost := cluster.UnavailableDevice{Resource: "gpu", Name: "1", Reason: "it is hot"}
	stored := encodeNode(&cluster.NodeRecord{ID: "n1", UnavailableDevices: []cluster.UnavailableDevice{lost}})
	if got := decodeNode(stored).UnavailableDevices; len(got) != 1 || got[0] != lost {
		t.Errorf("got %q", got)
	}
}
