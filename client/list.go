package client

import (
	"iter"
	"time"

	berthv1 "github.com/berth/berth/api/berth/v1"
	"github.com/berth/berth/internal/wire"
	"github.com/berth/berth/report"
)

// Filter narrows a list of jobs or instances, on the server. Zero fields pass all.
type Filter struct {
	Owner string
	// Mine passes only the caller's.
	Mine bool
	// States passes those in any of these.
	States []report.State
	// Since passes those that are live, or ended within this time.
	Since time.Duration
}

// IsZero reports whether f passes all.
func (f Filter) IsZero() bool { return f.Owner == "" && !f.Mine && len(f.States) == 0 && f.Since == 0 }

func (f Filter) encode() *berthv1.Filter {
	if f.IsZero() {
		return nil
	}
	return &berthv1.Filter{Owner: f.Owner, Mine: f.Mine, States: wire.Each(f.States, wire.EncodeState), Since: wire.EncodeDuration(f.Since)}
}

// pages yields the items of each page in turn. After an error it ends.
func pages[T any](fetch func(token string) (items []T, next string, err error)) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		for token := ""; ; {
			items, next, err := fetch(token)
			if err != nil {
				var zero T
				yield(zero, err)
				return
			}
			for _, item := range items {
				if !yield(item, nil) {
					return
				}
			}
			if token = next; token == "" {
				return
			}
		}
	}
}

// Collect gathers a whole list. The result is empty, not nil, if the list is.
func Collect[T any](list iter.Seq2[T, error]) ([]T, error) {
	items := []T{}
	for item, err := range list {
		if err != nil {
			return nil, err
		}
		items = append(items, item)
	}
	return items, nil
}
