package cluster

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/berth/berth/job"
	"github.com/berth/berth/report"
)

const (
	mostFailures, mostEndpoints = 5, 20
	// Drift takes the engine's time, so a description has only a sample of it.
	mostDriftChecked, mostDriftListed = 1000, 5
)

// The letters of [Description.Indexes].
const (
	indexAbsent    = '.'
	indexWaiting   = 'w'
	indexRunning   = 'r'
	indexUnready   = 'n'
	indexLooping   = 'c'
	indexSucceeded = 's'
	indexFailed    = 'f'
	indexStopped   = 'x'
	indexForgotten = '?'
)

// Description sums a job up, so that a reader need not list its instances, of which there may be 100,000.
type Description struct {
	Job report.Job
	// Indexes has a letter for the state of each index from 0.
	Indexes   string
	Failures  []Failure
	Relatives []Relatives
	Endpoints []report.Endpoint
	// Drifted has the first few of the DriftFound among DriftChecked instances.
	Drifted                  []report.Instance
	DriftFound, DriftChecked int
	// RollbackVersion is the one that a rollback would return to, or 0 if the caller could make none.
	RollbackVersion int
}

// Failure is the indexes that have failed in one way, for good or in a crash loop.
type Failure struct {
	Latest         report.Instance
	Indexes, Nodes int
}

// Describe reads each of a job's instances twice and its relatives once, and puts only a handful into words.
// An open page asks twice a second, so it must read nothing else of the cluster.
func (c *Cluster) Describe(by Caller, ref string) (Description, error) {
	j, err := c.findJob(&by, ref)
	if err != nil {
		return Description{}, err
	}
	c.meter.Spend(scanEffort * j.instances.len())
	reasons, latest := c.newReasons(), j.latestByIndex()
	letters := c.indexLetters(j, latest)
	d := Description{Job: reasons.job(&by, j), Indexes: string(letters)}
	d.Failures = reasons.failures(&by, latest, letters)
	d.Relatives = reasons.relatives(&by, j)
	reasons.findDrift(&d, &by, j)
	if by.owns(j) && c.checkRollback(&by, j) == nil {
		d.RollbackVersion = j.Previous.Version
	}
	if len(j.current().spec.Ports) > 0 {
		d.Endpoints, _, err = c.Endpoints(by, ref, Page{Limit: mostEndpoints})
	}
	return d, err
}

func (r *reasons) findDrift(d *Description, by *Caller, j *jobState) {
	for in := range j.live() {
		if !in.mayDrift() {
			continue
		}
		if len(r.cluster.engine.Drift(in.allocation())) > 0 {
			d.DriftFound++
			if len(d.Drifted) < mostDriftListed {
				d.Drifted = append(d.Drifted, r.instance(by, in))
			}
		}
		d.DriftChecked++
		if d.DriftChecked == mostDriftChecked {
			return
		}
	}
}

// latestByIndex has the instance that speaks for each index, or nil: its newest live one, or else its newest.
func (j *jobState) latestByIndex() []*instance {
	latest := make([]*instance, max(j.NextIndex, j.Count))
	for in := range j.instances.after(0) {
		for len(latest) <= in.Index {
			latest = append(latest, nil)
		}
		earlier := latest[in.Index]
		isReplaced := in.hasEnded() && in.version != j.current() && !isKeptAtCount(in.version.spec)
		if !isReplaced && (earlier == nil || earlier.hasEnded() || !in.hasEnded()) {
			latest[in.Index] = in
		}
	}
	return latest
}

func (l *ledger) indexLetters(j *jobState, latest []*instance) []byte {
	spec := j.current().spec
	picked, missing := pickedBy(spec.Indexes), j.withMissing(nil)
	letters := make([]byte, len(latest))
	for index, in := range latest {
		switch {
		case in != nil && !in.hasEnded():
			letters[index] = l.liveLetter(in)
		case isKeptAtCount(spec) && index >= j.Count:
			letters[index] = indexAbsent
		case missing.Has(index), isKeptAtCount(spec) && j.Missing > 0:
			letters[index] = indexWaiting
		case j.FailedIndexes.Has(index):
			letters[index] = indexFailed
		case j.StoppedIndexes.Has(index):
			letters[index] = indexStopped
		case in != nil:
			letters[index] = endedLetter(in)
		case len(picked) > 0 && !picked.Has(index):
			letters[index] = indexAbsent
		default:
			letters[index] = indexForgotten
		}
	}
	// The record counts successes and does not list them. They are the forgotten indexes, if the count agrees.
	if bytes.Count(letters, []byte{indexSucceeded})+bytes.Count(letters, []byte{indexForgotten}) == j.Succeeded {
		letters = bytes.ReplaceAll(letters, []byte{indexForgotten}, []byte{indexSucceeded})
	}
	return bytes.TrimRight(letters, string(indexAbsent))
}

func (l *ledger) liveLetter(in *instance) byte {
	spec := in.version.spec
	switch {
	case l.crashes(in) > 0:
		return indexLooping
	case in.Phase == Waiting:
		return indexWaiting
	case (spec.Restart == job.RestartAlways || spec.Ready != "") && !spec.Hold && !l.isReady(in):
		return indexUnready
	}
	return indexRunning
}

func endedLetter(in *instance) byte {
	switch {
	case in.Stop == ByScaling:
		return indexAbsent
	case in.failed():
		return indexFailed
	case in.State() == report.Succeeded:
		return indexSucceeded
	}
	return indexStopped
}

// failures groups the failed and looping indexes by how their last runs ended.
func (r *reasons) failures(by *Caller, latest []*instance, letters []byte) (list []Failure) {
	type group struct {
		latest  *instance
		indexes int
		nodes   map[string]bool
	}
	var groups []*group
	byOutcome := map[Outcome]*group{}
	for index, letter := range letters {
		in := latest[index]
		if letter == indexLooping {
			in = r.cluster.instances.get(in.Follows)
		}
		if in == nil || letter != indexFailed && letter != indexLooping {
			continue
		}
		outcome := in.Outcome
		outcome.Reason = in.reasonFor(by)
		if outcome.cause() == report.CauseCouldNotStart {
			outcome.Reason = startFailure(by, in.job(), outcome.Reason) // or the groups would tell of what is hidden
		}
		g := byOutcome[outcome]
		if g == nil {
			g = &group{latest: in, nodes: map[string]bool{}}
			byOutcome[outcome], groups = g, append(groups, g)
		}
		g.indexes++
		if in.Node != "" {
			g.nodes[in.Node] = true
		}
		if in.Ended > g.latest.Ended {
			g.latest = in
		}
	}
	slices.SortStableFunc(groups, func(a, b *group) int { return cmp.Compare(b.indexes, a.indexes) })
	for _, g := range groups[:min(len(groups), mostFailures)] {
		list = append(list, Failure{Latest: r.instance(by, g.latest), Indexes: g.indexes, Nodes: len(g.nodes)})
	}
	return list
}
