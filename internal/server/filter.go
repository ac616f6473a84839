package server

import (
	"slices"
	"strings"

	berthv1 "github.com/berth/berth/api/berth/v1"
	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/internal/input/refusal"
	"github.com/berth/berth/internal/wire"
)

// decodeFilter gives nil for none.
func decodeFilter(by cluster.Caller, m *berthv1.Filter) (*cluster.Filter, error) {
	if m == nil {
		return nil, nil
	}
	states := slices.Compact(slices.Sorted(slices.Values(m.States)))
	f := &cluster.Filter{Owner: m.Owner, States: wire.Each(states, wire.DecodeState), Since: m.Since.AsDuration()}
	f.Name, f.Text, f.Waiting, f.Failing = m.Name, strings.ToLower(m.Text), m.Waiting, m.Failing
	f.SubmittedFrom, f.SubmittedBefore = wire.DecodeTime(m.SubmittedFrom), wire.DecodeTime(m.SubmittedBefore)
	isUnknown := func(s berthv1.State) bool { return s == 0 || berthv1.State_name[int32(s)] == "" }
	switch {
	case f.Since < 0:
		return nil, refusal.New(refusal.Invalid, "filter.since: it is negative; give how far back to look")
	case slices.ContainsFunc(states, isUnknown):
		return nil, refusal.New(refusal.Invalid, "filter.states: one is not a state; give such as RUNNING or FAILED")
	case !m.Mine:
	case by.Name == "":
		return nil, refusal.New(refusal.Invalid, "mine: a viewer's token owns no jobs; name an owner instead")
	case m.Owner != "" && m.Owner != by.Name:
		return nil, refusal.New(refusal.Invalid, "mine means %s, and owner names %.80q; give one of the two", by.Name, m.Owner)
	default:
		f.Owner = by.Name
	}
	return f, nil
}
