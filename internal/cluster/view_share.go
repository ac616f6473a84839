package cluster

import (
	"cmp"
	"maps"
	"slices"
)

const (
	mostOwnersShown = 200
	// leastUseCounted is the fraction of all recent use below which an idle owner is left out.
	// Owners are never removed, and those who have left would thin out everyone's due.
	leastUseCounted = 0.01
)

// Share is how a team or an owner stands in the fair share.
type Share struct {
	Name   string
	Weight int
	// Due is the fraction that its weight gives it among all that are counted, and Used its fraction of their recent use.
	Due, Used float64
	Waiting   int
}

// Party is a team, or an owner who is in none and then has no Members.
type Party struct {
	Share
	Members []Share
}

// compareShares is the order of the queue, but for priorities and the lengths of jobs.
func compareShares(a, b Share) int {
	return cmp.Or(cmp.Compare(a.Used/a.Due, b.Used/b.Due), cmp.Compare(a.Name, b.Name))
}

// activeOwners gives, by name, those who wait, hold something or have lately used much. Due is not yet set.
func (l *ledger) activeOwners() (owners []Share) {
	l.meter.Spend(editEffort * len(l.owners))
	l.meter.Checkpoint()
	names := slices.Sorted(maps.Keys(l.owners))
	var all, counted float64
	for _, name := range names {
		use, _ := l.sched.Use(l.owners[name].account)
		all += use
	}
	for _, name := range names {
		o := l.owners[name]
		use, holds := l.sched.Use(o.account)
		if o.waiting > 0 || holds || use > leastUseCounted*all {
			owners = append(owners, Share{Name: name, Weight: max(o.Share, 1), Used: use, Waiting: o.waiting})
			counted += use
		}
	}
	for i := range owners {
		owners[i].Used /= cmp.Or(counted, 1)
	}
	return owners
}

// parties also counts the owners that it leaves out. Their use and their weights still count.
func (l *ledger) parties() (parties []Party, omitted int) {
	owners := l.activeOwners()
	teams := map[string]int{}
	weights := 0
	for _, o := range owners {
		team := l.owners[o.Name].Team
		at, isKnown := teams[team]
		switch {
		case team == "":
			parties = append(parties, Party{Share: o})
			weights += o.Weight
			continue
		case !isKnown:
			at = len(parties)
			teams[team] = at
			parties = append(parties, Party{Share: Share{Name: team, Weight: max(l.teams[team].Share, 1)}})
			weights += parties[at].Weight
		}
		parties[at].Used += o.Used
		parties[at].Waiting += o.Waiting
		parties[at].Members = append(parties[at].Members, o)
	}
	for i := range parties {
		parties[i].divide(weights)
	}
	slices.SortStableFunc(parties, func(a, b Party) int { return compareShares(a.Share, b.Share) })
	return keepOwners(parties, foremost(owners)), max(0, len(owners)-mostOwnersShown)
}

// divide works out the party's due from the sum of all parties' weights, and its members' from that.
func (p *Party) divide(weights int) {
	p.Due = float64(p.Weight) / float64(weights)
	inner := 0
	for _, member := range p.Members {
		inner += member.Weight
	}
	for i := range p.Members {
		p.Members[i].Due = p.Due * float64(p.Members[i].Weight) / float64(inner)
	}
	slices.SortFunc(p.Members, compareShares)
}

// foremost picks the owners to show: those who wait, and then those who have used most.
func foremost(owners []Share) map[string]bool {
	slices.SortStableFunc(owners, func(a, b Share) int {
		return cmp.Or(cmp.Compare(min(b.Waiting, 1), min(a.Waiting, 1)), cmp.Compare(b.Used, a.Used))
	})
	names := map[string]bool{}
	for _, o := range owners[:min(len(owners), mostOwnersShown)] {
		names[o.Name] = true
	}
	return names
}

func keepOwners(parties []Party, names map[string]bool) (kept []Party) {
	for _, p := range parties {
		isKeptAlone := p.Members == nil && names[p.Name]
		p.Members = slices.DeleteFunc(p.Members, func(member Share) bool { return !names[member.Name] })
		if isKeptAlone || len(p.Members) > 0 {
			kept = append(kept, p)
		}
	}
	return kept
}
