package cluster

import (
	"math/rand/v2"
	"strconv"
	"testing"
)

func TestNameTableAgreesWithAMap(t *testing.T) {
	dice := rand.New(rand.NewPCG(1, 2))
	for _, names := range []int{1, 3, 7, 60, 1000} {
		var table nameTable
		model := map[string]*jobState{}
		for range 2000 {
			name := strconv.Itoa(dice.IntN(names))
			j := &jobState{JobRecord: JobRecord{Name: name}}
			switch known := model[name]; {
			case dice.IntN(5) == 0:
				table.remove(j) // a namesake
			case known != nil && dice.IntN(3) > 0:
				table.remove(known)
				delete(model, name)
			default:
				table.put(j)
				model[name] = j
			}
			if table.count != len(model) {
				t.Fatalf("it counts %d, and has %d", table.count, len(model))
			}
			for i := range names {
				if name := strconv.Itoa(i); table.get(name) != model[name] {
					t.Fatalf("among %d names, it has the wrong job for %s", names, name)
				}
			}
		}
	}
}
