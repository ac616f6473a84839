package store

import (
	"context"
	"fmt"
	"time"

	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"
)

const (
	maxTries = 6
	pageKeys = 64
)

// write applies ops if w still leads. They must be safe to apply twice.
func (w *Writer) write(ctx context.Context, ops ...clientv3.Op) error {
	if err := w.store.checkDisk(diskFloor); err != nil {
		return err
	}
	_, err := w.fenced(ctx, true, ops...)
	if isNoSpace(err) {
		if err := w.store.reclaim(ctx); err != nil {
			return err
		}
		_, err = w.fenced(ctx, true, ops...)
	}
	if isNoSpace(err) {
		return w.store.errOverQuota()
	}
	return err
}

// fenced runs one transaction on the condition that the leader's key is as w last wrote it.
//
// A write that timed out may land at any later time, when it could undo newer
// ones. So it is not sent again until the key has been rewritten, which the
// stray write's condition can never meet. If that fails, the term ends.
func (w *Writer) fenced(ctx context.Context, writes bool, ops ...clientv3.Op) (*clientv3.TxnResponse, error) {
	key := w.key(leaderKey)
	mayStillLand := false
	for try := 0; ; {
		if w.term.Err() != nil {
			return nil, context.Cause(w.term)
		}
		condition, then := clientv3.Compare(clientv3.ModRevision(key), "=", w.fence.Load()), ops
		if mayStillLand {
			condition = clientv3.Compare(clientv3.CreateRevision(key), "=", w.elected)
			then = []clientv3.Op{clientv3.OpPut(key, w.address, clientv3.WithLease(w.lease))}
		}
		tryCtx, cancel := context.WithTimeout(ctx, time.Duration(try+1)*2*time.Second)
		stop := context.AfterFunc(w.term, cancel)
		got, err := w.store.client.Txn(tryCtx).If(condition).Then(then...).Else(clientv3.OpGet(key)).Commit()
		stop()
		cancel()

		switch {
		case err == nil && got.Succeeded && mayStillLand:
			w.fence.Store(got.Header.Revision)
			mayStillLand = false
		case err == nil && got.Succeeded:
			return got, nil
		case err == nil:
			kvs := got.Responses[0].GetResponseRange().Kvs
			if len(kvs) > 0 && kvs[0].CreateRevision == w.elected {
				w.fence.Store(kvs[0].ModRevision) // another of w's calls moved it
			} else {
				w.end(ErrDeposed)
			}
		case isNoSpace(err) && !mayStillLand:
			return nil, err
		default:
			mayStillLand = writes
			try++
			if try < maxTries && isTransient(err) && pause(ctx, 10*time.Millisecond<<try) {
				continue
			}
			if !writes && ctx.Err() != nil {
				return nil, context.Cause(ctx)
			}
			w.end(fmt.Errorf("%w: %s: %w", ErrDeposed, w.store.place(), err))
		}
	}
}

// get reads behind the fence, so that it never sees a later leader's merge half done.
func (w *Writer) get(ctx context.Context, key string, options ...clientv3.OpOption) ([]*mvccpb.KeyValue, error) {
	got, err := w.fenced(ctx, false, clientv3.OpGet(key, options...))
	if err != nil {
		return nil, err
	}
	return got.Responses[0].GetResponseRange().Kvs, nil
}

// each visits the keys under prefix in order, a page at a time.
func (w *Writer) each(ctx context.Context, prefix string, visit func(*mvccpb.KeyValue) error, options ...clientv3.OpOption) error {
	options = append([]clientv3.OpOption{clientv3.WithRange(clientv3.GetPrefixRangeEnd(prefix)), clientv3.WithLimit(pageKeys)}, options...)
	for from := prefix; ; {
		page, err := w.get(ctx, from, options...)
		if err != nil {
			return err
		}
		for _, kv := range page {
			if err := visit(kv); err != nil {
				return err
			}
		}
		if len(page) < pageKeys {
			return nil
		}
		from = string(page[len(page)-1].Key) + "\x00"
	}
}
