package store

import (
	"context"
	"errors"
	"fmt"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
)

const (
	// leaseTime is how long a dead leader keeps its place. An election within etcd starts it afresh.
	leaseTime    = 5 * time.Second
	renewEvery   = 500 * time.Millisecond
	renewTimeout = 1500 * time.Millisecond
	askTimeout   = 3 * time.Second
)

// Campaign waits until this server leads, and publishes its address. Until then
// it tells follow the address of whoever does, or "" when that one has gone.
// After an error the caller may campaign again, unless it is ErrUnusable.
func (s *Store) Campaign(ctx context.Context, address string, follow func(leader string)) (*Writer, error) {
	for {
		askCtx, cancel := context.WithTimeout(ctx, askTimeout)
		got, err := s.client.Get(askCtx, s.prefix+leaderKey)
		cancel()
		if err != nil {
			return nil, s.explain(err)
		}
		// Embedded, the directory's lock shows that whoever left the key is dead.
		if len(got.Kvs) > 0 && s.etcd == nil {
			follow(string(got.Kvs[0].Value))
			s.awaitChange(ctx, s.prefix+leaderKey, got.Header.Revision)
			continue
		}
		follow("")
		if w, err := s.claim(ctx, address); w != nil || err != nil {
			return w, err
		}
	}
}

// awaitChange returns when a key under prefix changes, and after a second in
// any case: a watch on a member that is cut off stays silent.
func (s *Store) awaitChange(ctx context.Context, prefix string, after int64) {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	select {
	case change := <-s.client.Watch(ctx, prefix, clientv3.WithPrefix(), clientv3.WithRev(after+1)):
		if len(change.Events) == 0 {
			pause(ctx, 100*time.Millisecond)
		}
	case <-ctx.Done():
	}
}

// claim takes the leader's key. It returns nil if another server has it.
func (s *Store) claim(ctx context.Context, address string) (*Writer, error) {
	if err := s.checkDisk(diskFloor); err != nil {
		return nil, err
	}
	w, err := s.putLeader(ctx, address)
	if isNoSpace(err) {
		// A full etcd grants no lease, so making room cannot be left to a leader.
		if err := s.reclaim(ctx); err != nil {
			return nil, err
		}
		w, err = s.putLeader(ctx, address)
	}
	if err != nil {
		return nil, s.explain(err)
	}
	if w != nil && s.etcd == nil {
		w.background.Go(w.renew)
	}
	return w, nil
}

func (s *Store) putLeader(ctx context.Context, address string) (*Writer, error) {
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	key, lease := s.prefix+leaderKey, clientv3.NoLease
	if s.etcd != nil {
		if _, err := s.client.Delete(ctx, key); err != nil {
			return nil, err
		}
	} else {
		granted, err := s.client.Grant(ctx, int64(leaseTime/time.Second))
		if err != nil {
			return nil, err
		}
		lease = granted.ID
	}
	put, err := s.client.Txn(ctx).If(absent(key)).Then(clientv3.OpPut(key, address, clientv3.WithLease(lease))).Commit()
	if err != nil || !put.Succeeded {
		s.revoke(lease)
		return nil, err
	}
	w := &Writer{store: s, address: address, lease: lease, elected: put.Header.Revision, wake: make(chan struct{}, 1)}
	w.fence.Store(w.elected)
	w.term, w.end = context.WithCancelCause(context.Background())
	return w, nil
}

// revoke lets the next leader in at once. If it fails, the lease runs out by itself.
func (s *Store) revoke(lease clientv3.LeaseID) {
	if lease != clientv3.NoLease {
		ctx, cancel := context.WithTimeout(context.Background(), renewTimeout)
		defer cancel()
		_, _ = s.client.Revoke(ctx, lease)
	}
}

// renew keeps the lease. Each try is a call of its own, so that one silent member
// cannot use up the lease. Safety rests on the fence, not on this clock.
func (w *Writer) renew() {
	for renewed := time.Now(); pause(w.term, renewEvery); {
		ctx, cancel := context.WithTimeout(w.term, renewTimeout)
		_, err := w.store.client.KeepAliveOnce(ctx, w.lease)
		cancel()
		if err == nil {
			renewed = time.Now()
		} else if errors.Is(err, rpctypes.ErrLeaseNotFound) || time.Since(renewed) > leaseTime {
			w.end(fmt.Errorf("%w: it could not renew its lease: %w", ErrDeposed, err))
		}
	}
}

// Term is done when w can write no more. Its cause says why.
func (w *Writer) Term() context.Context { return w.term }

// Resign ends the term and waits for w's background work. Every Writer needs it.
func (w *Writer) Resign() {
	w.end(ErrDeposed)
	w.store.revoke(w.lease)
	w.background.Wait()
}
