package placement

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/berth/berth/affinity"
	"github.com/berth/berth/internal/sched/compact"
	"github.com/berth/berth/job"
	"github.com/berth/berth/report"
)

// Mend is a change to a job, to the cluster, or to both, that was carried out
// in a trial and found to be enough.
//
// A remedy is only a guess, made from how one node fails. The trial is what makes
// it true: it ends real instances and not the job's own, gives the work that is
// ahead in the queue its turn first, and then places all that the job waits for.
type Mend struct {
	report.Mend
	Job   *job.Job
	Count int
	// Pass says which reserved room the job may then use.
	Pass Pass
	// Revive and Uncordon list nodes.
	Revive, Uncordon []string
	// UncordonDevices has the devices to open, by node and then resource.
	UncordonDevices map[string]map[string][]string
	// End has the instances that the text names.
	End []*Allocation
	// Free is the room to free, by node, where the reader may choose what to end.
	Free map[string]job.Resources
	// Waived has the [Phrase.Source] of each reworded condition that the job does without.
	Waived []any

	// freeing is one choice of instances that frees that room.
	freeing []*Allocation
	// resubmits is set if the job itself changes, by more than its priority.
	resubmits bool
	// above is the waiting job that this one must pass, if any.
	above string
	// passed are the holders of reservations that it must pass.
	passed []*Request
	// placed counts the waiting instances that the trial found a node for.
	placed int
}

// edit is one step of a remedy. An edit to a rule leaves the rule in the list,
// perhaps empty, so that the indexes in later edits still hold.
type edit struct {
	text  string // may be empty, for a step that needs no words of its own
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
func (ex *explainer) mends(remedies []remedy) (mends []Mend) {
	const mostMends, fewestTries, mostTries, mostPlacements = 5, 2, 24, 20_000
	trial := &mendTrial{engine: ex.Engine, question: ex.Question}
	var kept []remedy
	tries := 0
	for _, r := range remedies {
		if slices.ContainsFunc(kept, r.includes) {
			continue
		}
		if len(mends) == mostMends || tries == mostTries || tries >= fewestTries && trial.placements > mostPlacements {
			break
		}
		tries++
		ex.step(5000 + 20*len(ex.Request.shape.termsKey))
		r = withRevivals(ex.Question, r)
		m := newMend(ex.Question, r)
		if !trial.verify(&m) {
			continue
		}
		m.Text = m.describe(r)
		isRepeat := slices.ContainsFunc(mends, func(earlier Mend) bool { return earlier.Text == m.Text })
		if !isRepeat && (ex.Allows == nil || ex.Allows(m.Job)) {
			mends, kept = append(mends, m), append(kept, r)
		}
	}
	// Those that leave the fewest instances waiting come first.
	slices.SortStableFunc(mends, func(a, b Mend) int { return cmp.Compare(a.Count-a.placed, b.Count-b.placed) })
	return mends
}

func newMend(q *Question, r remedy) Mend {
	m := Mend{Job: editable(q.Request.job), Count: q.Count, Free: map[string]job.Resources{}}
	for _, step := range r {
		step.apply(&m)
	}
	j := m.Job
	m.resubmits = !reflect.DeepEqual(j, editable(q.Request.job))
	j.Affinities = slices.DeleteFunc(j.Affinities, func(r affinity.Rule) bool { return len(r.Selector) == 0 })
	j.Limits = slices.DeleteFunc(j.Limits, func(l job.Limit) bool { return l.Min == 0 && l.Max == nil })
	return m
}

// replaces reports whether m stops the job's placed instances, so that they need
// nodes again. A service keeps them until it has rolled.
func (m *Mend) replaces() bool { return m.resubmits && m.Job.Restart != job.RestartAlways }

// withRevivals adds the return of each node on which r must end something. Until then nothing there can end.
func withRevivals(q *Question, r remedy) remedy {
	m := newMend(q, r)
	ended := m.End
	if m.replaces() {
		ended = slices.Concat(ended, q.Request.allocations)
	}
	down := map[string]bool{}
	for _, allocation := range ended {
		if allocation.node.spec.Down && !slices.Contains(m.Revive, allocation.Node()) {
			down[allocation.Node()] = true
		}
	}
	var revivals remedy
	for _, id := range slices.Sorted(maps.Keys(down)) {
		revivals = append(revivals, reviveEdit(id))
	}
	return append(revivals, r...)
}

// editable copies as much of a job as edits change.
func editable(original *compact.Job) *job.Job {
	j := original.Whole()
	j.Resources = j.Request()
	j.Resources.Named = maps.Clone(j.Resources.Named)
	j.Affinities, j.Limits = slices.Clone(j.Affinities), slices.Clone(j.Limits)
	j.Spread, j.Pack, j.Tolerate = slices.Clone(j.Spread), slices.Clone(j.Pack), slices.Clone(j.Tolerate)
	return j
}

// describe words a mend that has been verified. A raise of priority comes first,
// as room that is freed before it goes to the other job.
func (m *Mend) describe(r remedy) string {
	var steps []string
	if m.above != "" {
		steps = append(steps, "raise its priority above that of "+m.above)
	}
	for _, step := range r {
		if step.text != "" && !slices.Contains(steps, step.text) {
			steps = append(steps, step.text)
		}
	}
	text := strings.Join(steps, " and ")
	switch m.placed {
	case m.Count:
		return text
	case mostInstancesTried:
		return fmt.Sprintf("%s (for at least %d of its %d waiting instances)", text, m.placed, m.Count)
	default:
		return fmt.Sprintf("%s (for %d of its %d waiting instances)", text, m.placed, m.Count)
	}
}
