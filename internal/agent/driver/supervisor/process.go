package supervisor

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

// Process is the agent's view of one instance. The instance's directory is the
// truth, and this is a cache of it that the supervisor's events keep fresh. So an
// instance that an earlier agent started is followed in just the same way as a new one.
type Process struct {
	table   *Table
	dir     string
	version int // of its records

	mu     sync.Mutex
	status Status
	size   int64         // of an ended instance's output; 0 until measured
	news   chan struct{} // closed at the next output or change of status; nil while nobody waits

	measureWritten sync.Once
	written        atomic.Int64
	// downloads is held for reading by each, so that none has its files removed under it.
	downloads sync.RWMutex
}

// Status is how an instance stands. It only moves forward.
type Status struct {
	// Started is set once the command has run for a moment, or has run and ended.
	Started bool
	// Outcome is nil while any process of the instance may be left.
	Outcome *Outcome
	// LostOutput counts the bytes of output that were not kept. Until there is an Outcome, it may lag.
	LostOutput int64
}

func newProcess(t *Table, id string) *Process {
	return &Process{table: t, dir: t.path(id), version: recordVersion}
}

// Status returns how the instance stands now.
func (p *Process) Status() Status {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.status
}

// Spec returns what the instance was started with. It is empty if the record cannot be read.
func (p *Process) Spec() Spec {
	var in intent
	_ = readRecord(p.dir, intentFile, &in)
	return in.Spec
}

// Size is the disk space that an ended instance's output takes.
func (p *Process) Size() int64 {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.size == 0 && p.status.Outcome != nil {
		p.size = 1 // so that an instance without output is measured once too
		for _, n := range segments(p.dir) {
			if info, err := os.Stat(segmentPath(p.dir, n)); err == nil {
				p.size += info.Size()
			}
		}
	}
	return p.size
}

func (p *Process) created() (s started) {
	_ = readRecord(p.dir, startedFile, &s) // without the record, nothing was made
	return s
}

// next returns the status, and a channel that closes when there is more to see.
func (p *Process) next() (Status, <-chan struct{}) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.news == nil {
		p.news = make(chan struct{})
	}
	return p.status, p.news
}

func (p *Process) publish(status Status) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.news != nil {
		close(p.news)
		p.news = nil
	}
	if status != p.status {
		p.status = status
		select {
		case p.table.changed <- struct{}{}:
		default:
		}
	}
}

// refresh reports whether it could tell how the instance stands. If not, the status stays as it is.
func (p *Process) refresh() (isKnown bool) {
	outcome := new(Outcome)
	outcomeErr := readRecord(p.dir, outcomeFile, outcome)
	startedErr := readRecord(p.dir, startedFile, new(started))
	if mayPass(outcomeErr) || mayPass(startedErr) {
		return false
	}
	status := Status{Started: startedErr == nil, LostOutput: readLoss(p.dir).bytes}
	if outcomeErr == nil {
		status.Outcome = outcome
	}
	p.publish(status)
	return true
}

// end records an outcome that no supervisor gave. If the disk refuses it, a
// later agent finds the instance lost, which is as final.
func (p *Process) end(outcome Outcome) {
	outcome.Ended = time.Now()
	_ = writeRecord(p.dir, outcomeFile, outcome)
	status := p.Status()
	status.Outcome = &outcome
	p.publish(status)
}

// awaitSupervisor passes on the supervisor's news until it has no more.
func (p *Process) awaitSupervisor() {
	events, err := openEvents(filepath.Join(p.dir, eventsFile))
	if err != nil {
		return // awaitOutcome falls back on the lock
	}
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		for buffer := make([]byte, 512); ; {
			n, err := events.Read(buffer)
			if err != nil {
				return
			}
			status := p.Status()
			if status.Started && !slices.Contains(buffer[:n], eventLoss) {
				p.publish(status)
			} else {
				p.refresh()
			}
		}
	}()
	select {
	case <-ended:
	case <-p.table.closing:
	}
	events.Close()
}

// awaitOutcome waits for an outcome. If the supervisor died without giving one, it
// kills what is left first: capacity must not be freed while it is in use.
func (p *Process) awaitOutcome() {
	for pause := time.Millisecond; ; pause = min(2*pause, time.Second) {
		supervised := p.supervised() // before the outcome is read, which a supervisor writes before it exits
		isKnown := p.refresh()
		if p.Status().Outcome != nil {
			return
		}
		if isKnown && !supervised && p.killStrays() {
			p.created().cleanUp()
			p.end(Outcome{Reason: "its supervisor was killed or the machine restarted, so its exit status is unknown; none of its processes is left"})
			return
		}
		select {
		case <-time.After(pause):
		case <-p.table.closing:
			return
		}
	}
}

// supervised errs towards true, as false gets processes killed.
func (p *Process) supervised() bool {
	lock, err := os.Open(filepath.Join(p.dir, lockFile))
	if err != nil {
		return !errors.Is(err, fs.ErrNotExist)
	}
	defer lock.Close()
	return syscall.Flock(int(lock.Fd()), syscall.LOCK_SH|syscall.LOCK_NB) != nil
}

// killStrays reports whether there were none.
func (p *Process) killStrays() bool {
	var in intent
	if err := readRecord(p.dir, intentFile, &in); err != nil {
		return !mayPass(err) // nothing starts before the intent is whole
	}
	group := cgroup(in.Cgroup)
	group.kill()
	return killMarked(in.Mark) == 0 && group.remove()
}
