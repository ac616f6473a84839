package placement

import (
	"cmp"
	"maps"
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
	rows, ranks := ex.nodeRows(f)
	switch {
	case len(ex.Nodes) > 0:
		asked := slices.Sorted(slices.Values(ex.Nodes))
		rows = slices.DeleteFunc(rows, func(row nodeRow) bool {
			_, isAsked := slices.BinarySearch(asked, row.node.spec.ID)
			return !isAsked
		})
	case !ex.All && len(rows) > nodesListed:
		rows = ex.sample(f, rows)
	}
	slices.SortFunc(rows, ex.compareRows)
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

// nodeRows has every node, and in order the ranks that the feasible ones have.
func (ex *explainer) nodeRows(f *funnel) (rows []nodeRow, ranks []int) {
	q := ex.Request.shape
	matched := ex.match(q)
	isRank := map[int]bool{}
	rows = make([]nodeRow, 0, len(ex.byID))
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
			isRank[row.rank] = true
		} else {
			row.rank = int(row.node.shortfall(q))
		}
		rows = append(rows, row)
	}
	return rows, slices.Sorted(maps.Keys(isRank))
}

// compareRows puts the nearer first.
func (ex *explainer) compareRows(a, b nodeRow) int {
	ex.step(20)
	order := cmp.Or(a.failures-b.failures, a.rank-b.rank)
	if order != 0 {
		return order
	}
	return strings.Compare(a.node.spec.ID, b.node.spec.ID)
}

// sample keeps nodesListed of rows. Many nodes that fail alike tell no more than
// a few, so each way of failing gets its turn, and gives its nearest node.
func (ex *explainer) sample(f *funnel, rows []nodeRow) []nodeRow {
	// No way can give more than nodesListed, so the rest of the fleet need not be sorted.
	var nearestByWay [][]nodeRow
	for _, row := range rows {
		way := f.way(row.node)
		for way >= len(nearestByWay) {
			nearestByWay = append(nearestByWay, nil)
		}
		nearest := nearestByWay[way]
		if len(nearest) == nodesListed {
			if ex.compareRows(row, nearest[nodesListed-1]) > 0 {
				continue
			}
			nearest = nearest[:nodesListed-1]
		}
		at, _ := slices.BinarySearchFunc(nearest, row, ex.compareRows)
		nearestByWay[way] = slices.Insert(nearest, at, row)
	}
	var kept []nodeRow
	for turn := 0; len(kept) < nodesListed; turn++ {
		var given []nodeRow
		for _, nearest := range nearestByWay {
			if turn < len(nearest) {
				given = append(given, nearest[turn])
			}
		}
		slices.SortFunc(given, ex.compareRows)
		kept = append(kept, given...)
	}
	return kept[:nodesListed]
}
