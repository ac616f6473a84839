package store

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"time"

	"go.etcd.io/bbolt"
	"go.etcd.io/etcd/client/pkg/v3/fileutil"
	"go.etcd.io/etcd/server/v3/embed"
	"go.etcd.io/etcd/server/v3/etcdserver/api/v3client"
	"go.etcd.io/etcd/server/v3/storage/datadir"
	"go.etcd.io/etcd/server/v3/storage/wal"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
)

func init() {
	// etcd sets aside two segments from the start, which would be 128 MB for an empty cluster.
	wal.SegmentSizeBytes = 8 << 20
}

func (s *Store) embed(ctx context.Context) (err error) {
	if s.config.Dir == "" {
		return errors.New("the store needs a directory, or the URLs of an etcd")
	}
	if err := checkFormatFile(s.config.Dir); err != nil {
		return err
	}
	if err := s.checkDisk(diskFloor); err != nil {
		return err
	}
	config := embed.NewConfig()
	config.Dir = filepath.Join(s.config.Dir, "etcd")
	if err := errors.Join(os.MkdirAll(config.Dir, 0o700), os.Chmod(config.Dir, 0o700)); err != nil {
		return err
	}
	if err := s.checkDatabase(datadir.ToBackendFileName(config.Dir)); err != nil {
		return err
	}
	config.ListenPeerUrls, config.ListenClientUrls = nil, nil
	config.QuotaBackendBytes = s.config.Quota
	// The only member still waits out one election before it serves.
	config.TickMs, config.ElectionMs = 25, 125
	// No follower will ever need old entries, so keep few in memory and on disk.
	config.SnapshotCount, config.SnapshotCatchUpEntries = 500, 1
	config.MaxSnapFiles, config.MaxWalFiles = 2, 0 // see trimWAL
	// The write-ahead log makes a commit durable. Syncing the database as well only stalls it.
	config.BackendBatchInterval = time.Second
	config.ZapLoggerBuilder = embed.NewZapLoggerBuilder(zap.New(etcdLog{s.log}))

	defer func() {
		// etcd reports a broken file by panicking.
		cause := recover()
		if cause != nil {
			err = s.errDamaged(cause)
		}
	}()
	if s.etcd, err = embed.StartEtcd(config); err != nil {
		return s.explain(err)
	}
	select {
	case <-s.etcd.Server.ReadyNotify():
	case <-s.etcd.Server.StopNotify():
		return s.errDamaged("etcd stopped while starting")
	case <-ctx.Done():
		return ctx.Err()
	}
	s.client = v3client.New(s.etcd.Server)
	s.trimming.Go(func() { s.trimWAL(datadir.ToWALDir(config.Dir)) })
	return nil
}

// trimWAL removes the segments that etcd has let go of, until it stops. Its own
// purge runs twice a minute, so the disk would hold whatever is written in that time.
func (s *Store) trimWAL(dir string) {
	const every, afterFault = time.Second, time.Minute
	stopped := s.etcd.Server.StopNotify()
	for {
		done, faults := fileutil.PurgeFileWithDoneNotify(nil, dir, "wal", 1, every, stopped)
		if <-done; len(faults) > 0 {
			s.log.Warn("cannot trim the store's write-ahead log", "error", <-faults)
		}
		select {
		case <-stopped:
			return
		case <-time.After(afterFault):
		}
	}
}

// checkDatabase tries the file first, because etcd opens it in a goroutine whose panic nobody can recover.
func (s *Store) checkDatabase(path string) error {
	if info, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) || err == nil && info.Size() == 0 {
		return nil
	}
	db, err := bbolt.Open(path, 0o600, &bbolt.Options{ReadOnly: true, Timeout: time.Second})
	if errors.Is(err, fs.ErrPermission) {
		return fmt.Errorf("%w; run the server as the directory's owner", err)
	}
	if err != nil {
		return s.errDamaged(err)
	}
	return db.Close()
}

// etcdLog passes on what etcd says as it gives up. Lesser trouble comes back as errors.
type etcdLog struct{ log *slog.Logger }

func (etcdLog) Enabled(level zapcore.Level) bool    { return level > zapcore.ErrorLevel }
func (l etcdLog) With([]zapcore.Field) zapcore.Core { return l }
func (etcdLog) Sync() error                         { return nil }

func (l etcdLog) Check(entry zapcore.Entry, checked *zapcore.CheckedEntry) *zapcore.CheckedEntry {
	if l.Enabled(entry.Level) {
		return checked.AddCore(entry, l)
	}
	return checked
}

func (l etcdLog) Write(entry zapcore.Entry, fields []zapcore.Field) error {
	details := zapcore.NewMapObjectEncoder()
	for _, field := range fields {
		field.AddTo(details)
	}
	l.log.Error("embedded etcd: "+entry.Message, "details", fmt.Sprint(details.Fields))
	return nil
}
