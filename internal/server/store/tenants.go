package store

import (
	"context"
	"errors"
	"strings"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
)

// Compacting, defragmenting and disarming act on a whole etcd: the first drops the
// history of every key, the second stalls every client, and the third overrules
// whoever looks after it. Berth does them only if it is told that it may, or sees
// that it is alone. It looks afresh each time, as a tenant may come on any day.

// sharedError says why Berth leaves an etcd's maintain to others.
type sharedError string

func (e sharedError) Error() string { return string(e) }

const (
	errOtherKeys    sharedError = "it holds keys that are not this cluster's"
	errOtherHistory sharedError = "its history has changes that are not this cluster's"
	errCannotSee    sharedError = "Berth's etcd user may not read every key, to see whether others use it"
	errNotPermitted sharedError = "Berth's etcd user lacks the root role"
)

// The keys that are a cluster's own, beside dataKeys. The prefix alone does not
// tell, since another cluster's may lie within it, as /berth/lab does in /berth.
var singleKeys = []string{formatKey, leaderKey, restoringKey}

func (s *Store) owns(key string) bool {
	for _, name := range singleKeys {
		if key == s.prefix+name {
			return true
		}
	}
	return strings.HasPrefix(key, s.prefix+dataKeys)
}

// compactable returns a revision up to which Berth may drop history, or a sharedError.
// A tenant that comes after the look writes later revisions, and so loses nothing.
func (s *Store) compactable(ctx context.Context) (revision int64, err error) {
	if s.etcd != nil || s.config.MayCompact {
		now, err := s.client.Get(ctx, s.prefix+formatKey)
		if err != nil {
			return 0, err
		}
		return now.Header.Revision, nil
	}
	if revision, err = s.checkKeys(ctx); err != nil {
		return 0, err
	}
	return revision, s.checkHistory(ctx, revision)
}

// checkKeys returns the present revision, if every key in etcd is then this cluster's.
// It uses no transaction, as an older etcd that is full refuses even one that only reads.
func (s *Store) checkKeys(ctx context.Context) (revision int64, err error) {
	all, err := s.client.Get(ctx, "", clientv3.WithPrefix(), clientv3.WithCountOnly())
	if errors.Is(err, rpctypes.ErrPermissionDenied) {
		return 0, errCannotSee
	}
	if err != nil {
		return 0, err
	}
	revision, others := all.Header.Revision, all.Count
	for _, name := range append([]string{dataKeys}, singleKeys...) {
		options := []clientv3.OpOption{clientv3.WithRev(revision), clientv3.WithCountOnly()}
		if name == dataKeys {
			options = append(options, clientv3.WithPrefix())
		}
		own, err := s.client.Get(ctx, s.prefix+name, options...)
		if err != nil {
			return 0, err
		}
		others -= own.Count
	}
	if others > 0 {
		return 0, errOtherKeys
	}
	return revision, nil
}

// checkHistory makes sure that this cluster wrote every revision that etcd still
// keeps, up to last. That finds the tenants that have no key just now, such as a
// lock or a queue, and those that a namespacing proxy hides.
func (s *Store) checkHistory(ctx context.Context, last int64) error {
	if s.foreign > 0 {
		// A replay is costly for etcd, so none is asked for while the last find is still there.
		_, err := s.client.Get(ctx, s.prefix+formatKey, clientv3.WithRev(s.foreign-1), clientv3.WithCountOnly())
		if err == nil {
			return errOtherHistory
		}
		if !errors.Is(err, rpctypes.ErrCompacted) {
			return err
		}
		s.foreign = 0
	}
	s.vetted = max(s.vetted, 1) // an empty etcd is at revision 1
	for s.vetted < last {
		if err := s.replay(ctx, last); err != nil {
			return err
		}
	}
	return nil
}

// replay moves s.vetted on towards last. It stops early where history has been compacted.
func (s *Store) replay(ctx context.Context, last int64) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	history := s.client.Watch(ctx, "", clientv3.WithPrefix(), clientv3.WithRev(s.vetted+1))
	for s.vetted < last {
		var batch clientv3.WatchResponse
		select {
		case batch = <-history:
		case <-time.After(reachTimeout):
			return errors.New("etcd did not show all of its history")
		}
		if batch.CompactRevision > s.vetted {
			s.vetted = batch.CompactRevision
			return nil
		}
		if len(batch.Events) == 0 {
			return errors.Join(errors.New("etcd stopped showing its history"), batch.Err(), ctx.Err())
		}
		for _, event := range batch.Events {
			revision := event.Kv.ModRevision
			// Every revision changes some key, so a gap is a change that Berth is not shown.
			if !s.owns(string(event.Kv.Key)) || revision > s.vetted+1 {
				s.foreign = min(revision, s.vetted+1)
				return errOtherHistory
			}
			s.vetted = revision
		}
	}
	return nil
}

// noteSharing remembers how the last try to compact ended, and logs what an admin should know.
func (s *Store) noteSharing(err error) {
	why, shared := errors.AsType[sharedError](err)
	if err != nil && !shared {
		return
	}
	was := s.sharing.Swap(&why)
	if shared && (was == nil || *was != why) {
		s.log.Warn("not compacting etcd, which will fill unless something else does", "why", why, "fix", why.fix())
	}
}

func (e sharedError) fix() string {
	const own = "run etcd with --auto-compaction-retention"
	if e == errNotPermitted {
		return own + ", or grant that role"
	}
	return own + ", or Berth with --etcd-compact if nobody there needs history"
}
