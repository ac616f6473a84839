package cluster

import (
	"cmp"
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

// relatives reads every job, as the links of parents and groups last only while something waits on them.
func (r *reasons) relatives(by *Caller, j *jobState) (all []Relatives) {
	c, v := r.cluster, j.current()
	add := func(relation string, jobs []*jobState) {
		if len(jobs) > 0 {
			all = append(all, Relatives{Relation: relation, Jobs: r.mostUrgent(by, jobs), Total: len(jobs)})
		}
	}
	parents := make([]*jobState, len(v.parents))
	for at, id := range v.parents {
		parents[at] = c.jobs.get(id)
	}
	needed := min(len(v.spec.After), len(parents))
	add("AFTER", parents[:needed])
	add("AFTER_ANY", parents[needed:])

	var dependants, group, workers []*jobState
	program := slices.IndexFunc(v.spec.Labels, func(label string) bool { return strings.HasPrefix(label, programLabel) })
	c.meter.Spend(scanEffort * c.jobs.len())
	for other := range c.jobs.after(0) {
		if slices.Contains(other.current().parents, j.ID) {
			dependants = append(dependants, other)
		}
		if v.spec.Group != "" && other != j && other.current().groupKey() == v.groupKey() && other.overlaps(j) {
			group = append(group, other)
		}
		if program >= 0 && other.owner == j.owner && slices.Contains(other.current().spec.Labels, v.spec.Labels[program]) {
			workers = append(workers, other)
		}
	}
	add("DEPENDANT", dependants)
	add("GROUP", group)
	add("PROGRAM", workers)
	return all
}

// overlaps reports whether two jobs were ever live together. A group's name is used by one group at a time.
func (j *jobState) overlaps(other *jobState) bool {
	outlasts := func(a, b *jobState) bool { return a.isLive() || a.Ended > b.Submitted }
	return j.Submitted == other.Submitted || outlasts(j, other) && outlasts(other, j)
}

// mostUrgent picks the failed jobs, and then the live ones. It takes nil for one that has been forgotten.
func (r *reasons) mostUrgent(by *Caller, jobs []*jobState) (list []report.Job) {
	rank := func(j *jobState) int {
		switch {
		case j.isLive():
			return 1
		case j.Result.State == report.Failed:
			return 0
		}
		return 2
	}
	known := slices.DeleteFunc(slices.Clone(jobs), func(j *jobState) bool { return j == nil })
	slices.SortFunc(known, func(a, b *jobState) int { return cmp.Or(rank(a)-rank(b), cmp.Compare(a.ID, b.ID)) })
	for _, j := range known[:min(len(known), mostRelatives)] {
		list = append(list, r.job(by, j))
	}
	return list
}
