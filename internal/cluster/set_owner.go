package cluster

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/berth/berth/internal/input/refusal"
	"github.com/berth/berth/internal/input/scalar"
	"github.com/berth/berth/job"
	"github.com/berth/berth/report"
)

const maxShare = 1_000_000

// OwnerChange is an admin's change to an owner. What it leaves out stays as it is.
type OwnerChange struct {
	Name string
	// Clear names the settings to forget before the others are applied.
	Clear []string
	Team  string
	Share *int
	Caps  OwnerCaps
}

func checkShare(share int) error {
	if share < 1 || share > maxShare {
		return refusal.New(refusal.Invalid, "share: %d is out of range; give a whole number from 1 to %d", share, maxShare)
	}
	return nil
}

func checkTeam(name string) error {
	if err := scalar.CheckName(name); err != nil {
		return refusal.New(refusal.Invalid, "team: %w", err)
	}
	return nil
}

func (change *OwnerChange) check() error {
	caps := &change.Caps
	switch {
	case caps.MaxPriority != nil && caps.NoMaxPriority:
		return refusal.New(refusal.Invalid, "caps: the cap on priority is both set and lifted; keep one")
	case caps.TimeLimit != nil && *caps.TimeLimit < 0:
		return refusal.New(refusal.Invalid, "caps: the time limit %s is negative; give a time such as 24h", *caps.TimeLimit)
	}
	if change.Share != nil {
		if err := checkShare(*change.Share); err != nil {
			return err
		}
	}
	if change.Team != "" {
		return checkTeam(change.Team)
	}
	return nil
}

// appliedTo gives the record as the change would leave it.
func (change *OwnerChange) appliedTo(r OwnerRecord) (OwnerRecord, error) {
	for _, setting := range change.Clear {
		switch setting {
		case "team":
			r.Team = ""
		case "share":
			r.Share = 0
		case "cap":
			r.Caps.Resources = nil
		case "max-priority":
			r.Caps.MaxPriority, r.Caps.NoMaxPriority = nil, false
		case "time-limit":
			r.Caps.TimeLimit = nil
		default:
			return r, refusal.New(refusal.Invalid, "clear: %.40q is not a setting; use team, share, cap, max-priority or time-limit", setting)
		}
	}
	if change.Team != "" {
		r.Team = change.Team
	}
	if change.Share != nil {
		r.Share = *change.Share
	}
	caps := &change.Caps
	if len(caps.Resources) > 0 {
		resources := map[string]int64{}
		maps.Copy(resources, r.Caps.Resources)
		maps.Copy(resources, caps.Resources)
		r.Caps.Resources = resources
	}
	if caps.MaxPriority != nil || caps.NoMaxPriority {
		r.Caps.MaxPriority, r.Caps.NoMaxPriority = caps.MaxPriority, caps.NoMaxPriority
	}
	if caps.TimeLimit != nil {
		r.Caps.TimeLimit = caps.TimeLimit
	}
	return r, change.check()
}

// SetOwner changes an owner's team, share or caps. It stops nothing that runs. The
// owner need have no job yet, so it is for the caller to know that the name is meant.
func (c *Cluster) SetOwner(actor string, change OwnerChange) error {
	before := c.Owner(change.Name)
	after, err := change.appliedTo(before)
	if err != nil || after.terms() == before.terms() {
		return err
	}
	o := c.ownerNamed(change.Name)
	c.countUsage(o, c.now)
	c.editOwner(o, func() { o.OwnerRecord = after })
	c.record(report.Event{Actor: actor, Action: "owner.set", Detail: o.Name + " has " + o.terms()})
	c.proceed()
	return nil
}

// terms puts all that an admin can set of an owner into words.
func (r *OwnerRecord) terms() string {
	terms := []string{fmt.Sprint("share ", max(r.Share, 1))}
	if r.Team != "" {
		terms[0] += " in team " + r.Team
	}
	for _, name := range slices.Sorted(maps.Keys(r.Caps.Resources)) {
		terms = append(terms, "cap "+name+"="+FormatCap(name, r.Caps.Resources[name]))
	}
	if r.Caps.MaxPriority != nil {
		terms = append(terms, fmt.Sprint("max priority ", *r.Caps.MaxPriority))
	} else if r.Caps.NoMaxPriority {
		terms = append(terms, "no max priority")
	}
	if r.Caps.TimeLimit != nil && *r.Caps.TimeLimit > 0 {
		terms = append(terms, "time limit "+scalar.FormatDuration(*r.Caps.TimeLimit))
	} else if r.Caps.TimeLimit != nil {
		terms = append(terms, "no time limit")
	}
	return strings.Join(terms, ", ")
}

// FormatCap writes the cap on a resource, where [NoCap] is "none".
func FormatCap(resource string, most int64) string {
	if most == NoCap {
		return "none"
	}
	return job.FormatQuantity(resource, most)
}

// SetTeam changes a team's share. The team need have no member yet.
func (c *Cluster) SetTeam(actor, name string, share int) error {
	if err := checkTeam(name); err != nil {
		return err
	}
	if err := checkShare(share); err != nil {
		return err
	}
	t := c.teamNamed(name)
	if max(t.Share, 1) == share {
		return nil
	}
	c.editTeam(t, func() { t.Share = share })
	c.record(report.Event{Actor: actor, Action: "team.set", Detail: fmt.Sprintf("%s has share %d", name, share)})
	c.proceed()
	return nil
}

// Owner gives an owner's record, or the one that they would start with.
func (l *ledger) Owner(name string) OwnerRecord {
	o := l.owners[name]
	if o == nil {
		return OwnerRecord{Name: name}
	}
	return o.OwnerRecord
}

// Owners lists, by name, those who have had a job or have a setting.
func (l *ledger) Owners() (list []OwnerRecord) {
	for _, name := range slices.Sorted(maps.Keys(l.owners)) {
		o := l.owners[name]
		// The others have only asked a question.
		if o.UnixID != 0 || o.Team != "" || o.Share > 1 || !o.Caps.IsZero() {
			list = append(list, o.OwnerRecord)
		}
	}
	return list
}

// Team is a team with its members, by name.
type Team struct {
	Name    string
	Share   int
	Members []string
}

// Teams lists, by name, those that have members or a share other than 1.
func (l *ledger) Teams() (list []Team) {
	members := map[string][]string{}
	for name, t := range l.teams {
		if t.Share > 1 {
			members[name] = nil
		}
	}
	for _, o := range l.Owners() {
		if o.Team != "" {
			members[o.Team] = append(members[o.Team], o.Name)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(members)) {
		list = append(list, Team{Name: name, Share: max(l.teamNamed(name).Share, 1), Members: members[name]})
	}
	return list
}
