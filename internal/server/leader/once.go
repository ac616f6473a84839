package leader

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/internal/input/refusal"
	"github.com/berth/berth/internal/server/store"
)

const (
	keepAnswers = time.Hour
	// maxAnswerBytes bounds the memory of the answers kept. Past it the oldest go early.
	maxAnswerBytes = 64 << 20
	answerOverhead = 160 // bytes that an answer costs beyond its text, in the list and the map
)

// Request describes a change that a caller may send more than once.
type Request struct {
	Caller string // ids of different callers never meet
	ID     string // empty if the caller sent none
	// Body is what was asked, in any stable form, or a hash of it. Another Body under the same ID is refused.
	Body []byte
	// Frees marks a change that ends work or removes something, which a nearly full store still takes.
	Frees bool
	// Credential, if set, is the key of the record that lets the caller in. If that
	// has gone by the time that the change has its turn, the change is refused.
	Credential string
}

// Once is Do for a user's change. What fn returns is committed with the change,
// and for an hour a retry gets that answer and does not run fn. An error is not
// kept: fn must have changed nothing. Nobody may alter the answer.
func (l *Leader) Once(ctx context.Context, r Request, fn func(*cluster.Cluster) ([]byte, error)) ([]byte, error) {
	return l.unlessAnswered(ctx, r, func(s *state, a *answer) (err error) {
		a.text, err = fn(s.cluster)
		if err == nil && r.ID != "" {
			a.at = s.now.Unix()
			s.answers.add(*a, &s.pending.batch)
		}
		return err
	})
}

// Begin is the first step of a change that takes several, and whose last is Once. It refuses
// what Once would. For a retry it returns the first answer, and does not run fn.
func (l *Leader) Begin(ctx context.Context, r Request, fn func(*cluster.Cluster) error) ([]byte, error) {
	return l.unlessAnswered(ctx, r, func(s *state, _ *answer) error { return fn(s.cluster) })
}

// unlessAnswered runs a request that is new and may be taken. It returns the text of the answer, old or new.
func (l *Leader) unlessAnswered(ctx context.Context, r Request, run func(*state, *answer) error) ([]byte, error) {
	id := sha256.Sum256(fmt.Appendf(nil, "%d:%s%s", len(r.Caller), r.Caller, r.ID))
	body := sha256.Sum256(r.Body)
	a := answer{id: requestID(id[:]), body: [8]byte(body[:])}
	err := l.send(ctx, func(s *state) error {
		if first, ok := s.answers.find(a.id); ok {
			if first.body != a.body {
				return refusal.New(refusal.Conflict, "the request id %.64q was used for a different request; give each change an id of its own; nothing was changed", r.ID)
			}
			a.text = first.text
			return nil
		}
		if r.Credential != "" && s.records[r.Credential] == nil {
			return refusal.New(refusal.Denied, "your token has just been revoked; nothing was changed")
		}
		if err := s.room(); err != nil && !r.Frees {
			return err
		}
		return run(s, &a)
	})
	if err != nil {
		return nil, err
	}
	return a.text, nil
}

type requestID [16]byte

type answer struct {
	number uint64
	id     requestID
	body   [8]byte
	at     int64
	text   []byte
}

// key goes by number, so that answers come and go only at the two ends of their part of the store.
func (a answer) key() string { return fmt.Sprintf("%s%016x", answerKeys, a.number) }

// answers are the recent ones, oldest first. Their numbers have no gaps.
type answers struct {
	list    []answer
	numbers map[requestID]uint64
	bytes   int
}

func (as *answers) find(id requestID) (answer, bool) {
	number, ok := as.numbers[id]
	if !ok {
		return answer{}, false
	}
	return as.list[number-as.list[0].number], true
}

func (as *answers) add(a answer, batch *store.Batch) {
	if len(as.list) > 0 {
		a.number = as.list[len(as.list)-1].number + 1
	}
	batch.Put(a.key(), append(binary.BigEndian.AppendUint64(slices.Concat(a.id[:], a.body[:]), uint64(a.at)), a.text...))
	as.keep(a)
}

func (as *answers) keep(a answer) {
	if as.numbers == nil {
		as.numbers = map[requestID]uint64{}
	}
	as.list, as.numbers[a.id] = append(as.list, a), a.number
	as.bytes += answerOverhead + cap(a.text)
}

// forget drops the answers that are too old or too many, but never the newest for its size.
func (as *answers) forget(now time.Time, batch *store.Batch) {
	for len(as.list) > 0 {
		a := as.list[0]
		if now.Sub(time.Unix(a.at+1, 0)) < keepAnswers && (as.bytes <= maxAnswerBytes || len(as.list) == 1) {
			return
		}
		batch.Put(a.key(), nil)
		delete(as.numbers, a.id)
		as.list[0] = answer{}
		as.list, as.bytes = as.list[1:], as.bytes-answerOverhead-cap(a.text)
	}
	*as = answers{}
}

func (as *answers) load(key string, value []byte) error {
	number, err := strconv.ParseUint(key[len(answerKeys):], 16, 64)
	if err != nil || len(value) < 32 {
		return errors.New("it is not an answer")
	}
	as.keep(answer{number, requestID(value), [8]byte(value[16:]), int64(binary.BigEndian.Uint64(value[24:])), bytes.Clone(value[32:])})
	return nil
}

func (as *answers) sort() {
	slices.SortFunc(as.list, func(a, b answer) int { return cmp.Compare(a.number, b.number) })
}
