package attribute

import (
	"github.com/berth/berth/fleet"
	"github.com/berth/berth/report"
)

// Diff lists what differs between two of a holder's sets. Its values point into them.
func Diff(before, after []fleet.Attribute) (changes []report.AttributeChange) {
	whole := after
	for len(before) > 0 || len(after) > 0 {
		order := len(after) - len(before)
		if len(before) > 0 && len(after) > 0 {
			order = compare(before[0], after[0])
		}
		if order == 0 && before[0] == after[0] {
			before, after = before[1:], after[1:]
			continue
		}
		var change report.AttributeChange
		if order <= 0 {
			a := &before[0]
			change, before = report.AttributeChange{Name: a.Name, Owner: a.Owner, Type: a.Type, Old: &a.Value}, before[1:]
		}
		if order >= 0 {
			a := &after[0]
			change, after = report.AttributeChange{Name: a.Name, Owner: a.Owner, Type: a.Type, Old: change.Old, New: &a.Value}, after[1:]
		}
		if change.Owner == fleet.OwnerAdmin && (change.Old == nil || change.New == nil) {
			if at, found := find(whole, change.Name, fleet.OwnerNode); found {
				change.Reported = &whole[at].Value
			}
		}
		changes = append(changes, change)
	}
	return changes
}
