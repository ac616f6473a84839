package cluster

import (
	"slices"
	"strings"
	"time"

	"github.com/berth/berth/report"
)

// Page picks part of a listing. The slices and maps that a listing shares with
// the cluster are never changed, and the caller must not change them either.
type Page struct {
	// After is the next that the last page came with, or "" for the first.
	After string
	// Limit of 0 is no limit.
	Limit int
	// Newest turns a listing of jobs or instances round.
	Newest bool
}

// isFull ends a page early if its items have been costly.
func (p Page) isFull(length int, slice Slice) bool {
	return p.Limit > 0 && (length >= p.Limit || length > 0 && slice.Over())
}

// viewPage gives a page of the things that some sorted names stand for, and the next page's After.
func viewPage[T any](l *ledger, page Page, names []string, view func(name string) T) (list []T, next string) {
	from, found := slices.BinarySearch(names, page.After)
	if found {
		from++
	}
	names, list = names[from:], []T{}
	slice := l.severalSlices()
	for i, name := range names {
		if page.isFull(i, slice) {
			return list, names[i-1]
		}
		list = append(list, view(name))
	}
	return list, ""
}

// Filter narrows a listing of jobs or instances. Zero fields pass all. A page
// ends with its slice even if nothing has passed, so it may be empty and not the last.
type Filter struct {
	Owner  string
	States []report.State
	// Since passes what is live, or ended within this time.
	Since time.Duration

	// The rest are about the job, also in a listing of instances.
	Name string
	// Text is in lower case, and is looked for in the name, the owner and the labels.
	Text                           string
	SubmittedFrom, SubmittedBefore time.Time
	// Waiting passes a job with an instance that waits, and Failing one that has failed in whole or in part.
	Waiting, Failing bool
}

// passes is for a job, or an instance of it, with this state and end.
func (l *ledger) passes(f *Filter, j *jobState, state report.State, ended Instant) bool {
	if f == nil {
		return true
	}
	l.meter.Spend(scanEffort)
	isRecent := f.Since == 0 || ended == 0 || ended.add(f.Since) >= l.now
	hasState := len(f.States) == 0 || slices.Contains(f.States, state)
	return isRecent && hasState && f.passesJob(j) && (!f.Failing || l.isFailing(j))
}

func (f *Filter) passesJob(j *jobState) bool {
	switch {
	case f.Owner != "" && f.Owner != j.Owner, f.Name != "" && f.Name != j.Name, f.Waiting && !j.hasWaiting():
		return false
	case !f.SubmittedFrom.IsZero() && j.Submitted.time().Before(f.SubmittedFrom):
		return false
	case !f.SubmittedBefore.IsZero() && !j.Submitted.time().Before(f.SubmittedBefore):
		return false
	}
	hasText := func(text string) bool { return strings.Contains(strings.ToLower(text), f.Text) }
	return f.Text == "" || hasText(j.Name) || hasText(j.Owner) || slices.ContainsFunc(j.current().spec.Labels, hasText)
}

func (j *jobState) hasWaiting() bool { return int(j.waiting)+j.Missing > 0 }

// isFailing is true of a job that has failed, and of a live one with an index that has failed or is in a crash loop.
func (l *ledger) isFailing(j *jobState) bool {
	if !j.isLive() {
		return j.Result.State == report.Failed
	}
	return len(j.FailedIndexes) > 0 || l.mostCrashes(j) > 0
}
