package cluster

import (
	"math/rand/v2"
	"slices"
	"testing"
)

func TestIDListFindsThePlaceOfEveryID(t *testing.T) {
	dice := rand.New(rand.NewPCG(1, 2))
	for round := range 200 {
		var list idList[uint64]
		var ids []uint64
		for id := uint64(1); id <= 40; id++ {
			if dice.IntN(20) >= round%21 {
				list.add(id, &id)
				ids = append(ids, id)
			}
		}
		for id := range uint64(45) {
			at, found := list.search(id)
			if want, isThere := slices.BinarySearch(ids, id); at != want || found != isThere {
				t.Fatalf("among %v, it puts %d at %d (found: %t)", ids, id, at, found)
			}
		}
	}
}
