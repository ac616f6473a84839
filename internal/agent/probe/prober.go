package probe

import (
	"context"
	"strings"
	"sync"
	"time"
	"unicode"

	"github.com/berth/berth/internal/agent/driver/supervisor"
)

const (
	// readyInterval is the pause between the checks of an instance that passes them.
	readyInterval = 2 * time.Second
	// After a failure the pause is a tenth of the time that the failures have lasted, within these bounds.
	shortestRetry, longestRetry = 100 * time.Millisecond, time.Second
	// tolerance is how long checks must go on failing, after the first, before the instance is not ready.
	tolerance = 2 * time.Second
	// longestReason is in characters.
	longestReason = 200
)

// Check asks an instance once whether it serves, and returns within a time limit of its own.
// Its error says why not, in words for the job's owner.
type Check func(context.Context) error

// Verdict is what the checks of an instance have shown. The zero Verdict means that they have shown nothing yet.
type Verdict struct {
	Ready bool
	// Failure says in one line why the instance is not ready.
	Failure string
}

// Prober checks the instances of one node. It is safe for concurrent use.
type Prober struct {
	changed chan struct{}
	loops   sync.WaitGroup

	mu      sync.Mutex
	watched map[string]*watch
}

type watch struct {
	stop    context.CancelFunc
	verdict Verdict
}

// New returns a prober that checks nothing yet.
func New() *Prober {
	return &Prober{changed: make(chan struct{}, 1), watched: map[string]*watch{}}
}

// Watch checks an instance from its start until it ends or is forgotten.
func (p *Prober) Watch(instance string, process *supervisor.Process, check Check) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.watched[instance] != nil {
		return
	}
	ctx, stop := context.WithCancel(context.Background())
	w := &watch{stop: stop}
	p.watched[instance] = w
	p.loops.Go(func() {
		_, _ = process.Await(ctx, func(supervisor.Status) bool { return false }) // it fails only once forgotten
		p.Forget(instance)
	})
	p.loops.Go(func() {
		if process.AwaitRunning(ctx) == nil {
			repeat(ctx, check, func(v Verdict) { p.publish(w, v) })
		}
	})
}

// Forget ends an instance's checks, if it has any.
func (p *Prober) Forget(instance string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if w, ok := p.watched[instance]; ok {
		w.stop()
		delete(p.watched, instance)
	}
}

// Close ends all checks, and waits for them.
func (p *Prober) Close() {
	p.mu.Lock()
	for _, w := range p.watched {
		w.stop()
	}
	p.mu.Unlock()
	p.loops.Wait()
}

// Verdict returns the zero Verdict for an instance that is not watched.
func (p *Prober) Verdict(instance string) Verdict {
	p.mu.Lock()
	defer p.mu.Unlock()
	if w, ok := p.watched[instance]; ok {
		return w.verdict
	}
	return Verdict{}
}

// Changed has a value once a verdict has changed.
func (p *Prober) Changed() <-chan struct{} { return p.changed }

func (p *Prober) publish(w *watch, v Verdict) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if w.verdict == v {
		return
	}
	w.verdict = v
	select {
	case p.changed <- struct{}{}:
	default:
	}
}

// repeat runs a check until ctx ends, and publishes what it shows.
func repeat(ctx context.Context, check Check, publish func(Verdict)) {
	// failingSince is zero unless the last check failed. nextReport is how long the failures
	// must have lasted for the next to be published. It doubles, as each new text costs
	// the server a commit, and a command may print another every time.
	var failingSince time.Time
	var nextReport time.Duration
	for {
		err := check(ctx)
		if ctx.Err() != nil {
			return
		}
		pause := readyInterval
		if err == nil {
			failingSince = time.Time{}
			publish(Verdict{Ready: true})
		} else {
			if failingSince.IsZero() {
				failingSince, nextReport = time.Now(), tolerance
			}
			lasted := time.Since(failingSince)
			if lasted >= nextReport {
				publish(Verdict{Failure: oneLine(err.Error())})
				nextReport = lasted + min(lasted, time.Minute)
			}
			pause = min(max(lasted/10, shortestRetry), longestRetry)
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return
		}
	}
}

// oneLine makes a job's own bytes fit to be stored and shown.
func oneLine(text string) string {
	letters := []rune(text)
	if len(letters) > longestReason {
		letters = append(letters[:longestReason], []rune("...")...)
	}
	return strings.Map(func(r rune) rune {
		if unicode.IsPrint(r) {
			return r
		}
		return ' '
	}, string(letters))
}
