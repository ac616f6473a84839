package store

import (
	"context"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
)

// Deposit hands a record to whichever server leads, and waits until it is taken.
// It rests on access to etcd alone, so a follower can use it to get its first token.
func (s *Store) Deposit(ctx context.Context, key string, value []byte) error {
	key = s.prefix + inboxKeys + key
	if _, err := s.client.Put(ctx, key, string(value)); err != nil {
		return s.explain(err)
	}
	for {
		askCtx, cancel := context.WithTimeout(ctx, askTimeout)
		got, err := s.client.Get(askCtx, key)
		cancel()
		if err == nil && len(got.Kvs) == 0 {
			return nil
		}
		if !pause(ctx, 20*time.Millisecond) {
			return s.explain(ctx.Err())
		}
	}
}

// Collect gives each deposit to take, and removes it once take returns nil.
// It returns when the term ends.
func (w *Writer) Collect(take func(key string, value []byte) error) {
	if w.store.etcd != nil {
		<-w.term.Done() // an embedded store has no followers
	}
	prefix := w.key(inboxKeys)
	for w.term.Err() == nil {
		got, err := w.fenced(w.term, false, clientv3.OpGet(prefix, clientv3.WithPrefix()))
		if err != nil {
			return
		}
		for _, kv := range got.Responses[0].GetResponseRange().Kvs {
			if take(string(kv.Key[len(prefix):]), kv.Value) == nil && w.write(w.term, clientv3.OpDelete(string(kv.Key))) != nil {
				return
			}
		}
		w.store.awaitChange(w.term, prefix, got.Header.Revision)
	}
}
