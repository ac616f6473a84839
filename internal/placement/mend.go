package placement

import (
	"maps"
	"slices"
	"strings"

	"github.com/berth/berth/affinity"
	"github.com/berth/berth/job"
	"github.com/berth/berth/report"
)

// Mend is a change to a job, to the cluster, or to both, that was tried and
// found to be enough.
type Mend struct {
	report.Mend
	Job   *job.Job
	Count int
	// Ahead puts the job before the one that holds the reservation.
	Ahead bool
	// Free is the room to free, by node. Revive and Uncordon list nodes.
	Free             map[string]job.Resources
	Revive, Uncordon []string
	End              []*Resident

	submitter Submitter
}

// edit is one step of a remedy. An edit to a rule leaves the rule in the list,
// perhaps empty, so that the indexes in later edits still hold.
type edit struct {
	text  string
	apply func(*Mend)
}

// remedy is a mend that has yet to be tried.
type remedy []edit

func (r remedy) includes(o remedy) bool {
	return !slices.ContainsFunc(o, func(step edit) bool {
		return !slices.ContainsFunc(r, func(own edit) bool { return own.text == step.text })
	})
}

// mends tries remedies in order and keeps those that work, but for any that
// only adds to one already kept. The tries are bounded, so a question cannot stall the caller.
func (e *Engine) mends(q *Question, remedies []remedy) (mends []Mend) {
	const mostMends, mostTries, mostPlacements = 5, 24, 20_000
	tries := mostTries
	if q.Tenant.job.IsGang() {
		tries = min(tries, 2+mostPlacements/q.Count)
	}
	var kept []remedy
	for _, r := range remedies {
		if slices.ContainsFunc(kept, r.includes) {
			continue
		}
		if tries--; tries < 0 || len(mends) == mostMends {
			break
		}
		if m := newMend(q, r); e.check(&m) {
			mends, kept = append(mends, m), append(kept, r)
		}
	}
	return mends
}

func newMend(q *Question, r remedy) Mend {
	j := *q.Tenant.job
	j.Resources = j.Request()
	j.Resources.Named = maps.Clone(j.Resources.Named)
	j.Affinities, j.Limits = slices.Clone(j.Affinities), slices.Clone(j.Limits)
	j.Spread, j.Tolerate = slices.Clone(j.Spread), slices.Clone(j.Tolerate)
	m := Mend{Job: &j, Count: q.Count, Ahead: q.Options.Ahead, Free: map[string]job.Resources{}, submitter: q.Tenant.submitter}
	var texts []string
	for _, step := range r {
		if step.apply(&m); !slices.Contains(texts, step.text) {
			texts = append(texts, step.text)
		}
	}
	m.Text = strings.Join(texts, " and ")
	j.Affinities = slices.DeleteFunc(j.Affinities, func(r affinity.Rule) bool { return len(r.Selector) == 0 })
	j.Limits = slices.DeleteFunc(j.Limits, func(l job.Limit) bool { return l.Min == 0 && l.Max == nil })
	return m
}

// check plans with m, and fills in where that leads.
func (e *Engine) check(m *Mend) bool {
	defer e.end(e.lent)
	e.Suppose(func() {
		for _, id := range slices.Concat(m.Revive, m.Uncordon) {
			spec := e.byID[id].spec
			spec.Down = spec.Down && !slices.Contains(m.Revive, id)
			spec.Cordoned = spec.Cordoned && !slices.Contains(m.Uncordon, id)
			e.SetNode(spec)
		}
		for _, r := range m.End {
			if r.Placed() {
				e.Remove(r)
			}
		}
		for id, room := range m.Free {
			for _, name := range room.Names() {
				e.credit(e.byID[id], amount{name, room.Get(name)})
			}
		}
		t := e.NewTenantFor(m.Job, m.submitter)
		if n := e.wouldPlace(t, m.Count, Options{Ahead: m.Ahead}); n != nil {
			m.Node, m.Fits = n.spec.ID, e.feasible(t, m.Ahead).Count()
		}
	})
	return m.Node != ""
}
