package placement

import (
	"fmt"
	"slices"

	"github.com/berth/berth/report"
)

// supposeRestPlaced places as many parts of req's group as will go, and shows look the others, if there are any.
func (e *Engine) supposeRestPlaced(req *Request, o Options, look func(misfits []*Request)) {
	e.Suppose(func() {
		misfits := inTurn(req.group(), func(part *Request) bool { return e.PlaceGang(newAllocations(part.size()), part, o) })
		if len(misfits) > 0 {
			look(misfits)
		}
	})
}

// about is q for one part by itself.
func (q Question) about(part *Request) Question {
	q.Request, q.Count, q.WithGroup = part, part.size(), false
	return q
}

// blamePart says which part keeps its group waiting, and whether it is the others that are in its way.
func blamePart(part *Request, fitsAlone bool, why string) string {
	if fitsAlone {
		return fmt.Sprintf("group %s waits for %s, which does not fit beside the rest of it: %s", part.job.Group, part.job.Name, why)
	}
	return fmt.Sprintf("group %s waits for %s: %s", part.job.Group, part.job.Name, why)
}

func (e *Engine) fitsAlone(part *Request, o Options) bool {
	defer e.end(e.begin())
	return e.wouldPlace(part, part.size(), o) != nil
}

func (e *Engine) groupReason(q Question) (reason string) {
	if e.wouldPlaceGroup(q.Request, q.Options) != "" {
		return ""
	}
	blamed := q.Request
	e.supposeRestPlaced(q.Request, q.Options, func(misfits []*Request) {
		blamed, reason = misfits[0], e.Reason(q.about(misfits[0]))
	})
	return blamePart(blamed, e.fitsAlone(blamed, q.Options), reason)
}

// explainGroup explains the first part that does not fit, with those that do in their places.
func (e *Engine) explainGroup(q Question) (x report.Explanation, mends []Mend) {
	if e.wouldPlaceGroup(q.Request, q.Options) != "" {
		return e.Explain(q.about(q.Request))
	}
	var misfits []*Request
	e.supposeRestPlaced(q.Request, q.Options, func(parts []*Request) {
		misfits = parts
		x, mends = e.Explain(q.about(parts[0]))
	})
	blamed := misfits[0]
	x.Job, x.Summary = q.Request.job.Name, blamePart(blamed, e.fitsAlone(blamed, q.Options), x.Summary)
	if blamed != q.Request {
		x.Notes = slices.Insert(x.Notes, 0, "the conditions and nodes here are those of "+blamed.job.Name)
	}
	for _, other := range misfits[1:] {
		x.Notes = append(x.Notes, other.job.Name+" does not fit either")
	}
	// A mend has been tried for one part, so it is enough only if that is the last, and it ends none of the others.
	isPart := func(alloc *Allocation) bool { return alloc.request.lead() == blamed.lead() }
	mends = slices.DeleteFunc(mends, func(m Mend) bool {
		return len(misfits) > 1 || slices.ContainsFunc(m.End, isPart) || slices.ContainsFunc(m.freeing, isPart)
	})
	x.Mends = []report.Mend{}
	for i := range mends {
		mends[i].Text = "for " + blamed.job.Name + ", " + mends[i].Text
		x.Mends = append(x.Mends, mends[i].Mend)
	}
	return x, mends
}
