package placement

import (
	"cmp"
	"math"
	"slices"
)

// Never is the end of work that is not expected to end.
const Never = math.MaxInt64

// End is when an allocation is expected to be gone. It is Sure if a time limit says so.
type End struct {
	At   int64
	Sure bool
}

// Forecast is what a search for a reservation needs to know of time.
type Forecast struct {
	// Made is when the request first reserved. Work that has started since is late.
	Now, Made int64
	// End must be after Now, and the same for the allocations of one request that began together.
	End func(*Allocation) End
	// Displace says whose reserved nodes the search may take.
	Displace Pass

	// A gang's members tend to be on neighbouring nodes, so the last answer is often the next.
	last struct {
		request *Request
		since   int64
		outlook Outlook
	}
}

// Outlook says when some work will be out of the way. The zero Outlook is of none.
type Outlook struct {
	// At is its last end, and Early the last of the work that is not late.
	At, Early int64
	// guessed counts the ends that are not sure.
	guessed int
}

// IsSure reports whether time limits make At a bound.
func (o Outlook) IsSure() bool { return o.guessed == 0 }

func (o Outlook) with(other Outlook) Outlook {
	return Outlook{max(o.At, other.At), max(o.Early, other.Early), o.guessed + other.guessed}
}

func (f *Forecast) outlookOf(alloc *Allocation) Outlook {
	if f.last.request == alloc.request && f.last.since == alloc.Since {
		return f.last.outlook
	}
	end := f.End(alloc)
	o := Outlook{At: end.At}
	if alloc.Since <= f.Made {
		o.Early = end.At
	}
	if !end.Sure {
		o.guessed = 1
	}
	f.last.request, f.last.since, f.last.outlook = alloc.request, alloc.Since, o
	return o
}

// wait is how long to expect until o. The more guesses must all come true, the longer.
func (f *Forecast) wait(o Outlook) int64 {
	wait := max(0, o.At-f.Now)
	if o.guessed <= 1 {
		return wait
	}
	return int64(min(float64(wait)*(1+math.Log(float64(o.guessed))), Never/2))
}

// ending is an allocation, and the outlook of it alone.
type ending struct {
	alloc   *Allocation
	outlook Outlook
}

// endings appends those of allocations that will end, soonest first.
func (f *Forecast) endings(list []ending, allocations []*Allocation) []ending {
	for _, alloc := range allocations {
		o := f.outlookOf(alloc)
		if o.At != Never {
			list = append(list, ending{alloc, o})
		}
	}
	if len(list) > 1 {
		slices.SortFunc(list, compareEndings)
	}
	return list
}

func compareEndings(a, b ending) int {
	if a.outlook.At != b.outlook.At {
		return cmp.Compare(a.outlook.At, b.outlook.At)
	}
	return cmp.Or(a.outlook.guessed-b.outlook.guessed, cmp.Compare(a.alloc.request.job.Name, b.alloc.request.job.Name), cmp.Compare(a.alloc.ID, b.alloc.ID))
}

// exodus is the work that must leave a domain before a repulsion holds there.
type exodus struct {
	leaving []*Allocation
	outlook Outlook
}

// exoduses works that out for each domain where r does not hold. Its At is Never where too much will stay.
func (ix *index) exoduses(r repulsion, f *Forecast) (scope *column, byDomain map[*value]*exodus) {
	scope = ix.tally(r.counter).scope
	byDomain = map[*value]*exodus{}
	for req := range ix.matching(r.counter.match) {
		for _, alloc := range req.allocations {
			ix.step(150)
			domain := alloc.node.value(scope)
			if byDomain[domain] == nil {
				byDomain[domain] = &exodus{}
			}
			byDomain[domain].leaving = append(byDomain[domain].leaving, alloc)
		}
	}
	var endings []ending
	for _, x := range byDomain {
		tooMany := max(0, len(x.leaving)-r.most)
		endings = f.endings(endings[:0], x.leaving)
		x.leaving = x.leaving[:0]
		if len(endings) < tooMany {
			x.outlook.At = Never
			continue
		}
		for _, e := range endings[:tooMany] {
			x.leaving, x.outlook = append(x.leaving, e.alloc), x.outlook.with(e.outlook)
		}
	}
	return scope, byDomain
}
