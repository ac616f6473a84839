package supervisor

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync"
)

// Table is the instances that one data directory has a record of, whichever
// driver started them. An id that is in the table is never started again. The
// table also divides the disk's budget for logs among the live instances, and
// tells their supervisors when the share changes. It is safe for concurrent use.
type Table struct {
	dir     string
	cgroups string
	segment int64
	pool    *pool
	changed chan struct{}
	closing chan struct{}
	watches sync.WaitGroup

	mu        sync.Mutex
	processes map[string]*Process
	// live has those without an outcome, and says of each whether it has a supervisor yet.
	live map[*Process]bool
	// logShare is what each of their logs may take of logBudget.
	logShare, logBudget int64
}

// Open adopts the instances recorded in dir, running or not. New ones get a
// cgroup beneath cgroups, unless that is empty. The caller must have dir to itself.
func Open(dir, cgroups string) (*Table, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	t := &Table{
		dir: dir, cgroups: cgroups, segment: segmentSize, pool: newPool(dir),
		changed: make(chan struct{}, 1), closing: make(chan struct{}), processes: map[string]*Process{},
		live: map[*Process]bool{}, logBudget: statDisk(dir).quarter(maxLiveLogs),
	}
	for _, entry := range entries {
		name, ours := strings.CutPrefix(entry.Name(), "i-")
		if !ours || !entry.IsDir() {
			continue
		}
		id := strings.NewReplacer("%2F", "/", "%25", "%").Replace(name)
		var in struct{ Version int }
		if readRecord(t.path(id), intentFile, &in) == nil && in.Version > recordVersion {
			return nil, fmt.Errorf("%s has format %d, and this Berth reads up to %d; run the newer Berth that wrote it",
				t.path(id), in.Version, recordVersion)
		}
		p := newProcess(t, id)
		p.version = in.Version
		p.refresh()
		t.processes[id] = p
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, p := range t.processes {
		if p.Status().Outcome == nil {
			t.live[p] = true
			t.watch(p)
		}
	}
	t.shareLogs()
	return t, nil
}

// path does without net/url, which is initialised late and would delay every supervisor.
func (t *Table) path(id string) string {
	return filepath.Join(t.dir, "i-"+strings.NewReplacer("/", "%2F", "%", "%25").Replace(id))
}

// Close stops watching. Every instance runs on.
func (t *Table) Close() {
	close(t.closing)
	t.pool.close()
	t.watches.Wait()
}

// Changed is signalled after an instance has started, ended, or begun to lose output.
func (t *Table) Changed() <-chan struct{} { return t.changed }

// Get returns nil for an instance that has no record.
func (t *Table) Get(id string) *Process {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.processes[id]
}

// All returns the instances by id.
func (t *Table) All() map[string]*Process {
	t.mu.Lock()
	defer t.mu.Unlock()
	return maps.Clone(t.processes)
}

// Remove deletes an ended instance's record, output and scratch directory.
// Nothing then keeps its id from being started again.
func (t *Table) Remove(id string) error {
	p := t.Get(id)
	if p == nil || p.Status().Outcome == nil {
		return fmt.Errorf("instance %s has not ended here", id)
	}
	t.mu.Lock()
	delete(t.processes, id)
	t.mu.Unlock()
	return errors.Join(removeScratch(p.created().Scratch), removeScratch(p.dir))
}

// removeScratch also removes directories that the job made read-only, as Go and Bazel do
// their caches, and the overlay its own. Those stop only an agent that is not root, whose jobs have its own account.
func removeScratch(dir string) error {
	err := os.RemoveAll(dir)
	if !errors.Is(err, fs.ErrPermission) || os.Geteuid() == 0 {
		return err
	}
	_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			_ = os.Chmod(path, 0o700) // the removal says what is left
		}
		return nil
	})
	return os.RemoveAll(dir)
}

// getOrAdd returns the instance with an id, and whether it is new.
func (t *Table) getOrAdd(id string) (p *Process, isNew bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if p, ok := t.processes[id]; ok {
		return p, false
	}
	p = newProcess(t, id)
	t.processes[id] = p
	return p, true
}

// Decline gives an instance that has no record the outcome that this node cannot start it.
func (t *Table) Decline(id string, cause error) {
	p, isNew := t.getOrAdd(id)
	if isNew {
		p.end(declined(cause))
	}
}

// Start runs an instance, unless its id has a record. A failure to start is an
// outcome like any other.
func (t *Table) Start(id string, spec Spec) *Process {
	p, isNew := t.getOrAdd(id)
	if !isNew {
		return p
	}
	if err := t.CheckDisk(); err != nil {
		p.end(declined(err))
		return p
	}
	share := t.markLive(p, false)
	if err := t.handOver(p.dir, spec, share); err != nil {
		// Nothing has run, and half a record would read as a lost instance.
		_ = os.RemoveAll(p.dir)
		t.markEnded(p)
		p.end(declined(fmt.Errorf("starting a supervisor: %w", err)))
		return p
	}
	// Other instances may have come or gone while there was no supervisor to tell.
	newShare := t.markLive(p, true)
	if newShare != share {
		p.limitLog(newShare)
	}
	t.watch(p)
	return p
}

// markLive counts p among the live instances, and returns the share of each one's log.
func (t *Table) markLive(p *Process, supervised bool) int64 {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.live[p] = supervised
	t.shareLogs()
	return t.logShare
}

func (t *Table) markEnded(p *Process) {
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.live, p)
	t.shareLogs()
}

// handOver makes an instance's directory, and gives it to a supervisor.
func (t *Table) handOver(dir string, spec Spec, logLimit int64) error {
	in := intent{Version: recordVersion, Spec: spec, Mark: rand.Uint64()>>2 | 1<<61, Segment: t.segment, LogLimit: logLimit}
	if t.cgroups != "" {
		in.Cgroup = filepath.Join(t.cgroups, fmt.Sprintf("berth-%s-%x", filepath.Base(dir), in.Mark))
	}
	if err := os.Mkdir(dir, 0o700); err != nil {
		return err
	}
	if err := cmp.Or(reserveRecord(dir, outcomeFile), reserveRecord(dir, startedFile), loss{}.save(dir)); err != nil {
		return err
	}
	if err := writeRecord(dir, intentFile, in); err != nil {
		return err
	}
	h, err := openHandover(dir)
	if err != nil {
		return err
	}
	defer h.close()
	return t.pool.hand(h, spec)
}

// watch follows p until it ends.
func (t *Table) watch(p *Process) {
	t.watches.Go(func() {
		p.awaitSupervisor()
		p.awaitOutcome()
		if p.Status().Outcome != nil { // or else the table is closing, and the other logs have no more room than before
			t.markEnded(p)
		}
	})
}
