package nodeset_test

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/berth/berth/internal/sched/placement/nodeset"
)

const size = 320

func members(keep func(int) bool) (list []int) {
	for i := range size {
		if keep(i) {
			list = append(list, i)
		}
	}
	return list
}

func TestSetsAgreeWithListsOfBooleans(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for round := range 200 {
		var inA, inB [size]bool
		var sparse nodeset.Sparse
		a, b := make(nodeset.Dense, size/64), make(nodeset.Dense, size/64)
		for range round * 2 {
			i, k, member := random.IntN(size), random.IntN(size), random.IntN(3) > 0
			inA[i], inB[k] = member, member
			a.Put(i, member)
			b.Put(k, member)
			sparse.Put(k, member)
		}
		both, either := members(func(i int) bool { return inA[i] && inB[i] }), members(func(i int) bool { return inA[i] || inB[i] })
		onlyA := members(func(i int) bool { return inA[i] && !inB[i] })
		for name, c := range map[string]struct {
			apply func(nodeset.Dense)
			want  []int
		}{
			"And": {func(d nodeset.Dense) { d.And(b) }, both}, "Narrow": {sparse.Narrow, both},
			"Or": {func(d nodeset.Dense) { d.Or(b) }, either}, "AddTo": {sparse.AddTo, either},
			"AndNot": {func(d nodeset.Dense) { d.AndNot(b) }, onlyA}, "DropFrom": {sparse.DropFrom, onlyA},
		} {
			d := slices.Clone(a)
			if c.apply(d); !slices.Equal(slices.Collect(d.All()), c.want) || d.Count() != len(c.want) || d.Empty() != (c.want == nil) {
				t.Fatalf("round %d: %s gave %v, want %v", round, name, slices.Collect(d.All()), c.want)
			}
		}
		if !slices.Equal(slices.Collect(sparse.Among(a)), both) || a.Meets(b) != (both != nil) || a.Within(b) != (onlyA == nil) || sparse.Count() != b.Count() {
			t.Fatalf("round %d: the sets disagree on what they share", round)
		}
		if want := members(func(i int) bool { return inA[i] && i >= round }); !slices.Equal(slices.Collect(a.From(round)), want) {
			t.Fatalf("round %d: From gave %v, want %v", round, slices.Collect(a.From(round)), want)
		}
	}
}
