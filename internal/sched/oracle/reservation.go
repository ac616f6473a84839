package oracle

import (
	"slices"

	"github.com/berth/berth/affinity"
	"github.com/berth/berth/fleet"
	"github.com/berth/berth/job"
)

// Reservation is room that is kept for a job, once on each entry of Nodes.
type Reservation struct {
	Job   *job.Job
	Nodes []string
}

// Reserved says whose instances, and how many, a node keeps room for.
func (w *World) Reserved(node string) (holder *job.Job, count int) {
	for _, r := range w.Reservations {
		for _, id := range r.Nodes {
			if id == node {
				holder, count = r.Job, count+1
			}
		}
	}
	return holder, count
}

// unwanted is instances that a job cannot have in its domain of a scope.
type unwanted struct {
	match affinity.Selector
	scope string
}

// isKeptOut reports whether j on n would be a neighbour that a reserved node cannot have, or would not have the holder as one.
func (w *World) isKeptOut(j *job.Job, n *fleet.Node) bool {
	for _, r := range w.Reservations {
		isNear := func(scope string) bool {
			here, ok := domain(n, scope)
			return ok && slices.ContainsFunc(r.Nodes, func(id string) bool {
				there, has := domain(w.Node(id), scope)
				return has && here == there
			})
		}
		if sharePort(j, r.Job) && isNear("node") {
			return true
		}
		for _, u := range unwantedBy(r.Job) {
			if poolMatches(labels(j), u.match) && isNear(u.scope) {
				return true
			}
		}
		for _, u := range guardsOf(j) {
			if poolMatches(labels(r.Job), u.match) && isNear(u.scope) {
				return true
			}
		}
	}
	return false
}

func guardsOf(j *job.Job) (list []unwanted) {
	for _, r := range j.Affinities {
		if r.Mutual {
			list = append(list, unwanted{r.Selector, r.Scope})
		}
	}
	for _, l := range j.Limits {
		if l.Mutual && len(l.Match) > 0 {
			list = append(list, unwanted{l.Match, l.Per})
		}
	}
	return list
}

// unwantedBy lists what a limit counts, the first label that each rule against neighbours
// needs, and what the first rule in favour of some needs to be absent.
func unwantedBy(j *job.Job) (list []unwanted) {
	for _, l := range j.Limits {
		if l.Max != nil {
			list = append(list, unwanted{matchOrOwn(l.Match, j), l.Per})
		}
	}
	seen := map[affinity.Type]bool{}
	for _, r := range j.Affinities {
		isHard := r.Type == affinity.Required || r.Type == affinity.RequiredAnti || j.PreferredAntiOtherLabels
		if r.Kind != affinity.Instance || !isHard || seen[r.Type] && !isAnti(r.Type) {
			continue
		}
		seen[r.Type] = true
		var present, absent []unwanted
		for _, o := range r.Selector {
			anyValue := unwanted{affinity.Selector{{Op: affinity.Exists, Key: o.Key}}, r.Scope}
			listed := unwanted{affinity.Selector{{Op: affinity.In, Key: o.Key, Values: o.Values}}, r.Scope}
			switch o.Op {
			case affinity.Exists:
				present = append(present, anyValue)
			case affinity.In:
				present = append(present, listed)
			case affinity.NotIn:
				present, absent = append(present, anyValue), append(absent, listed)
			case affinity.NotExists:
				absent = append(absent, anyValue)
			default:
				absent = append(absent, listed)
			}
		}
		if isAnti(r.Type) {
			absent = present[:min(len(present), 1)]
		}
		list = append(list, absent...)
	}
	return list
}
