package store

import (
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"strings"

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

// stage returns the value that stands for b. A large batch is first written in
// parts, which count for nothing until that value is put.
func (w *Writer) stage(ctx context.Context, b *Batch) (string, error) {
	packed := b.pack()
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

// stored is a batch as read back from the log or the base.
type stored struct {
	records []record
	size    int
	parts   string // their id, if it was staged
}

func (w *Writer) fetch(ctx context.Context, kv *mvccpb.KeyValue) (stored, error) {
	var s stored
	var packed []byte
	switch {
	case len(kv.Value) > 0 && kv.Value[0] == inline:
		packed = kv.Value[1:]
	case len(kv.Value) > 0 && kv.Value[0] == staged:
		s.parts = string(kv.Value[1:])
		err := w.each(ctx, w.key(partKeys)+s.parts+"/", func(part *mvccpb.KeyValue) error {
			packed = append(packed, part.Value...)
			return nil
		})
		if err != nil {
			return s, err
		}
	}
	b, err := unpack(packed)
	if err == nil {
		s.size = b.Size()
		s.records, err = b.records()
	}
	if err != nil {
		return s, w.store.errDamaged(fmt.Errorf("%s: %w", kv.Key, err))
	}
	return s, nil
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
