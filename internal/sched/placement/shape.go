package placement

import (
	"slices"

	"github.com/berth/berth/affinity"
	"github.com/berth/berth/internal/sched/gpupack"
	"github.com/berth/berth/job"
)

// The eight groups of rules. The first six, in this order, can affect a rank.
const (
	groupOn = iota
	groupWith
	groupPreferOn
	groupPreferNotOn
	groupPreferWith
	groupPreferNotWith
	groupNotOn
	groupNotWith
	groups
)

func groupOf(r *affinity.Rule) int {
	onResource, onInstance := groupOn, groupWith
	switch r.Type {
	case affinity.RequiredAnti:
		onResource, onInstance = groupNotOn, groupNotWith
	case affinity.Preferred:
		onResource, onInstance = groupPreferOn, groupPreferWith
	case affinity.PreferredAnti:
		onResource, onInstance = groupPreferNotOn, groupPreferNotWith
	}
	if r.Kind == affinity.Resource {
		return onResource
	}
	return onInstance
}

func isAnti(group int) bool {
	return group == groupNotOn || group == groupNotWith || group == groupPreferNotOn || group == groupPreferNotWith
}

// shape is a job compiled for placing. Its halves are shared apart, as a cluster has
// few sizes and few sets of rules, but may have most of their combinations.
type shape struct {
	*sizing
	*terms
}

// sizing is how much a job takes of a node, and how it picks among those with room.
type sizing struct {
	sizingKey string
	need      size
	extras    []amount
	strategy  job.Strategy
	// byDefault is set if the job names no strategy.
	byDefault bool
	lasting   bool
	avoids    []Spot
	packing   *gpupack.Need // nil until the thrifty strategy needs it
}

// terms are a job's conditions and preferences, which shapes of any size share.
type terms struct {
	termsKey  string
	submitter Submitter

	// static conditions depend on the nodes alone, and filter caches their result.
	static, dynamic []condition
	filter          ref[cachedSet]

	groups                              [groups][]*rule
	requiredPriority, preferredPriority bool
	// hardened is set if preferredAntiOtherLabels has made conditions of some preferences.
	hardened bool
	// ranked is set if anything but the strategy orders the feasible nodes.
	ranked bool

	counters  []*counter // of each limit, then each spread, then each pack
	spreads   int        // where the spreads start in counters
	packs     int        // and the packs
	countsOwn bool
	guards    []guard
}

func (q shape) extra(name string) amount {
	for _, a := range q.extras {
		if a.name == name {
			return a
		}
	}
	return amount{name: name}
}

// only is the shape of a request for one of q's resources alone.
func (q shape) only(resource string) shape {
	switch resource {
	case "cpu":
		return shape{sizing: &sizing{need: size{cpu: q.need.cpu}}}
	case "memory":
		return shape{sizing: &sizing{need: size{memory: q.need.memory}}}
	}
	return shape{sizing: &sizing{extras: []amount{q.extra(resource)}, avoids: q.avoids}}
}

// amounts lists all that q asks for.
func (q shape) amounts() []amount {
	list := append([]amount{{"cpu", q.need.cpu}, {"memory", q.need.memory}}, q.extras...)
	return slices.DeleteFunc(list, func(a amount) bool { return a.units == 0 })
}

func (q shape) amount(name string) amount {
	switch name {
	case "cpu":
		return amount{name, q.need.cpu}
	case "memory":
		return amount{name, q.need.memory}
	}
	return q.extra(name)
}
