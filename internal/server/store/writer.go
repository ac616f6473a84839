package store

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync"
	"sync/atomic"

	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"
)

// Writer is one term as the leader. It never recovers from a failed write: the
// term ends, and the next one loads whatever was stored, so memory and the store
// cannot drift apart. Call Load first.
// Calls of Load and Commit must not overlap.
type Writer struct {
	store   *Store
	address string
	lease   clientv3.LeaseID
	elected int64        // etcd's revision when the leader's key was made
	fence   atomic.Int64 // and when it was last written, as far as w knows

	term       context.Context
	end        context.CancelCauseFunc
	background sync.WaitGroup
	started    sync.Once
	wake       chan struct{} // wakes maintain

	// base is held to read or change the base, and to shorten the log.
	base       sync.Mutex
	chunks     atomic.Int64  // in the base
	merged     atomic.Uint64 // the last batch that has left the log
	revision   atomic.Uint64 // the last batch committed
	logSize    atomic.Int64  // bytes in the log, before compression
	nearlyFull atomic.Pointer[error]
}

func (w *Writer) key(name string) string { return w.store.prefix + name }

func (w *Writer) logKey(revision uint64) string {
	return fmt.Sprintf("%s%016x", w.key(logKeys), revision)
}

// Revision numbers the last commit. It rises by one with each, across terms.
func (w *Writer) Revision() uint64 { return w.revision.Load() }

// Commit makes all of b durable, or none of it. Any error ends the term. After ErrFull
// b is not stored; after another error, only the next term's Load can tell.
func (w *Writer) Commit(b *Batch) error {
	key := w.logKey(w.revision.Load() + 1)
	value, err := w.stage(w.term, b)
	if err == nil {
		err = w.write(w.term, clientv3.OpPut(key, value))
	}
	if errors.Is(err, ErrFull) {
		// etcd applies the write that crosses its quota, and then reports failure.
		kvs, readErr := w.get(w.term, key, clientv3.WithKeysOnly())
		if readErr != nil || len(kvs) > 0 {
			err = readErr
		}
	}
	if err != nil {
		w.end(err)
		return err
	}
	w.revision.Add(1)
	after := w.logSize.Add(int64(b.Size()))
	before := after - int64(b.Size())
	if after/partSize != before/partSize || w.mergeDue() {
		select {
		case w.wake <- struct{}{}:
		default:
		}
	}
	return nil
}

// Confirm returns nil if no other server has led since w was elected, so that
// what w has in memory may be given as current.
func (w *Writer) Confirm() error {
	if w.store.etcd != nil {
		return context.Cause(w.term)
	}
	_, err := w.get(w.term, w.key(leaderKey), clientv3.WithKeysOnly())
	return err
}

// Load visits every record once, in order of key. A value that is kept keeps its whole chunk, or the whole log, in memory.
func (w *Writer) Load(visit func(key string, value []byte) error) error {
	w.base.Lock()
	defer w.base.Unlock()
	if kvs, err := w.get(w.term, w.key(restoringKey)); err != nil {
		return err
	} else if len(kvs) > 0 {
		return w.store.errHalfRestored()
	}
	// A newer Berth may have led since this one opened the store.
	if kvs, err := w.get(w.term, w.key(formatKey)); err != nil {
		return err
	} else if len(kvs) == 0 {
		return w.store.errDamaged("its keys were deleted")
	} else if err := w.raiseFormat(string(kvs[0].Value)); err != nil {
		return err
	}
	if kvs, err := w.get(w.term, w.key(mergedKey)); err != nil {
		return err
	} else if len(kvs) > 0 {
		merged, err := strconv.ParseUint(string(kvs[0].Value), 10, 64)
		if err != nil {
			return w.store.errDamaged(err)
		}
		w.merged.Store(merged)
	}

	log, err := w.readLog(w.term, ^uint64(0))
	if err != nil {
		return err
	}
	w.revision.Store(log.last)
	w.logSize.Store(log.size)
	used := map[string]bool{}
	for _, id := range log.parts {
		used[id] = true
	}
	chunks := int64(0)
	err = w.scan(w.term, log, visit, func(parts string) { used[parts], chunks = true, chunks+1 })
	if err != nil {
		return err
	}
	w.chunks.Store(chunks)
	if err := w.clearParts(w.term, used); err != nil {
		return err
	}
	w.started.Do(func() {
		w.measure()
		w.background.Go(w.maintain)
	})
	return nil
}

// overlay is the log, as far as its last batch. parts has the ids of those that were staged.
type overlay struct {
	records *sorted
	last    uint64
	size    int64
	parts   []string
}

var errEnough = errors.New("enough")

func (w *Writer) readLog(ctx context.Context, upTo uint64) (*overlay, error) {
	log := &overlay{last: w.merged.Load()}
	var all Batch
	all.reserve(int(w.logSize.Load()))
	err := w.each(ctx, w.key(logKeys), func(kv *mvccpb.KeyValue) error {
		if log.last == upTo {
			return errEnough
		}
		want := w.logKey(log.last + 1)
		if string(kv.Key) != want {
			return w.store.errDamaged(want + " is missing")
		}
		parts, err := w.fetch(ctx, kv, &all)
		log.last++
		if parts != "" {
			log.parts = append(log.parts, parts)
		}
		return err
	})
	if err != nil && !errors.Is(err, errEnough) {
		return nil, err
	}
	log.records, log.size = all.sorted(), int64(all.Size())
	return log, nil
}

// scan visits the base as log leaves it, and uses log up. It tells seen of each chunk's parts.
func (w *Writer) scan(ctx context.Context, log *overlay, visit func(string, []byte) error, seen func(parts string)) error {
	visitNext := func(chunk *Batch) error {
		e, _ := log.records.takeWith(chunk)
		if e.value == nil {
			return nil
		}
		return visit(string(e.key), e.value)
	}
	err := w.each(ctx, w.key(baseKeys), func(kv *mvccpb.KeyValue) error {
		var chunk Batch
		parts, err := w.fetch(ctx, kv, &chunk)
		seen(parts)
		for err == nil && chunk.Size() > 0 {
			err = visitNext(&chunk)
		}
		return err
	})
	for err == nil && !log.records.isEmpty() {
		err = visitNext(&Batch{})
	}
	return err
}
