package store

import (
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"strings"
	"sync"

	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"
)

// partSize keeps a transaction with two values far under etcd's 1.5 MiB, and
// bounds the hundred or so entries that etcd keeps in memory.
const partSize = 256 << 10

// The first byte of a value in the log or the base.
const (
	inline = 'i' // a packed batch follows
	staged = 's' // the id of its parts follows
)

var packSpace = sync.Pool{New: func() any { return new([]byte) }}

// stage returns the value that stands for b. A large batch is first written in
// parts, which count for nothing until that value is put.
func (w *Writer) stage(ctx context.Context, b *Batch) (string, error) {
	space := packSpace.Get().(*[]byte)
	defer packSpace.Put(space)
	packed := b.pack(*space)
	*space = packed
	if len(packed) <= partSize {
		return string(inline) + string(packed), nil
	}
	id, n := rand.Text(), 0
	for part := range slices.Chunk(packed, partSize) {
		if err := w.write(ctx, clientv3.OpPut(fmt.Sprintf("%s%s/%08x", w.key(partKeys), id, n), string(part))); err != nil {
			return "", err
		}
		n++
	}
	return string(staged) + id, nil
}

// fetch adds to a batch the records that a value of the log or the base stands for. If that was staged, it returns the id of its parts.
func (w *Writer) fetch(ctx context.Context, kv *mvccpb.KeyValue, into *Batch) (parts string, err error) {
	var packed []byte
	switch {
	case len(kv.Value) > 0 && kv.Value[0] == inline:
		packed = kv.Value[1:]
	case len(kv.Value) > 0 && kv.Value[0] == staged:
		parts = string(kv.Value[1:])
		err := w.each(ctx, w.key(partKeys)+parts+"/", func(part *mvccpb.KeyValue) error {
			packed = append(packed, part.Value...)
			return nil
		})
		if err != nil {
			return "", err
		}
	}
	if err := into.unpack(packed); err != nil {
		return "", w.store.errDamaged(fmt.Errorf("%s: %w", kv.Key, err))
	}
	return parts, nil
}

func (w *Writer) deleteParts(ctx context.Context, ids []string) error {
	for _, id := range ids {
		if id == "" {
			continue
		}
		if err := w.write(ctx, clientv3.OpDelete(w.key(partKeys)+id+"/", clientv3.WithPrefix())); err != nil {
			return err
		}
	}
	return nil
}

// clearParts deletes the parts that earlier writers staged and nothing uses.
func (w *Writer) clearParts(ctx context.Context, used map[string]bool) error {
	var unused []string
	err := w.each(ctx, w.key(partKeys), func(kv *mvccpb.KeyValue) error {
		name := strings.TrimPrefix(string(kv.Key), w.key(partKeys))
		id, _, _ := strings.Cut(name, "/")
		if !used[id] {
			unused = append(unused, id)
		}
		return nil
	}, clientv3.WithKeysOnly())
	if err != nil {
		return err
	}
	return w.deleteParts(ctx, slices.Compact(unused))
}
