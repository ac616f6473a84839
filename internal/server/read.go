package server

import (
	"context"
	"encoding/base64"
	"errors"
	"time"

	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/internal/input/refusal"
	"github.com/berth/berth/internal/server/auth"
	"github.com/berth/berth/report"
)

const (
	usualPage   = 1000
	largestPage = 10_000
)

func caller(ctx context.Context) cluster.Caller {
	identity, _ := auth.FromContext(ctx)
	return identity.Caller()
}

// read takes a value from the committed state. Converting it is left to the
// caller, so that the one writer does as little as it can.
func read[T any](ctx context.Context, s *service, look func(*cluster.Cluster) (T, error)) (T, error) {
	var value T
	err := s.leader.Do(ctx, func(c *cluster.Cluster) (err error) {
		value, err = look(c)
		return err
	})
	return value, err
}

// longestAside bounds a question that is only part of an answer, so that others' long questions do not hold the answer up.
const longestAside = 2 * time.Second

var errAsideTooLong = errors.New("the server is busy with long questions")

// ask is read for a question that may take long. look may be run twice; see [leader.Leader.Ask].
func ask[T any](ctx context.Context, s *service, look func(*cluster.Cluster) (T, error)) (T, error) {
	var value T
	// A viewer's Caller has no name, and viewers must not share one place in the rotation.
	identity, _ := auth.FromContext(ctx)
	err := s.leader.Ask(ctx, identity.Name, func(c *cluster.Cluster) (err error) {
		value, err = look(c)
		return err
	})
	return value, err
}

type lister[T any] func(*cluster.Cluster, cluster.Page) (items []T, next string, err error)

type pageRequest interface {
	GetPageSize() int32
	GetPageToken() string
}

// readPage is read for one page of a list. It also gives the next page's token.
func readPage[T any](ctx context.Context, s *service, request pageRequest, list lister[T]) ([]T, string, error) {
	after, err := base64.RawURLEncoding.DecodeString(request.GetPageToken())
	if err != nil {
		return nil, "", refusal.New(refusal.Invalid, "pageToken: %.40q is not from this API; pass the last reply's nextPageToken as it is", request.GetPageToken())
	}
	var next string
	items, err := read(ctx, s, func(c *cluster.Cluster) (items []T, err error) {
		items, next, err = list(c, cluster.Page{After: string(after), Limit: pageSize(request.GetPageSize())})
		return items, err
	})
	return items, base64.RawURLEncoding.EncodeToString([]byte(next)), err
}

// readAll reads a whole list a page at a time, so that other requests run between.
func readAll[T any](ctx context.Context, s *service, list lister[T]) ([]T, error) {
	var all []T
	for page := (cluster.Page{Limit: usualPage}); ; {
		items, err := read(ctx, s, func(c *cluster.Cluster) (items []T, err error) {
			items, page.After, err = list(c, page)
			return items, err
		})
		if all = append(all, items...); err != nil || page.After == "" {
			return all, err
		}
	}
}

func allNodes(c *cluster.Cluster, page cluster.Page) ([]report.Node, string, error) {
	return nodesPage(c, "", page)
}

func nodesPage(c *cluster.Cluster, selector string, page cluster.Page) ([]report.Node, string, error) {
	if err := c.CheckFleetWhole(); err != nil {
		return nil, "", err
	}
	return c.Nodes(selector, page)
}

func pageSize(asked int32) int {
	if asked <= 0 {
		return usualPage
	}
	return min(int(asked), largestPage)
}

func invalid(err error) error { return refusal.New(refusal.Invalid, "%w", err) }

func missing(field, what string) error {
	return refusal.New(refusal.Invalid, "%s: it is missing; give %s", field, what)
}
