package leader

import (
	"context"
	"errors"
	"strings"
	"sync"

	"github.com/berth/berth/internal/cluster"
)

// Tx changes the records that are kept beside the cluster, such as tokens.
// It has no undo: make every check before the first Put.
type Tx struct {
	Cluster *cluster.Cluster
	state   *state
}

// Update is Do with the records too. A nearly full store does not refuse it.
func (l *Leader) Update(ctx context.Context, fn func(Tx) error) error {
	return l.send(ctx, func(s *state) error { return fn(Tx{s.cluster, s}) })
}

// Get returns a record, or nil. Nobody may alter it.
func (tx Tx) Get(key string) []byte { return tx.state.records[key] }

// Len counts the records.
func (tx Tx) Len() int { return len(tx.state.records) }

// Put keeps value under key. A nil value deletes it.
func (tx Tx) Put(key string, value []byte) {
	s := tx.state
	if s.records[key] = value; value == nil {
		delete(s.records, key)
	}
	if s.pending.records == nil {
		s.pending.records = map[string][]byte{}
	}
	s.pending.records[key] = value
	s.pending.batch.Put(recordKeys+key, value)
}

// Deposit puts a record from any server, leading or not, and waits until it is committed.
func (l *Leader) Deposit(ctx context.Context, key string, value []byte) error {
	err := l.Update(ctx, func(tx Tx) error { tx.Put(key, value); return nil })
	if errors.Is(err, ErrNotLeader) {
		return l.store.Deposit(ctx, key, value)
	}
	return err
}

func (t *term) takeDeposit(key string, value []byte) error {
	return t.send(t.ctx, func(s *state) error { Tx{s.cluster, s}.Put(key, value); return nil })
}

// Record is a committed record. Nobody may alter its Value.
type Record struct {
	Value []byte
	// Life ends with ErrSuperseded when the record is changed or deleted, and with the term.
	Life context.Context
	end  context.CancelCauseFunc
}

// ErrSuperseded is the cause of a Life that ended because its record did.
var ErrSuperseded = errors.New("the record was changed or deleted")

// Record looks a record up without entering the loop. Its Value is nil if there is none.
func (l *Leader) Record(ctx context.Context, key string) (Record, error) {
	t, err := l.current(ctx)
	if err != nil {
		return Record{}, err
	}
	t.records.mu.RLock()
	r, ok := t.records.byKey[key]
	t.records.mu.RUnlock()
	if !ok {
		// A leader that has been replaced unawares must not deny what its successor has added.
		if err := t.writer.Confirm(); err != nil {
			return Record{}, unavailable(err)
		}
	}
	return r, nil
}

// Records returns the committed records whose keys start with prefix.
func (l *Leader) Records(ctx context.Context, prefix string) (map[string][]byte, error) {
	t, err := l.current(ctx)
	if err != nil {
		return nil, err
	}
	if err := t.writer.Confirm(); err != nil {
		return nil, unavailable(err)
	}
	t.records.mu.RLock()
	defer t.records.mu.RUnlock()
	found := map[string][]byte{}
	for key, r := range t.records.byKey {
		if strings.HasPrefix(key, prefix) {
			found[key] = r.Value
		}
	}
	return found, nil
}

// records is the committed copy of the state's.
type records struct {
	term  context.Context
	mu    sync.RWMutex
	byKey map[string]Record
}

func newRecords(term context.Context, values map[string][]byte) *records {
	rs := &records{term: term, byKey: map[string]Record{}}
	rs.publish(values)
	return rs
}

func (rs *records) publish(values map[string][]byte) {
	if len(values) == 0 {
		return
	}
	rs.mu.Lock()
	defer rs.mu.Unlock()
	for key, value := range values {
		if old, ok := rs.byKey[key]; ok {
			old.end(ErrSuperseded)
			delete(rs.byKey, key)
		}
		if value != nil {
			life, end := context.WithCancelCause(rs.term)
			rs.byKey[key] = Record{value, life, end}
		}
	}
}
