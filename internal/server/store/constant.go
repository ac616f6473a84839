package store

import (
	"bytes"
	"context"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
)

// Constant returns a value that is made by whichever server asks first, and that
// every server can read without leading. Backups hold constants too.
func (s *Store) Constant(ctx context.Context, name string, create func() ([]byte, error)) ([]byte, error) {
	return s.putIfAbsent(ctx, constantKeys+name, create)
}

// SwapConstant replaces a constant if it is still old, and reports whether it was.
func (s *Store) SwapConstant(ctx context.Context, name string, old, next []byte) (bool, error) {
	ctx, cancel := context.WithTimeout(ctx, reachTimeout)
	defer cancel()
	key := s.prefix + constantKeys + name
	unchanged := clientv3.Compare(clientv3.Value(key), "=", string(old))
	got, err := s.client.Txn(ctx).If(unchanged).Then(clientv3.OpPut(key, string(next))).Commit()
	if err != nil {
		return false, s.explain(err)
	}
	return got.Succeeded, nil
}

// WatchConstant calls changed whenever a constant is not what current gives,
// until ctx ends. It outlasts etcd's failures.
func (s *Store) WatchConstant(ctx context.Context, name string, current func() []byte, changed func()) {
	key := s.prefix + constantKeys + name
	for ctx.Err() == nil {
		askCtx, cancel := context.WithTimeout(ctx, askTimeout)
		got, err := s.client.Get(askCtx, key)
		cancel()
		if err != nil || len(got.Kvs) == 0 {
			pause(ctx, 100*time.Millisecond)
			continue
		}
		if !bytes.Equal(got.Kvs[0].Value, current()) {
			changed()
		}
		s.awaitChange(ctx, key, got.Header.Revision)
	}
}
