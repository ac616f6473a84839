package cluster

import (
	"maps"
	"slices"
	"time"

	"github.com/berth/berth/internal/sched"
)

// team is a group of owners who share one place in the fair share's order.
type team struct {
	TeamRecord
	queue sched.Team[*instance]
}

// teamNamed makes the team if need be. One that was never edited has no stored record.
func (l *ledger) teamNamed(name string) *team {
	t := l.teams[name]
	if t == nil {
		t = &team{TeamRecord: TeamRecord{Name: name}, queue: sched.Team[*instance]{Name: name}}
		l.teams[name] = t
	}
	return t
}

func (t *team) set(record TeamRecord) {
	t.TeamRecord = record
	t.queue.SetShare(record.Share)
}

// editTeam changes a team's record.
func (l *ledger) editTeam(t *team, change func()) {
	if l.journal.Recording() {
		before := t.TeamRecord
		l.journal.OnUndo(func() { t.set(before) })
	}
	change()
	t.set(t.TeamRecord)
	if !slices.Contains(l.changed.teams, &t.TeamRecord) {
		l.changed.teams = append(l.changed.teams, &t.TeamRecord)
	}
}

// NoCap is the amount of a resource in [OwnerCaps] that lifts the cap that a token has on it.
const NoCap = -1

// OwnerCaps are the caps that an admin has set for an owner. Each takes the place of
// the same cap in all of the owner's tokens, and the tokens' other caps still hold.
// Its map and pointers are replaced and never changed.
type OwnerCaps struct {
	Resources   map[string]int64
	MaxPriority *int
	// NoMaxPriority lifts the tokens' MaxPriority, as a TimeLimit of 0 lifts theirs.
	NoMaxPriority bool
	TimeLimit     *time.Duration
}

// Over gives the caps that hold for a user's token of this owner.
func (own *OwnerCaps) Over(token Caps) Caps {
	token.Resources = own.resourcesOver(token.Resources)
	if own.MaxPriority != nil || own.NoMaxPriority {
		token.MaxPriority = own.MaxPriority
	}
	if own.TimeLimit != nil {
		token.TimeLimit = *own.TimeLimit
	}
	return token
}

func (own *OwnerCaps) resourcesOver(token map[string]int64) map[string]int64 {
	if len(own.Resources) == 0 {
		return token
	}
	caps := maps.Clone(own.Resources)
	for name, most := range token {
		if _, ok := caps[name]; !ok {
			caps[name] = most
		}
	}
	maps.DeleteFunc(caps, func(_ string, most int64) bool { return most == NoCap })
	if len(caps) == 0 {
		return nil
	}
	return caps
}

// capsOf gives the caps that bind a caller now. by.Caps has only those of their token.
func (l *ledger) capsOf(by *Caller) *Caps {
	o := l.owners[by.Name]
	if o == nil || by.Admin || o.Caps.IsZero() {
		return &by.Caps
	}
	return new(o.Caps.Over(by.Caps))
}

// IsZero reports whether the tokens' caps all hold as they are.
func (own *OwnerCaps) IsZero() bool {
	return len(own.Resources) == 0 && own.MaxPriority == nil && !own.NoMaxPriority && own.TimeLimit == nil
}

// caps gives the resource caps that bind a version now, or nil. Nobody may alter them.
func (v *version) caps() map[string]int64 {
	if v.admin {
		return nil
	}
	return v.job.owner.Caps.resourcesOver(v.tokenCaps)
}
