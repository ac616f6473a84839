package batchlog

import (
	"cmp"
	"fmt"
	"slices"
)

// span is a time for which some processors are in use.
type span struct {
	start, end int64
	size       int
}

// peak returns the most processors in use at once, and when that first happens.
func peak(spans []span) (most int, at int64) {
	type change struct {
		at int64
		by int
	}
	changes := make([]change, 0, 2*len(spans))
	for _, s := range spans {
		changes = append(changes, change{s.start, s.size}, change{s.end, -s.size})
	}
	// Within one second, endings come first.
	slices.SortFunc(changes, func(a, b change) int { return cmp.Or(cmp.Compare(a.at, b.at), a.by-b.by) })
	inUse := 0
	for _, c := range changes {
		inUse += c.by
		if inUse > most {
			most, at = inUse, c.at
		}
	}
	return most, at
}

// audit checks a schedule with nothing but the log.
func (l *Log) audit(starts []int64) error {
	if len(starts) != len(l.jobs) {
		return fmt.Errorf("there are %d starts for %d jobs", len(starts), len(l.jobs))
	}
	spans := make([]span, len(l.jobs))
	for i, j := range l.jobs {
		switch {
		case starts[i] == never:
			return fmt.Errorf("job %s never starts", j.id)
		case starts[i] < j.submit:
			return fmt.Errorf("job %s starts at %d, before it is submitted at %d", j.id, starts[i], j.submit)
		}
		spans[i] = span{start: starts[i], end: starts[i] + j.run, size: j.size}
	}
	most, at := peak(spans)
	if most > l.processors {
		return fmt.Errorf("%d processors are in use at %d, and the machine has %d", most, at, l.processors)
	}
	return nil
}
