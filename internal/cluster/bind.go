package cluster

import (
	"slices"
	"strings"

	"github.com/berth/berth/internal/input/refusal"
	"github.com/berth/berth/internal/sched/undo"
	"github.com/berth/berth/job"
	"github.com/berth/berth/report"
)

// A parentRef is a parent as a submission finds it: a job that is there, or else the name of one in the same request.
type parentRef struct {
	job  *jobState
	name string
}

// findParents says what each job's after and afterAny mean, and refuses a cycle. It returns nil
// if no job has either. isNew is false for a job that keeps its version, and so its parents,
// unless it ends before the close of its batch.
func (c *Cluster) findParents(by *Caller, jobs []job.Job, isNew func(int) bool) ([][]parentRef, error) {
	if !anyHasParents(jobs) {
		return nil, nil
	}
	g := parentGraph{ledger: &c.ledger, requested: make(map[string][]parentRef, len(jobs)), isClear: map[parentRef]bool{}}
	for i := range jobs {
		if name := jobs[i].Name; name != "" && isNew(i) {
			g.requested[name] = nil
			g.replaces = g.replaces || c.names.live(name) != nil
		} else if name != "" {
			g.kept(name)
		}
	}
	all := make([][]parentRef, len(jobs))
	for i := range jobs {
		for _, ref := range slices.Concat(jobs[i].After, jobs[i].AfterAny) {
			parent, err := g.find(by, ref)
			if err != nil && !isNew(i) {
				all[i] = make([]parentRef, len(jobs[i].After)+len(jobs[i].AfterAny)) // they count as forgotten
				break
			}
			if err != nil {
				return nil, refusal.New(refusal.Invalid, "%s cannot wait for %.80q: %s", describe(jobs, i), ref, err.Error())
			}
			all[i] = append(all[i], parent)
		}
		if name := jobs[i].Name; name != "" && isNew(i) {
			g.requested[name] = all[i]
		}
	}
	for i := range jobs {
		if _, ok := g.requested[jobs[i].Name]; !ok {
			continue
		}
		if cycle := g.cycleFrom(parentRef{name: jobs[i].Name}); cycle != nil {
			return nil, refusal.New(refusal.Invalid, "jobs would wait for each other for ever: %s; drop one of those waits, or write @ID for an earlier job of the same name", cycleText(cycle))
		}
	}
	return all, nil
}

func anyHasParents(jobs []job.Job) bool {
	for i := range jobs {
		if jobs[i].HasParents() {
			return true
		}
	}
	return false
}

// parentGraph is who would wait for whom, if a request were taken.
type parentGraph struct {
	*ledger
	// requested has the parents of the request's new versions, by name, and attached the live jobs that it leaves as they are.
	requested map[string][]parentRef
	attached  map[string]*jobState
	// replaces is set if one of those is of a live job. Only then can a cycle pass through jobs outside the request.
	replaces bool
	// isClear is false for the jobs on the path of the search, and true for those that lead to no cycle.
	isClear map[parentRef]bool
	path    []parentRef
}

func (g *parentGraph) kept(name string) {
	if g.attached == nil {
		g.attached = map[string]*jobState{}
	}
	g.attached[name] = g.names.latest.get(name)
}

func (g *parentGraph) find(by *Caller, ref string) (parentRef, error) {
	g.meter.Spend(2 * scanEffort)
	g.meter.Checkpoint()
	if _, ok := g.requested[ref]; ok {
		return parentRef{name: ref}, nil
	}
	if j := g.attached[ref]; j != nil {
		return parentRef{job: j}, nil
	}
	j, err := g.findJob(by, ref)
	if err == nil && g.inOpenBatch(&j.JobRecord) {
		return parentRef{}, ErrInBatch
	}
	return parentRef{job: j}, err
}

