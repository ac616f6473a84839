package leader

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/internal/input/refusal"
	"github.com/berth/berth/internal/server/store"
)

func TestARetryGetsTheFirstAnswer(t *testing.T) {
	config := store.Config{Dir: t.TempDir()}
	l, stop := start(t, config, "a")
	runs := 0
	expect := func(r Request, want string) {
		t.Helper()
		got, err := l.Once(t.Context(), r, func(*cluster.Cluster) ([]byte, error) {
			runs++
			return fmt.Append(nil, "run ", runs), nil
		})
		if string(got) != want || want == "" && refusal.ClassOf(err) != refusal.Conflict {
			t.Errorf("%+v: got %q, %v; want %q", r, got, err, want)
		}
	}
	first := Request{Caller: "alice", ID: "x1", Body: []byte("submit")}
	failure := errors.New("not now")
	if _, err := l.Once(t.Context(), first, func(*cluster.Cluster) ([]byte, error) { return nil, failure }); !errors.Is(err, failure) {
		t.Fatal(err)
	}
	expect(first, "run 1")
	expect(first, "run 1")
	expect(Request{Caller: "alice", ID: "x1", Body: []byte("stop")}, "")
	expect(Request{Caller: "bob", ID: "x1", Body: first.Body}, "run 2")
	expect(Request{Caller: "alicex", ID: "1", Body: first.Body}, "run 3")
	expect(Request{Caller: "alice"}, "run 4")
	expect(Request{Caller: "alice"}, "run 5")
	stop()
	l, _ = start(t, config, "a")
	expect(first, "run 1")
	expect(Request{Caller: "bob", ID: "x1", Body: first.Body}, "run 2")
}

func TestAnswersLastAnHourWithinABoundOnMemory(t *testing.T) {
	var as answers
	var batch store.Batch
	has := func(i byte) bool { a, ok := as.find(requestID{i}); return ok && a.id[0] == i }
	now := time.Unix(1_000_000, 0)
	as.add(answer{id: requestID{1}, at: now.Unix()}, &batch)
	as.add(answer{id: requestID{2}, at: now.Unix() + 60}, &batch)
	if as.forget(now.Add(time.Hour), &batch); !has(1) {
		t.Error("forgotten within the hour")
	}
	size := batch.Size()
	if as.forget(now.Add(time.Hour+time.Second), &batch); has(1) || !has(2) || batch.Size() == size {
		t.Error("just the first should have gone, from the store too")
	}
	large := make([]byte, 1, maxAnswerBytes/4)
	for i := range byte(5) {
		as.add(answer{id: requestID{10 + i}, at: now.Unix(), text: large}, &batch)
	}
	if as.forget(now, &batch); has(11) || !has(12) || !has(14) || len(as.numbers) != 3 {
		t.Errorf("%d answers in %d bytes are kept; want the last 3", len(as.list), as.bytes)
	}
}
