package cluster

import (
	"slices"
)

// Page picks part of a listing. The slices and maps that a listing shares with
// the cluster are never changed, and the caller must not change them either.
type Page struct {
	// After is the next that the last page came with, or "" for the first.
	After string
	// Limit of 0 is no limit.
	Limit int
}

// isFull ends a page early if its items have been costly to explain.
func (p Page) isFull(length int, slice Slice) bool {
	return p.Limit > 0 && (length >= p.Limit || length > 0 && slice.Over())
}

// within returns the page's part of some sorted names, and the next page's After.
func (p Page) within(names []string) (part []string, next string) {
	if at, found := slices.BinarySearch(names, p.After); found {
		part = names[at+1:]
	} else {
		part = names[at:]
	}
	if p.Limit > 0 && len(part) > p.Limit {
		return part[:p.Limit], part[p.Limit-1]
	}
	return part, ""
}
