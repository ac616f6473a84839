package store

import (
	"bufio"
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"

	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/berth/berth/internal/input/refusal"
)

// RestoredKey is a record that Restore adds. The first leader to load it starts
// a new epoch, and deletes the record in the same commit.
const RestoredKey = "restored"

// A backup is the line "berth backup FORMAT", a revision in 8 bytes, packed
// batches that each follow their length in 4 bytes, and the SHA-256 of all that.
// The first batch holds the constants, and the others the records.
const backupTitle = "berth backup "

// Backup writes the state as of one commit. Commits go on meanwhile.
func (w *Writer) Backup(ctx context.Context, to io.Writer) error {
	// The copy is made in memory, compressed, so that a slow reader cannot hold up merges.
	data, err := w.copyState(ctx)
	if err != nil {
		return err
	}
	sum := sha256.Sum256(data)
	_, err = io.Copy(to, struct{ io.Reader }{bytes.NewReader(append(data, sum[:]...))}) // in small writes
	return err
}

func (w *Writer) copyState(ctx context.Context) ([]byte, error) {
	w.base.Lock()
	defer w.base.Unlock()
	log, err := w.readLog(ctx, w.revision.Load())
	if err != nil {
		return nil, err
	}
	data := binary.BigEndian.AppendUint64([]byte(backupTitle+formatText+"\n"), log.last)
	var batch Batch
	var packed []byte
	flush := func() {
		packed = batch.pack(packed)
		data = append(binary.BigEndian.AppendUint32(data, uint32(len(packed))), packed...)
		batch.Reset()
	}
	err = w.each(ctx, w.key(constantKeys), func(kv *mvccpb.KeyValue) error {
		batch.Put(string(kv.Key[len(w.key(constantKeys)):]), kv.Value)
		return nil
	})
	if err != nil {
		return nil, err
	}
	flush()
	err = w.scan(ctx, log, func(key string, value []byte) error {
		if batch.Put(key, value); batch.Size() >= chunkSize {
			flush()
		}
		return nil
	}, func(string) {})
	flush()
	return data, err
}

type backup struct {
	revision           uint64
	constants, records Batch
}

// CheckBackup reads a backup to its end, and returns an error unless Restore could use it.
func CheckBackup(from io.Reader) error {
	_, err := readBackup(from)
	return err
}

func readBackup(from io.Reader) (*backup, error) {
	reader := bufio.NewReader(from)
	line, err := reader.ReadSlice('\n')
	if err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, bufio.ErrBufferFull) {
		return nil, fmt.Errorf("cannot read the backup: %w", err)
	}
	title := string(line)
	version, ok := strings.CutPrefix(title, backupTitle)
	if !ok {
		return nil, refusal.New(refusal.Invalid, `this is not a backup; give a file that "berth backup" wrote; nothing was changed`)
	}
	if err := checkFormat("the backup", version); err != nil {
		return nil, refusal.New(refusal.Invalid, "%s", strings.TrimPrefix(err.Error(), ErrUnusable.Error()+": "))
	}
	data, err := io.ReadAll(io.MultiReader(strings.NewReader(title), reader))
	if err != nil {
		return nil, fmt.Errorf("cannot read the backup: %w", err)
	}
	damaged := refusal.New(refusal.Invalid, "the backup is cut short or altered; copy it again, or use another; nothing was changed")
	end := len(data) - sha256.Size
	if end < len(title)+8 || sha256.Sum256(data[:end]) != [sha256.Size]byte(data[end:]) {
		return nil, damaged
	}
	data = data[len(title):end]
	b := &backup{revision: binary.BigEndian.Uint64(data)}
	data = data[8:]
	for into := &b.constants; len(data) > 0; into = &b.records {
		if len(data) < 4 || int(binary.BigEndian.Uint32(data)) > len(data)-4 {
			return nil, damaged
		}
		size := binary.BigEndian.Uint32(data)
		if into.unpack(data[4:][:size]) != nil {
			return nil, damaged
		}
		data = data[4:][size:]
	}
	return b, nil
}

// Restore fills a store that no server has used. It checks the whole backup
// before it writes. If it is cut short, servers refuse the store until it is run again.
func (s *Store) Restore(ctx context.Context, from io.Reader) error {
	b, err := readBackup(from)
	if err != nil {
		return err
	}
	restoring := s.prefix + restoringKey
	unused := absent(s.prefix + dataKeys).WithPrefix()
	begin, err := s.client.Txn(ctx).If(absent(restoring)).
		Then(clientv3.OpTxn([]clientv3.Cmp{unused}, []clientv3.Op{clientv3.OpPut(restoring, "")}, nil)).Commit()
	if err != nil {
		return s.explain(err)
	}
	if begin.Succeeded && !begin.Responses[0].GetResponseTxn().Succeeded {
		return refusal.New(refusal.Conflict, "%s already holds a cluster; restore into a new data directory or an empty etcd; nothing was changed", s.place())
	}
	w, err := s.Campaign(ctx, "", func(string) {})
	if err != nil {
		return err
	}
	defer w.Resign()
	// Another restore may have held the lead until now, and finished.
	if kvs, err := w.get(ctx, restoring); err != nil {
		return err
	} else if len(kvs) == 0 {
		return refusal.New(refusal.Conflict, "another restore into %s finished first; nothing was changed", s.place())
	}
	if err := w.write(ctx, clientv3.OpDelete(w.key(dataKeys), clientv3.WithPrefix())); err != nil {
		return err
	}
	b.records.Put(RestoredKey, []byte{})
	if err := w.rewriteBase(ctx, b.records.sorted()); err != nil {
		return err
	}
	// The lost cluster went on after the backup, and nobody may take its revisions for
	// this one's. No cluster has made a commit for each microsecond since 1970.
	revision := max(b.revision, uint64(time.Now().UnixMicro()))
	ops := []clientv3.Op{clientv3.OpPut(w.key(mergedKey), strconv.FormatUint(revision, 10)), clientv3.OpDelete(restoring)}
	for b.constants.Size() > 0 {
		c := b.constants.take()
		ops = append(ops, clientv3.OpPut(w.key(constantKeys)+string(c.key), string(c.value)))
	}
	return w.write(ctx, ops...)
}
