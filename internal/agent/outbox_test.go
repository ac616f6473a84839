package agent

import (
	"slices"
	"testing"

	agentv1 "github.com/berth/berth/internal/api/berth/agent/v1"
)

func TestAStartWaitsForAnEndButNotForEver(t *testing.T) {
	start := []*agentv1.Fact{{Instance: "1", State: agentv1.State_RUNNING}}
	end := []*agentv1.Fact{{Instance: "1", State: agentv1.State_SUCCEEDED}}
	var o outbox
	if sent := o.add(start); sent != nil {
		t.Errorf("a start alone was sent at once: %v", sent)
	}
	if sent := o.add(end); !slices.Equal(sent, slices.Concat(start, end)) {
		t.Errorf("with the end went %v", sent)
	}
	if sent := o.add(nil); sent != nil || o.due != nil {
		t.Errorf("an empty outbox sent %v, or is due", sent)
	}

	o.add(start)
	due := o.due
	if o.add(start); o.due != due {
		t.Error("a second start put the first off")
	}
	<-due
	if sent := o.take(); len(sent) != 2 {
		t.Errorf("when due, it sent %v", sent)
	}
}
