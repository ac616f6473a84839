package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"connectrpc.com/connect"

	"github.com/berth/berth/internal/agent/driver/supervisor"
	agentv1 "github.com/berth/berth/internal/api/berth/agent/v1"
	"github.com/berth/berth/internal/api/berth/agent/v1/agentv1connect"
	"github.com/berth/berth/internal/archive"
)

const (
	// tidyHeartbeats is how many heartbeats pass between two looks at the cache.
	tidyHeartbeats = 10
	// missingHeartbeats is how long a leader that lacks an upload has to get it from a follower.
	missingHeartbeats = 25
)

// uploadCache has the archives that the node has fetched, so that each is sent to it once.
// One goes when the server has removed its own, or else as the least recently used.
type uploadCache struct {
	dir string

	mu sync.Mutex
	// turns has a channel for each archive that an instance is supplying, closed when it is done.
	turns map[archive.Key]chan struct{}
}

func openUploadCache(dir string) *uploadCache {
	archive.RemoveDrafts(dir)
	return &uploadCache{dir: dir, turns: map[archive.Key]chan struct{}{}}
}

func (c *uploadCache) path(key archive.Key) string { return filepath.Join(c.dir, string(key)) }

// withTurn lets one caller at a time deal with an archive. Each turn ends with its session.
func (c *uploadCache) withTurn(key archive.Key, use func() error) error {
	c.mu.Lock()
	for c.turns[key] != nil {
		earlier := c.turns[key]
		c.mu.Unlock()
		<-earlier
		c.mu.Lock()
	}
	turn := make(chan struct{})
	c.turns[key] = turn
	c.mu.Unlock()
	defer func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		delete(c.turns, key)
		close(turn)
	}()
	return use()
}

// supplyUploads begins to supply those of some instances that wait for one.
func (s *session) supplyUploads(ctx context.Context, ids []string) {
	for _, id := range ids {
		p := s.ledger.table.Get(id)
		if p == nil || p.Status().Started || p.Status().Outcome != nil {
			continue
		}
		key := p.Spec().Upload
		if key != "" {
			s.work.Go(func() { s.supply(ctx, id, p, key) })
		}
	}
}

// supply tries until the instance has its archive, or has ended, or the session has. The next session goes on.
func (s *session) supply(ctx context.Context, id string, p *supervisor.Process, key archive.Key) {
	for missing := 0; ctx.Err() == nil && p.Status().Outcome == nil; {
		err := s.uploads.withTurn(key, func() error {
			now := time.Now()
			if os.Chtimes(s.uploads.path(key), now, now) != nil {
				if err := s.fetch(ctx, id, key); err != nil {
					return err
				}
			}
			return p.SupplyUpload(s.uploads.path(key))
		})
		if connect.CodeOf(err) == connect.CodeNotFound {
			missing++
		}
		_, remote := errors.AsType[*connect.Error](err)
		switch {
		case err == nil || ctx.Err() != nil:
			return
		case missing > missingHeartbeats, connect.CodeOf(err) == connect.CodePermissionDenied, errors.Is(err, archive.ErrMismatch):
			err = p.FailUpload(errors.New(cause(err)), false)
		case !remote:
			err = p.FailUpload(fmt.Errorf("storing its upload: %w", err), true)
		}
		if err == nil {
			return
		}
		s.log.Warn("an instance waits for its upload", "instance", id, "why", cause(err))
		select {
		case <-time.After(s.heartbeat):
		case <-ctx.Done():
		}
	}
}

func (s *session) fetch(ctx context.Context, id string, key archive.Key) error {
	return s.call(s.server, *s.credential.Load(), func(client agentv1connect.AgentServiceClient) error {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		pieces, err := client.FetchUpload(ctx, &agentv1.FetchUploadRequest{Instance: id})
		if err != nil {
			return err
		}
		err = archive.Save(s.uploads.dir, key, &fetchReader{pieces: pieces})
		cancel() // or Close would read the stream to its end
		pieces.Close()
		return err
	})
}

type fetchReader struct {
	pieces *connect.ServerStreamForClient[agentv1.FetchUploadResponse]
	rest   []byte
}

func (r *fetchReader) Read(p []byte) (int, error) {
	for len(r.rest) == 0 {
		if !r.pieces.Receive() {
			return 0, cmp.Or(r.pieces.Err(), io.EOF)
		}
		r.rest = r.pieces.Msg().GetData()
	}
	n := copy(p, r.rest)
	r.rest = r.rest[n:]
	return n, nil
}

// tidyUploads keeps the cache, and ended instances' copies, each within the budget.
func (s *session) tidyUploads(ctx context.Context) {
	for {
		select {
		case <-time.After(tidyHeartbeats * s.heartbeat):
		case <-ctx.Done():
			return
		}
		entries, err := os.ReadDir(s.uploads.dir)
		if err != nil {
			continue // there has never been an upload
		}
		budget := s.ledger.table.UploadBudget()
		s.trimCopies(ctx, s.pruneCache(ctx, entries, budget), budget)
	}
}

// pruneCache returns the archives that stay.
func (s *session) pruneCache(ctx context.Context, entries []fs.DirEntry, budget int64) map[archive.Key]bool {
	var cached []fs.FileInfo
	request := &agentv1.CheckUploadsRequest{}
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && archive.Key(info.Name()).IsValid() {
			cached = append(cached, info)
			request.Keys = append(request.Keys, info.Name())
		}
	}
	removed := map[string]bool{}
	if len(cached) > 0 {
		// Without an answer, none counts as removed.
		_ = s.call(s.server, *s.credential.Load(), func(client agentv1connect.AgentServiceClient) error {
			reply, err := client.CheckUploads(ctx, request)
			for _, key := range reply.GetRemoved() {
				removed[key] = true
			}
			return err
		})
	}
	slices.SortFunc(cached, func(a, b fs.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	kept := map[archive.Key]bool{}
	for _, info := range cached {
		key := archive.Key(info.Name())
		if !removed[info.Name()] && info.Size() <= budget {
			budget -= info.Size()
			kept[key] = true
			continue
		}
		_ = s.uploads.withTurn(key, func() error { return os.Remove(s.uploads.path(key)) }) // the next look tries again
	}
	return kept
}

// trimCopies trims those of archives that have left the cache, and the oldest of the rest.
func (s *session) trimCopies(ctx context.Context, cached map[archive.Key]bool, budget int64) {
	ended := slices.DeleteFunc(slices.Collect(maps.Values(s.ledger.table.All())), func(p *supervisor.Process) bool { return p.Status().Outcome == nil })
	slices.SortFunc(ended, func(a, b *supervisor.Process) int { return b.Status().Outcome.Ended.Compare(a.Status().Outcome.Ended) })
	for _, p := range ended {
		key, size, ok := p.UploadCopy()
		switch {
		case !ok:
		case cached[key] && size <= budget:
			budget -= size
		default:
			if err := p.TrimUpload(ctx); err != nil && ctx.Err() == nil {
				s.log.Debug("an ended instance's copy of its upload could not all be removed", "error", err)
			}
		}
	}
}
