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

// merit is the affinity rank, and then the count in each spread.
func (w *World) merit(j *job.Job, n *fleet.Node) []int {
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
			share.Add(share, big.NewRat(w.Free(n, resource)-j.Request().Get(resource), capacity))
		}
	}
	return share
}

func (w *World) freeGPU(n *fleet.Node) (free int64) {
	for _, device := range OpenDevices(n, "gpu") {
		free += max(0, 1000-w.Load(n, "gpu", device))
	}
	return free
}

// Feasible lists the nodes that could take an instance of j.
func (w *World) Feasible(j *job.Job, ahead bool) (ids []string) {
	for i := range w.Nodes {
		if w.Broken(j, &w.Nodes[i], ahead) == "" {
			ids = append(ids, w.Nodes[i].ID)
		}
	}
	return ids
}

// lowest keeps those of ids that have the lowest score.
func lowest[T any](w *World, ids []string, score func(*fleet.Node) T, compare func(a, b T) int) (kept []string) {
	var least T
	for _, id := range ids {
		own := score(w.Node(id))
		if kept == nil || compare(own, least) < 0 {
			kept, least = nil, own
		}
		if compare(own, least) == 0 {
			kept = append(kept, id)
		}
	}
	return kept
}

// Finalists are those of some feasible nodes that everything before the strategy leaves equal.
func (w *World) Finalists(j *job.Job, ids []string) []string {
	ids = lowest(w, ids, func(n *fleet.Node) []int { return w.merit(j, n) }, slices.Compare)
	for _, scope := range j.Pack {
		ids = w.packed(j, ids, scope)
	}
	unsuited := func(n *fleet.Node) int {
		_, crowded := w.share(j, n)
		if j.Strategy == "" && (crowded || j.Resources.GPU == 0 && n.Resources.GPU > 0) {
			return 1
		}
		return 0
	}
	return lowest(w, ids, unsuited, cmp.Compare)
}

// packed keeps the domains with the most of j, or if it is in none of them, with the most room for the rest of it.
func (w *World) packed(j *job.Job, ids []string, scope string) []string {
	wanted := j.Count
	for _, in := range w.Running {
		_, inside := domain(w.Node(in.Node), scope)
		if inside && !in.Lost && in.Job.Name == j.Name {
			wanted--
		}
	}
	if wanted < 1 {
		wanted = math.MaxInt
	}
	room := map[string]int{}
	for _, id := range ids {
		name, inside := domain(w.Node(id), scope)
		if inside {
			room[name] += w.copies(j, w.Node(id))
		}
	}
	score := func(n *fleet.Node) []int {
		name, _ := domain(n, scope)
		count, inside := w.count(n, scope, matchOrOwn(nil, j))
		switch {
		case !inside:
			return []int{1}
		case count > 0:
			return []int{-count}
		}
		return []int{0, -min(room[name], wanted)}
	}
	return lowest(w, ids, score, slices.Compare)
}

// Best is the one of some feasible nodes that j goes to. The strategy must be spread or pack.
func (w *World) Best(j *job.Job, ids []string) string {
	ids = w.Finalists(j, ids)
	best := w.Node(w.byStrategy(j, ids))
	holders := slices.DeleteFunc(slices.Clone(ids), func(id string) bool {
		n := w.Node(id)
		return j.Image == nil || !slices.Contains(n.Images, j.Image.Digest) || (n.Resources.GPU > 0) != (best.Resources.GPU > 0)
	})
	if len(holders) > 0 && w.areEqual(best, w.Node(w.byStrategy(j, holders))) {
		return w.byStrategy(j, holders)
	}
	return best.ID
}

// areEqual reports whether two nodes are of one size, but for a sixteenth of the memory, and as loaded.
func (w *World) areEqual(a, b *fleet.Node) bool {
	less, more := min(a.Resources.Memory, b.Resources.Memory), max(a.Resources.Memory, b.Resources.Memory)
	taken := func(n *fleet.Node) [2]int64 {
		return [2]int64{n.Resources.CPU - w.Free(n, "cpu"), n.Resources.Memory - w.Free(n, "memory")}
	}
	isOneSize := a.Resources.CPU == b.Resources.CPU && a.Resources.GPU == b.Resources.GPU && more-less <= more/16
	return isOneSize && taken(a) == taken(b) && w.freeGPU(a) == w.freeGPU(b)
}

func (w *World) byStrategy(j *job.Job, ids []string) string {
	order := func(a, b *big.Rat) int { return b.Cmp(a) }
	if j.Strategy == job.StrategyPack {
		ids, order = lowest(w, ids, w.freeGPU, cmp.Compare), (*big.Rat).Cmp
	}
	return slices.Min(lowest(w, ids, func(n *fleet.Node) *big.Rat { return w.freeShare(j, n) }, order))
}

// Place says where j's next instance goes, or all count of them if it is a
// gang; nil if nowhere. It does not change w.
func (w *World) Place(j *job.Job, count int, ahead bool) []Instance {
	if !j.IsGang() {
		count = 1
	}
	for untried := w.Feasible(j, ahead); len(untried) > 0; {
		home, _ := domain(w.Node(w.Best(j, untried)), j.Together)
		isHome := func(id string) bool {
			there, _ := domain(w.Node(id), j.Together)
			return j.Together == "" || there == home
		}
		trial := w.Clone()
		for range count {
			ids := slices.DeleteFunc(trial.Feasible(j, ahead), func(id string) bool { return !isHome(id) })
			if len(ids) == 0 {
				break
			}
			trial.Running = append(trial.Running, trial.InstanceOn(j, w.Node(trial.Best(j, ids))))
		}
		placed := trial.Running[len(w.Running):]
		if len(placed) == count {
			return placed
		}
		untried = slices.DeleteFunc(untried, isHome)
	}
	return nil
}
