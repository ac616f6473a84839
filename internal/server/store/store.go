package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/server/v3/embed"
)

// Config says where a store is.
type Config struct {
	// Dir is the store's own directory. It is locked, and holds the embedded etcd.
	// It may be empty when Endpoints are given.
	Dir string
	// Quota bounds the embedded etcd, in bytes. Zero means 2 GiB.
	Quota int64

	// Endpoints are the URLs of an external etcd. With none, etcd is embedded.
	Endpoints                 []string
	CAFile, CertFile, KeyFile string
	User, Password            string
	// Prefix starts every key, so that clusters can share an etcd. Empty means /berth.
	Prefix string
	// MayCompact lets Berth compact, defragment and disarm an external etcd that others may use.
	MayCompact bool
	// Client, if set, is used in place of dialling Endpoints. It lets a simulation stand in for etcd.
	Client *clientv3.Client

	Log *slog.Logger // nil discards
}

var (
	// ErrFull means that a quota or a disk has no room. The write did not happen.
	ErrFull = errors.New("the store is full")
	// ErrDeposed means that the Writer's term is over.
	ErrDeposed = errors.New("this server no longer leads")
	// ErrUnusable means that trying again will not help: the data is damaged, half restored or of a newer format.
	ErrUnusable = errors.New("the store cannot be used")
)

// The keys, under the prefix.
const (
	formatKey    = "format"
	leaderKey    = "leader"
	restoringKey = "restoring"
	dataKeys     = "data/" // everything that a restore must find absent
	mergedKey    = dataKeys + "merged"
	logKeys      = dataKeys + "log/"
	baseKeys     = dataKeys + "base/"
	partKeys     = dataKeys + "part/"
	constantKeys = dataKeys + "constant/"
	inboxKeys    = dataKeys + "inbox/"
)

const (
	defaultQuota = 2 << 30
	reachTimeout = 10 * time.Second
)

// Store is a connection to the stored state. Any number of servers may hold one on an external etcd.
type Store struct {
	config Config
	log    *slog.Logger
	prefix string
	client *clientv3.Client
	etcd   *embed.Etcd // nil if external
	lock   *os.File    // nil without a directory

	freeDisk func() (int64, error)
	trimming sync.WaitGroup
	closing  sync.Once

	reclaiming sync.Mutex
	shrunk     int64 // etcd's revision when reclaim last shrank its file

	compacting sync.Mutex
	vetted     int64                       // the revision up to which etcd's history is known to be this cluster's
	foreign    int64                       // a revision that was found to be another tenant's, or 0
	sharing    atomic.Pointer[sharedError] // why the last compaction was left undone, if it was
}

// Open starts or reaches etcd, and checks that its data is of a format that this version reads.
func Open(ctx context.Context, config Config) (*Store, error) {
	config.Quota = cmp.Or(config.Quota, defaultQuota)
	s := &Store{
		config:   config,
		log:      cmp.Or(config.Log, slog.New(slog.DiscardHandler)),
		prefix:   strings.TrimRight(cmp.Or(config.Prefix, "/berth"), "/") + "/",
		freeDisk: func() (int64, error) { return freeDisk(config.Dir) },
	}
	if err := s.open(ctx); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

func (s *Store) open(ctx context.Context) (err error) {
	if s.config.Dir != "" {
		if s.lock, err = lockDirectory(s.config.Dir); err != nil {
			return err
		}
	}
	if len(s.config.Endpoints) == 0 {
		err = s.embed(ctx)
	} else {
		err = s.dial()
	}
	if err != nil {
		return err
	}
	version, err := s.putIfAbsent(ctx, formatKey, func() ([]byte, error) { return []byte(formatText), nil })
	if err != nil {
		return err
	}
	return checkFormat(s.place(), string(version))
}

// Close releases the store. Resign any Writer first.
func (s *Store) Close() {
	s.closing.Do(func() {
		if s.client != nil {
			s.client.Close()
		}
		if s.etcd != nil {
			s.etcd.Close()
			s.trimming.Wait()
		}
		if s.lock != nil {
			s.lock.Close()
		}
	})
}

// place names the store in messages.
func (s *Store) place() string {
	if len(s.config.Endpoints) == 0 {
		return s.config.Dir
	}
	return "etcd at " + strings.Join(s.config.Endpoints, ",")
}

func (s *Store) putIfAbsent(ctx context.Context, name string, create func() ([]byte, error)) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, reachTimeout)
	defer cancel()
	key := s.prefix + name
	for {
		// Read before writing: a full etcd refuses even a put that would not happen.
		got, err := s.client.Txn(ctx).Then(clientv3.OpGet(key), clientv3.OpGet(s.prefix+restoringKey)).Commit()
		if err != nil {
			if s.etcd == nil && isTransient(err) && pause(ctx, 100*time.Millisecond) {
				continue
			}
			return nil, s.explain(err)
		}
		kvs := got.Responses[0].GetResponseRange().Kvs
		if len(kvs) > 0 {
			return kvs[0].Value, nil
		}
		if got.Responses[1].GetResponseRange().Count > 0 {
			return nil, s.errHalfRestored()
		}
		value, err := create()
		if err != nil {
			return nil, err
		}
		_, err = s.client.Txn(ctx).If(absent(key), absent(s.prefix+restoringKey)).Then(clientv3.OpPut(key, string(value))).Commit()
		if err != nil && !isTransient(err) {
			return nil, s.explain(err)
		}
	}
}

func absent(key string) clientv3.Cmp {
	return clientv3.Compare(clientv3.CreateRevision(key), "=", 0)
}

// explain turns an error of etcd's into one that names the store and the fix.
func (s *Store) explain(err error) error {
	switch {
	case isNoSpace(err):
		return s.errOverQuota()
	case errors.Is(err, context.DeadlineExceeded):
		return fmt.Errorf("%s does not answer; check that it runs, and its URLs and TLS files: %w", s.place(), err)
	case errors.Is(err, rpctypes.ErrAuthFailed), errors.Is(err, rpctypes.ErrUserEmpty), errors.Is(err, rpctypes.ErrPermissionDenied):
		return fmt.Errorf("%s: %w; give a user and password that may read and write keys under %s", s.place(), err, s.prefix)
	}
	return fmt.Errorf("%s: %w", s.place(), err)
}

// pause waits for d, and reports whether ctx is still live.
func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}
