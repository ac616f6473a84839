package workload

import (
	"reflect"
	"testing"
)

// One side learns of its placements at once, and the other never.
func TestBothSidesGetTheSameSteps(t *testing.T) {
	for _, name := range Names {
		w := New(name, Size{Nodes: leastNodes})
		if w.Room == Full {
			continue
		}
		quick, slow := NewStream(w), NewStream(w)
		for range 5 * w.Initial {
			step, err := quick.Next()
			other, otherErr := slow.Next()
			if err != nil || otherErr != nil || !reflect.DeepEqual(step, other) {
				t.Fatalf("%s: one got %+v, %v, and the other %+v, %v", name, step, err, other, otherErr)
			}
			if quick.HasEnded(step.End) || step.End < w.Lasting || step.End >= step.Arrive {
				t.Fatalf("%s: %+v ends a request that may not end", name, step)
			}
			quick.Ended(step.End)
			quick.Placed(step.Arrive, Where{})
		}
	}
}
