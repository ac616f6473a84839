package simulation

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"testing/synctest"
	"time"

	"github.com/berth/berth/internal/server/store/storetest"
)

const (
	stormTime = 30 * time.Second
	// calmTime is how long all may take to settle. Restarts back off for up to a minute.
	calmTime = 5 * time.Minute
)

// world is for the one goroutine that drives a seed, but for the fields under mu.
type world struct {
	sweeps   sweeps
	api      apiService
	random   *rand.Rand
	sabotage sabotage
	// sliced has the cluster do its work in the smallest slices, so that faults fall between them.
	sliced  bool
	began   time.Time
	events  []event // by time, and then as they were added
	stormy  bool
	settled bool
	// lossiness is the share of calls to etcd that go wrong in the storm.
	lossiness float64

	etcd    *storetest.Model
	servers []*server
	nodes   []*node
	callers callers
	// started has every instance that ever ran, and every index of a job that may not restart.
	started map[string]bool

	trace   []string
	counts  map[string]int
	verdict *violation

	mu   sync.Mutex
	post []letter
	wake chan struct{}
}

type event struct {
	at  time.Time
	run func()
}

// A letter is from one of the product's goroutines. Letters that come together are opened by name.
type letter struct {
	name string
	open func()
}

// run plays one seed. It needs a synctest bubble.
func run(seed uint64, s sabotage) *world {
	w := &world{
		random: rand.New(rand.NewPCG(seed, 0)), sabotage: s, sliced: seed%2 == 1, began: time.Now(), stormy: true,
		etcd: storetest.NewModel(), started: map[string]bool{}, counts: map[string]int{}, wake: make(chan struct{}, 1),
	}
	w.etcd.IgnoreConditions = s == noFence
	w.lossiness = pick(w, []float64{0, 0.01, 0.03, 0.1})
	for i := range 3 {
		w.servers = append(w.servers, w.startServer(fmt.Sprint("s", i)))
	}
	for i := range 4 {
		w.nodes = append(w.nodes, w.startNode(fmt.Sprint("n", i)))
	}
	w.every(time.Second, w.sweep)
	w.every(250*time.Millisecond, func() { w.etcd.ExpireLeases(time.Now()) })
	for range 10 + w.random.IntN(20) {
		w.after(w.upTo(stormTime), w.change)
	}
	w.startAPI()
	for range 20 {
		w.after(w.upTo(stormTime), func() { w.audit(nil) })
	}
	for range w.random.IntN(20) {
		w.after(w.upTo(stormTime), w.strike)
	}
	w.after(stormTime, w.calm)

	for w.verdict == nil && !w.settled {
		w.step()
	}
	for _, s := range w.servers {
		s.die()
	}
	time.Sleep(time.Minute) // for the product's goroutines to end
	return w
}

func (w *world) step() {
	synctest.Wait()
	w.mu.Lock()
	post := w.post
	w.post = nil
	w.mu.Unlock()
	slices.SortFunc(post, func(a, b letter) int { return cmp.Compare(a.name, b.name) })
	for _, l := range post {
		l.open()
	}
	if len(post) > 0 || slices.ContainsFunc(w.servers, (*server).driveOne) {
		return
	}
	next := w.events[0]
	if wait := time.Until(next.at); wait > 0 {
		timer := time.NewTimer(wait)
		defer timer.Stop()
		select {
		case <-timer.C:
		case <-w.wake:
		}
		return
	}
	w.events = w.events[1:]
	next.run()
}

// send may be called from any goroutine.
func (w *world) send(name string, open func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.post = append(w.post, letter{name, open})
	select {
	case w.wake <- struct{}{}:
	default:
	}
}

func (w *world) after(delay time.Duration, run func()) {
	at := time.Now().Add(delay)
	i, _ := slices.BinarySearchFunc(w.events, at, func(e event, at time.Time) int { return cmp.Or(e.at.Compare(at), -1) })
	w.events = slices.Insert(w.events, i, event{at, run})
}

func (w *world) every(period time.Duration, run func()) {
	w.after(period, func() {
		run()
		w.every(period, run)
	})
}

func (w *world) upTo(d time.Duration) time.Duration {
	return 1 + time.Duration(w.random.Int64N(int64(d)))
}
func (w *world) latency() time.Duration { return w.upTo(20 * time.Millisecond) }
func (w *world) chance(p float64) bool  { return w.random.Float64() < p }

func pick[T any](w *world, from []T) T { return from[w.random.IntN(len(from))] }

// note adds to the trace, and counts what happened.
func (w *world) note(what string, details ...any) {
	w.counts[what]++
	w.trace = append(w.trace, fmt.Sprint(time.Since(w.began), " ", what, " ", details))
}
