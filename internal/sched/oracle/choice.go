package oracle

import (
	"cmp"
	"math"
	"math/big"
	"slices"

	"github.com/berth/berth/affinity"
	"github.com/berth/berth/fleet"
	"github.com/berth/berth/job"
)

// AffinityRank orders feasible nodes by affinity alone: lower is better.
func (w *World) AffinityRank(j *job.Job, n *fleet.Node) []int {
	var rank []int
	missed, positions := 0, 0
	for _, kind := range []affinity.Kind{affinity.Resource, affinity.Instance} {
		_, first, _ := w.group(j, n, kind, affinity.Required)
		if j.RequiredPriority {
			rank = append(rank, first)
		}
		size, first, satisfied := w.group(j, n, kind, affinity.Preferred)
		if !satisfied {
			missed++
		} else if size > 0 {
			positions += first
		}
		size, first, satisfied = w.group(j, n, kind, affinity.PreferredAnti)
		if !satisfied {
			missed++
			positions += size - first - 1
		}
	}
	if j.PreferredPriority != nil && !*j.PreferredPriority {
		positions = 0
	}
	return append(rank, missed, positions)
}

// Merit is the affinity rank, and then the count in each spread.
func (w *World) Merit(j *job.Job, n *fleet.Node) []int {
	merit := w.AffinityRank(j, n)
	for _, s := range j.Spread {
		count, ok := w.count(n, s.Over, matchOrOwn(s.Match, j))
		if !ok {
			count = math.MaxInt
		}
		merit = append(merit, count)
	}
	return merit
}

func (w *World) freeShare(j *job.Job, n *fleet.Node) *big.Rat {
	share := new(big.Rat)
	for _, resource := range []string{"cpu", "memory"} {
		capacity := n.Resources.Get(resource)
		if capacity > 0 {
			share.Add(share, big.NewRat(w.free(n, resource)-j.Request().Get(resource), capacity))
		}
	}
	return share
}

// Feasible lists the nodes that could take an instance of j, best first. The
// strategy must be spread or pack.
func (w *World) Feasible(j *job.Job, ahead bool) (ids []string) {
	merit, share := map[string][]int{}, map[string]*big.Rat{}
	for i := range w.Nodes {
		n := &w.Nodes[i]
		if w.Broken(j, n, ahead) == "" {
			ids, merit[n.ID], share[n.ID] = append(ids, n.ID), w.Merit(j, n), w.freeShare(j, n)
		}
	}
	slices.SortFunc(ids, func(a, b string) int {
		fuller := share[a].Cmp(share[b])
		if j.Strategy != job.StrategyPack {
			fuller = -fuller
		}
		return cmp.Or(slices.Compare(merit[a], merit[b]), fuller, cmp.Compare(a, b))
	})
	return ids
}

// Place says where j's next instance goes, or all count of them if it is a
// gang; nil if nowhere. It does not change w.
func (w *World) Place(j *job.Job, count int, ahead bool) []Instance {
	if !j.IsGang() {
		count = 1
	}
	for _, first := range w.Feasible(j, ahead) {
		home, _ := domain(w.Node(first), j.Together)
		trial := w.Clone()
		for range count {
			ids := slices.DeleteFunc(trial.Feasible(j, ahead), func(id string) bool {
				there, _ := domain(w.Node(id), j.Together)
				return j.Together != "" && there != home
			})
			if len(ids) == 0 {
				break
			}
			trial.Running = append(trial.Running, Instance{Job: j, Node: ids[0], Devices: trial.PickDevices(j, w.Node(ids[0]))})
		}
		placed := trial.Running[len(w.Running):]
		if len(placed) == count {
			return placed
		}
		if j.Together == "" {
			break
		}
	}
	return nil
}
