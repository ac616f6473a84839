package cluster

import (
	"cmp"
	"iter"
	"slices"
	"strings"

	"github.com/berth/berth/report"
)

const mostRelatives = 20

// programLabel starts the label that the function workers of one run of a Python program share.
const programLabel = "yr.program:"

// Relatives is the jobs that have one relation to another.
type Relatives struct {
	// Relation is "AFTER", "AFTER_ANY", "DEPENDANT", "GROUP" or "PROGRAM".
	Relation string
	// Jobs has the few that a reader most needs, of Total.
	Jobs  []report.Job
	Total int
}

// A tie is what makes jobs relatives: a parent, or one owner's group or program.
type tie struct {
	parent                uint64
	owner, group, program string
}

// ties has the versions of each tie, for as long as they are kept. The links that the
// scheduling of parents and groups uses will not do, as they last only while something waits on them.
type ties map[tie]map[*version]struct{}

func (v *version) groupTie() tie { return tie{owner: v.job.Owner, group: v.spec.Group} }

func (v *version) programTie() tie {
	for _, label := range v.spec.Labels {
		if strings.HasPrefix(label, programLabel) {
			return tie{owner: v.job.Owner, program: label}
		}
	}
	return tie{}
}

// setTied lists a version under its ties, or takes it out.
func (l *ledger) setTied(v *version, isTied bool) {
	if !isTied && len(l.ties) == 0 {
		return
	}
	program := v.programTie()
	if len(v.parents) == 0 && v.spec.Group == "" && program.program == "" {
		return
	}
	if l.journal.Recording() {
		l.journal.OnUndo(func() { l.setTied(v, !isTied) })
	}
	l.meter.Spend(scanEffort * (1 + len(v.parents)))
	for _, id := range v.parents {
		l.ties.set(tie{parent: id}, v, isTied)
	}
	if v.spec.Group != "" {
		l.ties.set(v.groupTie(), v, isTied)
	}
	l.ties.set(program, v, isTied)
}

func (all ties) set(t tie, v *version, isTied bool) {
	switch {
	case t == tie{}:
	case !isTied:
		delete(all[t], v)
		if len(all[t]) == 0 {
			delete(all, t)
		}
	case all[t] == nil:
		all[t] = map[*version]struct{}{v: {}}
	default:
		all[t][v] = struct{}{}
	}
}

// jobs yields those whose present version has a tie, in no order.
func (all ties) jobs(t tie) iter.Seq[*jobState] {
	return func(yield func(*jobState) bool) {
		for v := range all[t] {
			if v == v.job.current() && !yield(v.job) {
				return
			}
		}
	}
}

func (r *reasons) relatives(by *Caller, j *jobState) (all []Relatives) {
	c, v := r.cluster, j.current()
	var dependants, group, workers, needed, awaited shortlist
	for at, id := range v.parents {
		if at < len(v.spec.After) {
			needed.add(c.jobs.get(id))
		} else {
			awaited.add(c.jobs.get(id))
		}
	}
	for other := range c.ties.jobs(tie{parent: j.ID}) {
		dependants.add(other)
	}
	for other := range c.ties.jobs(v.groupTie()) {
		if other != j && other.overlaps(j) {
			group.add(other)
		}
	}
	for other := range c.ties.jobs(v.programTie()) {
		workers.add(other)
	}
	view := func(relation string, list shortlist) {
		c.meter.Spend(scanEffort * list.total)
		some := Relatives{Relation: relation, Total: list.total}
		for _, other := range list.jobs {
			some.Jobs = append(some.Jobs, r.job(by, other))
		}
		if some.Total > 0 {
			all = append(all, some)
		}
	}
	view("AFTER", needed)
	view("AFTER_ANY", awaited)
	view("DEPENDANT", dependants)
	view("GROUP", group)
	view("PROGRAM", workers)
	return all
}

// overlaps reports whether two jobs were ever live together. A group's name is used by one group at a time.
func (j *jobState) overlaps(other *jobState) bool {
	outlasts := func(a, b *jobState) bool { return a.isLive() || a.Ended > b.Submitted }
	return j.Submitted == other.Submitted || outlasts(j, other) && outlasts(other, j)
}

// A shortlist counts jobs, and keeps the few that a reader most needs: the failed, and then the live.
type shortlist struct {
	jobs  []*jobState
	total int
}

// add takes nil for a job that has been forgotten.
func (s *shortlist) add(j *jobState) {
	s.total++
	if j == nil || len(s.jobs) == mostRelatives && compareUrgency(j, s.jobs[mostRelatives-1]) > 0 {
		return
	}
	at, _ := slices.BinarySearchFunc(s.jobs, j, compareUrgency)
	s.jobs = slices.Insert(s.jobs, at, j)
	s.jobs = s.jobs[:min(len(s.jobs), mostRelatives)]
}

func compareUrgency(a, b *jobState) int {
	rank := func(j *jobState) int {
		switch {
		case j.isLive():
			return 1
		case j.Result.State == report.Failed:
			return 0
		}
		return 2
	}
	return cmp.Or(rank(a)-rank(b), cmp.Compare(a.ID, b.ID))
}
