package leader

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/internal/server/store"
	"github.com/berth/berth/internal/wire/stored"
)

// The kinds of record in the store, by how their keys start.
const (
	clusterKeys = "c/"
	recordKeys  = "a/"
	answerKeys  = "r/"
)

// state is all that the loop holds. It runs ahead of the store by the open calls.
type state struct {
	cluster *cluster.Cluster
	answers answers
	records map[string][]byte
	now     time.Time
	room    func() error
	pending *commit
	// flushed is the batch of the last commit.
	flushed store.Batch
}

func loadState(ctx context.Context, w *store.Writer, config Config) (*state, error) {
	s := &state{records: map[string][]byte{}, now: time.Now(), room: w.Room, pending: &commit{}}
	var decoder stored.Decoder
	restored := false
	err := w.Load(func(key string, value []byte) (err error) {
		switch {
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case strings.HasPrefix(key, clusterKeys):
			err = decoder.Add(key, value)
		case strings.HasPrefix(key, answerKeys):
			err = s.answers.load(key, value)
		case strings.HasPrefix(key, recordKeys):
			s.records[key[len(recordKeys):]] = bytes.Clone(value)
		case key == store.RestoredKey:
			restored = true
		default:
			err = errors.New("it is of no known kind")
		}
		if err != nil {
			return fmt.Errorf("%w: cannot read the record %q: %w", store.ErrUnusable, key, err)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	s.answers.sort()
	records, err := decoder.Records()
	if err != nil {
		return nil, fmt.Errorf("%w: %w", store.ErrUnusable, err)
	}
	if config.Admins != nil {
		admins := sync.OnceValue(func() map[string]bool { return config.Admins(s.records) })
		records.IsAdmin = func(owner string) bool { return admins()[owner] }
	}
	if s.cluster, err = cluster.Load(config.Cluster, records, s.now); err != nil {
		return nil, fmt.Errorf("%w: %w", store.ErrUnusable, err)
	}
	if restored {
		s.cluster.NewEpoch()
		s.pending.batch.Put(store.RestoredKey, nil)
	}
	return s, nil
}

// flush takes what has changed since it was last called. The last commit must be over, as the next one gets its memory.
func (s *state) flush() *commit {
	c := s.pending
	s.flushed.Reset()
	s.pending = &commit{batch: s.flushed}
	delta := s.cluster.Flush()
	if err := stored.Encode(delta, c.batch.Put); err != nil {
		panic(err) // the cluster holds something that it should have refused
	}
	c.change = Change{Nodes: slices.Clone(delta.TouchedNodes), Jobs: slices.Clone(delta.TouchedJobs)}
	s.answers.forget(s.now, &c.batch)
	s.flushed = c.batch
	return c
}
