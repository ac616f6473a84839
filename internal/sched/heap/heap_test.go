package heap_test

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/berth/berth/internal/sched/heap"
)

type item struct {
	key   int
	place int32
}

var byKey = &heap.Order[*item]{
	Less:  func(a, b *item) bool { return a.key < b.key },
	Place: func(i *item) *int32 { return &i.place },
}

// Rounds with little disorder stay sorted for long, and then stop being so.
func TestHeapAgreesWithASortedList(t *testing.T) {
	dice := rand.New(rand.NewPCG(1, 2))
	for round := range 300 {
		h := heap.New(byKey, nil)
		var model []*item
		for step := range 300 {
			key, at := step, 0
			if dice.IntN(300) < round%30 {
				key, at = dice.IntN(300), dice.IntN(len(model)+1)
			}
			switch roll := dice.IntN(100); {
			case roll == 0:
				h.Clear()
				model = nil
			case roll < 55 || at == len(model):
				model = append(model, &item{key: key})
				h.Add(model[len(model)-1])
			case roll < 65 && key != step:
				model[at].key = key
				h.Fix(model[at])
			default:
				h.Remove(model[at])
				h.Remove(model[at])
				model = slices.Delete(model, at, at+1)
			}
			slices.SortStableFunc(model, func(a, b *item) int { return a.key - b.key })
			if h.Len() != len(model) || len(model) > 0 && h.First().key != model[0].key {
				t.Fatalf("round %d, step %d: it has %d items, and the first is %v; want %d", round, step, h.Len(), h.First(), len(model))
			}
			if slices.ContainsFunc(model, func(i *item) bool { return !slices.Contains(h.Items(), i) }) {
				t.Fatalf("round %d, step %d: an item is lost", round, step)
			}
		}
	}
}
