package berth

import (
	"testing"

	"github.com/berth/berth/bench/workload"
)

func TestEveryWorkloadPassesTheChecker(t *testing.T) {
	for _, name := range workload.Names {
		w := workload.New(name, workload.Size{Nodes: 500})
		stream := workload.NewStream(w)
		c, err := NewCluster(stream, batch)
		if err != nil {
			t.Fatal(err)
		}
		_, before := stream.Counts()
		for range 100 {
			if err := c.Work(); err != nil {
				t.Fatal(err)
			}
		}
		if err := stream.Drain(w.Check); err != nil {
			t.Error(err)
		}
		steps, after := stream.Counts()
		if after-before < steps/2 {
			t.Errorf("%s: %d placements in %d steps", name, after-before, steps)
		}
	}
}
