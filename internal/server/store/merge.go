package store

import (
	"context"
	"slices"
	"strconv"
	"time"

	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"
)

const (
	chunkSize = 128 << 10 // before compression; one large record may make a chunk larger
	// compactEvery bounds, in chunks, the history that one merge leaves in etcd.
	compactEvery = 128
)

// mergeDue lets the log grow with the base. A merge may rewrite every chunk, and
// this keeps its cost in proportion to what was committed.
func (w *Writer) mergeDue() bool {
	chunks := w.chunks.Load()
	return w.logSize.Load() >= max(2<<20, chunks*chunkSize/4) ||
		w.revision.Load()-w.merged.Load() >= uint64(4096+16*chunks)
}

// awaitLull lets a large change finish before the log is merged, if that takes only a few seconds and little of the quota. Its
// commits would wait behind the merge, and it often writes a record several times, of which the merge then sees only the last.
func (w *Writer) awaitLull() {
	const step, mostSteps, burst = 50 * time.Millisecond, 60, 256 << 10
	for range mostSteps {
		before := w.logSize.Load()
		isPressing := w.Room() != nil || before > w.store.config.Quota/32
		if isPressing || !pause(w.term, step) || w.logSize.Load()-before < burst {
			return
		}
		w.measure()
	}
}

// merge moves the log, as far as it is committed, into the base.
func (w *Writer) merge(ctx context.Context) error {
	w.base.Lock()
	defer w.base.Unlock()
	log, err := w.readLog(ctx, w.revision.Load())
	if err != nil || log.last == w.merged.Load() {
		return err
	}
	if err := w.rewriteBase(ctx, log.records); err != nil {
		return err
	}
	err = w.write(ctx,
		clientv3.OpDelete(w.key(logKeys), clientv3.WithRange(w.logKey(log.last+1))),
		clientv3.OpPut(w.key(mergedKey), strconv.FormatUint(log.last, 10)))
	if err != nil {
		w.end(err) // it may have landed, and then w.merged is wrong
		return err
	}
	w.merged.Store(log.last)
	w.logSize.Add(-log.size)
	return w.deleteParts(ctx, log.parts)
}

// rewriteBase applies changes to the chunks that they touch, and uses them up.
func (w *Writer) rewriteBase(ctx context.Context, changes *sorted) error {
	m := merger{w: w, changes: changes}
	err := w.each(ctx, w.key(baseKeys), func(kv *mvccpb.KeyValue) error {
		m.ahead = append(m.ahead, string(kv.Key[len(w.key(baseKeys)):]))
		return nil
	}, clientv3.WithKeysOnly())
	if err != nil {
		return err
	}
	w.chunks.Store(int64(len(m.ahead)))
	for !changes.isEmpty() {
		for len(m.ahead) > 1 && m.ahead[1] <= string(changes.first().key) {
			m.ahead = m.ahead[1:]
		}
		if err := m.rewriteRun(ctx); err != nil {
			return err
		}
	}
	return nil
}

// A merger walks the base in key order. A chunk is stored under its first key,
// and chunks never overlap. Each transaction keeps that true and keeps every
// record that the log does not mention, so none needs room for a second base.
type merger struct {
	w       *Writer
	changes *sorted  // not yet merged
	ahead   []string // the chunks not yet opened
	// old is what is not yet merged of the open chunk.
	chunk, old Batch

	out      Batch
	changed  bool     // out differs from the records that were read into it
	replaced []string // the chunks that out and old take the place of
	parts    []string // and their parts
	written  int
}

// rewriteRun merges the next chunk, and takes in its successors while the result is small.
func (m *merger) rewriteRun(ctx context.Context) error {
	for {
		if err := m.open(ctx); err != nil {
			return err
		}
		for m.hasNext() {
			if m.out.Size() >= chunkSize {
				if err := m.flush(ctx); err != nil {
					return err
				}
			}
			m.step()
		}
		small := m.changed && m.out.Size() > 0 && m.out.Size() < chunkSize/4
		if !small || len(m.ahead) == 0 || len(m.replaced) == pageKeys {
			return m.flush(ctx)
		}
	}
}

func (m *merger) open(ctx context.Context) error {
	if len(m.ahead) == 0 {
		return nil
	}
	kvs, err := m.w.get(ctx, m.w.key(baseKeys)+m.ahead[0])
	if err != nil {
		return err
	}
	if len(kvs) == 0 {
		return m.w.store.errDamaged("the chunk " + m.ahead[0] + " is missing")
	}
	m.chunk.Reset()
	parts, err := m.w.fetch(ctx, kvs[0], &m.chunk)
	m.old, m.parts = m.chunk, append(m.parts, parts)
	m.replaced, m.ahead = append(m.replaced, m.ahead[0]), m.ahead[1:]
	return err
}

// hasNext reports whether any record comes before the next chunk.
func (m *merger) hasNext() bool {
	return m.old.Size() > 0 || !m.changes.isEmpty() && (len(m.ahead) == 0 || string(m.changes.first().key) < m.ahead[0])
}

func (m *merger) step() {
	e, changed := m.changes.takeWith(&m.old)
	m.changed = m.changed || changed
	if e.value != nil {
		m.out.reserve(len(e.encoded))
		m.out.data = append(m.out.data, e.encoded...)
	}
}

// flush swaps the chunks that were opened for out and for what is left of old, in one transaction.
func (m *merger) flush(ctx context.Context) error {
	if !m.changed && m.old.Size() == 0 {
		m.out.Reset()
		m.replaced, m.parts = nil, nil
		return nil
	}
	var ops []clientv3.Op
	gone, parts, added := m.replaced, m.parts, -len(m.replaced)
	m.replaced, m.parts = nil, nil
	put := func(b *Batch) (key, value string, err error) {
		key = string(firstEntry(b.data).key)
		value, err = m.w.stage(ctx, b)
		ops, added = append(ops, clientv3.OpPut(m.w.key(baseKeys)+key, value)), added+1
		gone = slices.DeleteFunc(gone, func(k string) bool { return k == key }) // etcd takes no key twice
		return key, value, err
	}
	if m.out.Size() > 0 {
		if _, _, err := put(&m.out); err != nil {
			return err
		}
	}
	if m.old.Size() > 0 {
		key, value, err := put(&m.old)
		if err != nil {
			return err
		}
		m.replaced = []string{key}
		if value[0] == staged {
			m.parts = []string{value[1:]}
		}
	}
	for _, key := range gone {
		ops = append(ops, clientv3.OpDelete(m.w.key(baseKeys)+key))
	}
	if err := m.w.write(ctx, ops...); err != nil {
		return err
	}
	m.w.chunks.Add(int64(added))
	m.out.Reset()
	m.changed = false
	if m.written++; m.written%compactEvery == 0 {
		m.w.compactAndShrink()
	}
	return m.w.deleteParts(ctx, parts)
}
