package placement

import (
	"cmp"
	"slices"
	"strings"

	"github.com/berth/berth/report"
)

// nodesListed is how many nodes an explanation lists by default.
const nodesListed = 50

// nodeRow is how near one node comes to taking the instance.
type nodeRow struct {
	node     *node
	failures int
	// rank is its affinity rank if it is feasible, and otherwise its shortfall in room.
	rank int
}

// nodeVerdicts lists the feasible nodes by rank, then the others by how nearly they pass.
func (ex *explainer) nodeVerdicts(f *funnel) (list []report.NodeVerdict, omitted int) {
	rows := ex.nodeRows(f)
	var ranks []int
	for _, row := range rows {
		if row.failures == 0 {
			ranks = append(ranks, row.rank)
		}
	}
	ranks = slices.Compact(ranks)
	switch {
	case len(ex.Nodes) > 0:
		asked := slices.Sorted(slices.Values(ex.Nodes))
		rows = slices.DeleteFunc(rows, func(row nodeRow) bool {
			_, isAsked := slices.BinarySearch(asked, row.node.spec.ID)
			return !isAsked
		})
	case !ex.All && len(rows) > nodesListed:
		rows = f.sample(rows)
	}
	list = make([]report.NodeVerdict, len(rows))
	for i, row := range rows {
		list[i] = report.NodeVerdict{Node: row.node.spec.ID, Feasible: row.failures == 0, Failures: []string{}}
		if row.failures == 0 {
			at, _ := slices.BinarySearch(ranks, row.rank)
			list[i].AffinityRank = at + 1
		}
		for _, c := range f.failedBy(row.node) {
			list[i].Failures = append(list[i].Failures, failureText(c, &ex.index, ex.Request, row.node))
		}
	}
	return list, len(ex.byID) - len(list)
}

// nodeRows has every node, the nearest first.
func (ex *explainer) nodeRows(f *funnel) []nodeRow {
	q := ex.Request.shape
	matched := ex.match(q)
	rows := make([]nodeRow, 0, len(ex.byID))
	for i := range ex.all.All() {
		ex.step(60 + 2*len(f.checks) + 2*len(ex.Request.job.Affinities))
		row := nodeRow{node: ex.nodes[i]}
		for k := range f.checks {
			if f.checks[k].failing.Has(i) {
				row.failures++
			}
		}
		if row.failures == 0 {
			row.rank = q.affinityRank(matched.standing(row.node))
		} else {
			row.rank = int(row.node.shortfall(q))
		}
		rows = append(rows, row)
	}
	slices.SortFunc(rows, func(a, b nodeRow) int {
		ex.step(20)
		order := cmp.Or(a.failures-b.failures, a.rank-b.rank)
		if order != 0 {
			return order
		}
		return strings.Compare(a.node.spec.ID, b.node.spec.ID)
	})
	return rows
}

// sample keeps nodesListed of rows, in order. Many nodes that fail alike tell no
// more than a few, so each way of failing gets its turn.
func (f *funnel) sample(rows []nodeRow) []nodeRow {
	var byTurn [nodesListed][]int
	turns := map[string]int{}
	for i, row := range rows {
		way := f.way(row.node)
		turn := turns[way]
		if turn < nodesListed {
			byTurn[turn] = append(byTurn[turn], i)
			turns[way]++
		}
	}
	chosen := slices.Concat(byTurn[:]...)[:nodesListed]
	slices.Sort(chosen)
	kept := make([]nodeRow, len(chosen))
	for k, i := range chosen {
		kept[k] = rows[i]
	}
	return kept
}