// cycleFrom returns the names on a cycle that can be reached from a job, or nil.
func (g *parentGraph) cycleFrom(from parentRef) (names []string) {
	if j := from.job; j != nil {
		if _, isReplaced := g.requested[j.Name]; isReplaced && j.isLive() {
			from = parentRef{name: j.Name}
		}
	}
	isClear, seen := g.isClear[from]
	if isClear {
		return nil
	}
	if seen {
		for _, step := range slices.Concat(g.path[slices.Index(g.path, from):], []parentRef{from}) {
			if step.job != nil {
				step.name = step.job.Name
			}
			names = append(names, step.name)
		}
		return names
	}
	g.meter.Spend(2 * scanEffort)
	g.isClear[from], g.path = false, append(g.path, from)
	for _, parent := range g.parentsOf(from) {
		if cycle := g.cycleFrom(parent); cycle != nil {
			return cycle
		}
	}
	g.isClear[from], g.path = true, g.path[:len(g.path)-1]
	return nil
}

func (g *parentGraph) parentsOf(of parentRef) (parents []parentRef) {
	if of.job == nil {
		return g.requested[of.name]
	}
	if !g.replaces || !of.job.AwaitsParents {
		return nil
	}
	for _, id := range of.job.current().parents {
		if parent := g.jobs.get(id); parent != nil {
			parents = append(parents, parentRef{job: parent})
		}
	}
	return parents
}

func cycleText(names []string) string {
	const most = 12
	if len(names) > most {
		names = slices.Concat(names[:most-2], []string{count(len(names)-most+1, "more job")}, names[len(names)-1:])
	}
	return strings.Join(names, " after ")
}

// bind gives a job's new version its parents, once all jobs of the request have been made.
func (l *ledger) bind(j *jobState, parents []parentRef) {
	if len(parents) == 0 {
		return
	}
	ids := make([]uint64, len(parents))
	for i, parent := range parents {
		if parent.job == nil {
			parent.job = l.names.latest.get(parent.name)
		}
		if parent.job != nil { // or else it counts as forgotten
			ids[i] = parent.job.ID
		}
	}
	l.setParents(j.current(), ids)
	l.joinParents(j.current())
}

func (l *ledger) setParents(v *version, ids []uint64) {
	l.setTied(v, false)
	undo.Set(l.journal, &v.more().parents, ids)
	l.setTied(v, true)
	l.meter.Spend(editEffort)
	note(l, &l.changed.specs, v, &v.mark, altered)
}

// handOverDependants follows the close of a batch. If the job that it was to change has
// ended meanwhile, and another has been made, then that is the one its own jobs meant.
func (l *ledger) handOverDependants(from, to *jobState, batch uint64) {
	for _, d := range from.dependants {
		if from != to && d.isLinked() && d.version.job.Batch == batch {
			ids := slices.Clone(d.version.parents)
			ids[d.at] = to.ID
			l.setParents(d.version, ids)
			lists := to.lists()
			lists.dependants = append(lists.dependants, d)
		}
	}
}

// explainParents adds to the explanation of a job that is not submitted what its parents mean for it.
func (c *Cluster) explainParents(x *report.Explanation, by *Caller, spec *job.Job) error {
	all, err := c.findParents(by, []job.Job{*spec}, func(int) bool { return true })
	if all == nil {
		return err
	}
	var why string
	for at, parent := range slices.Backward(all[0]) {
		switch needsSuccess := at < len(spec.After); verdictOn(parent.job, needsSuccess) {
		case neverStarts:
			ruleOut(x, doomText("", parent.job))
			return nil
		case mustWait:
			why = awaitText(parent.job, needsSuccess)
		case mayStart:
		}
	}
	switch {
	case why == "":
	case x.Verdict == report.VerdictPlaceable:
		x.Notes = append(x.Notes, "apart from that, "+x.Summary)
		x.Verdict, x.Summary, x.Node, x.Why = report.VerdictWaiting, why, "", []string{}
	default:
		x.Notes = append(x.Notes, why)
	}
	return nil
}

// ruleOut makes an explanation say that a parent keeps the job from ever starting, whatever room there is.
func ruleOut(x *report.Explanation, why string) {
	x.Notes = append(x.Notes, "apart from that, "+x.Summary)
	x.Verdict, x.Summary, x.Node, x.Why, x.Mends = report.VerdictImpossible, why, "", []string{}, []report.Mend{}
}
