package nodeset_test

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/berth/berth/internal/sched/placement/nodeset"
)

// size is two blocks of words, and part of a third.
const size = 19 * 64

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
		from, to := slices.Clone(a), make(nodeset.Dense, len(a))
		sparse.Move(from, to)
		if !slices.Equal(slices.Collect(from.All()), onlyA) || !slices.Equal(members(to.Has), members(sparse.Has)) || !slices.Equal(to, b) {
			t.Fatalf("round %d: Move left %v, and gave %v", round, members(from.Has), members(to.Has))
		}
		if want := members(func(i int) bool { return inA[i] && i >= round }); !slices.Equal(slices.Collect(a.From(round)), want) {
			t.Fatalf("round %d: From gave %v, want %v", round, slices.Collect(a.From(round)), want)
		}
	}
}

func TestOneNodeAnywhereIsSeen(t *testing.T) {
	for i := range size {
		none, one := make(nodeset.Dense, size/64), make(nodeset.Dense, size/64)
		one.Put(i, true)
		if one.Empty() || one.Within(none) || !one.Within(one) || !none.Within(one) || !none.Empty() {
			t.Fatalf("the set of node %d is taken for another", i)
		}
	}
}
