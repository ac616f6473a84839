package cluster

import (
	"iter"
	"strings"

	"github.com/berth/berth/internal/input/refusal"
	"github.com/berth/berth/internal/input/spelling"
)

// names finds jobs by name. A name has one live job at a time, but is free once
// that has ended, so it may have passed through several owners' hands.
type names struct {
	// latest has the live job of each name, or else the last.
	latest nameTable
	// earlier has an owner's last job of a name that someone else has used since.
	earlier map[ownedName]*jobState
}

type ownedName struct{ owner, name string }

func newNames() names {
	return names{earlier: map[ownedName]*jobState{}}
}

// add makes j the latest job of its name, unless it has ended and another has outlived it.
func (n *names) add(j *jobState) {
	older := n.latest.get(j.Name)
	// A job that was retried, or recovered after a restore, can be older than a finished one.
	if older != nil && !j.isLive() && (older.isLive() || older.Ended > j.Ended) {
		j, older = older, j
	}
	n.latest.put(j)
	if older != nil && older.Owner != j.Owner {
		n.earlier[ownedName{older.Owner, j.Name}] = older
	}
}

// addUndoably is add, with the step that takes it back.
func (n *names) addUndoably(j *jobState) (undo func()) {
	older := n.latest.get(j.Name)
	key := ownedName{name: j.Name}
	if older != nil {
		key.owner = older.Owner
	}
	displaced := n.earlier[key]
	n.add(j)
	return func() {
		n.latest.remove(j)
		if older != nil {
			n.latest.put(older)
		}
		delete(n.earlier, key)
		if displaced != nil {
			n.earlier[key] = displaced
		}
	}
}

func (n *names) forget(j *jobState) {
	n.latest.remove(j)
	if key := (ownedName{j.Owner, j.Name}); n.earlier[key] == j {
		delete(n.earlier, key)
	}
}

func (n *names) find(owner, name string) *jobState {
	latest := n.latest.get(name)
	if latest != nil && latest.Owner == owner {
		return latest
	}
	if own := n.earlier[ownedName{owner, name}]; own != nil {
		return own
	}
	return latest
}

// live returns the live job of a name, or nil.
func (n *names) live(name string) *jobState {
	if j := n.latest.get(name); j != nil && j.isLive() {
		return j
	}
	return nil
}

// ByID is the reference to the job with an id, which can stand wherever a name can.
func ByID(id string) string { return "@" + id }

// findJob returns the job that a reference means: for a name, the caller's own
// latest job of that name, or else anyone's.
func (l *ledger) findJob(by *Caller, ref string) (*jobState, error) {
	if id, isID := strings.CutPrefix(ref, "@"); isID {
		return l.findJobByID(id)
	}
	if j := l.names.find(by.Name, ref); j != nil {
		return j, nil
	}
	if near, ok := spelling.Nearest(ref, l.likelyNames); ok {
		return nil, refusal.New(refusal.NotFound, "there is no job %q; did you mean %q?", ref, near)
	}
	if l.jobs.get(parseID(ref)) != nil && !l.offline {
		return nil, refusal.New(refusal.NotFound, "there is no job %q; for the job with that id, write %s", ref, ByID(ref))
	}
	return nil, refusal.New(refusal.NotFound, "there is no job %q; 'berth ps' lists them", ref)
}

// likelyNames yields those that a slip may have been meant for: of the newest jobs, and of the
// oldest, which are the services. To compare it with all of a large history would hold up the writer.
func (l *ledger) likelyNames(yield func(string) bool) {
	const mostOfEach = 2000
	for _, jobs := range [...]iter.Seq[*jobState]{l.jobs.before(0), l.jobs.after(0)} {
		left := mostOfEach
		for j := range jobs {
			l.meter.Spend(editEffort)
			if !yield(j.Name) {
				return
			}
			if left--; left == 0 {
				break
			}
		}
	}
}

func (l *ledger) findJobByID(id string) (*jobState, error) {
	if l.offline {
		return nil, refusal.New(refusal.NotFound, "a cluster file has no ids of jobs; give the name of %.40s", ByID(id))
	}
	if j := l.jobs.get(parseID(id)); j != nil {
		return j, nil
	}
	return nil, refusal.New(refusal.NotFound, "there is no job with the id %.40q; it may have aged out of the history", id)
}

// ownJob finds a job that the caller may change.
func (l *ledger) ownJob(by *Caller, ref string) (*jobState, error) {
	l.relyOnJob(by, ref)
	j, err := l.findJob(by, ref)
	if err == nil && !by.owns(j) {
		return nil, refusal.New(refusal.Denied, "job %q belongs to %s; ask them or an admin", j.Name, j.Owner)
	}
	return j, err
}
