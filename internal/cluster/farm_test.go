package cluster_test

import (
	"slices"
	"testing"
	"time"

	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/report"
)

// forever is the run time of a process that no test sees end.
const forever = 1000 * day

// farm is a lab whose processes end by themselves, after a run time that the cluster is not told.
type farm struct {
	*lab
	began time.Time
	// takes is each job's run time.
	takes   map[string]time.Duration
	running []process
	// starts has every process that has started, in order.
	starts []process
	// after, if set, follows each command and each ending.
	after func()
}

type process struct {
	instance, job, node string
	start, end          time.Time
	timesOut            bool
}

func newFarm(l *lab) *farm { return &farm{lab: l, began: l.now, takes: map[string]time.Duration{}} }

// onFarm plays a story twice: once in peace, and once with a restart after everything that happens.
func onFarm(t *testing.T, nodes []string, story func(*farm)) {
	t.Run("in peace", func(t *testing.T) { story(newFarm(labOf(t, nodes...))) })
	t.Run("with restarts", func(t *testing.T) {
		f := newFarm(labOf(t, nodes...))
		f.after = f.restart
		story(f)
	})
}

// add submits a job whose processes will each run for a time.
func (f *farm) add(by cluster.Caller, name string, takes time.Duration, fields string) {
	f.t.Helper()
	f.takes[name] = takes
	f.submitAs(by, "name: "+name+", "+fields)
	f.follow()
}

// follow starts what a command or an ending has placed.
func (f *farm) follow() {
	f.startPlaced()
	if f.after != nil {
		f.after()
		f.startPlaced()
	}
}

func (f *farm) startPlaced() {
	f.catchUp()
	for _, node := range f.AgentNodes() {
		for _, a := range f.Assignments(node) {
			if a.Started || a.Stop {
				continue
			}
			p := process{instance: a.Instance, job: a.Spec.Name, node: node, start: f.now, end: f.now.Add(f.takes[a.Spec.Name])}
			if a.Spec.TimeLimit > 0 && f.takes[p.job] > a.Spec.TimeLimit {
				p.end, p.timesOut = f.now.Add(a.Spec.TimeLimit), true
			}
			f.running, f.starts = append(f.running, p), append(f.starts, p)
			f.observe(node, cluster.Fact{Instance: a.Instance, State: report.Running})
		}
	}
	slices.SortStableFunc(f.running, func(a, b process) int { return a.end.Compare(b.end) })
}

// wait lets time pass, and processes end.
func (f *farm) wait(d time.Duration) {
	for end, steps := f.now.Add(d), 0; ; steps++ {
		if steps > 1000+int(d/time.Minute) {
			f.t.Fatalf("the cluster does not come to rest: it is next due in %s", time.Unix(0, f.NextReview()).Sub(f.now))
		}
		next := end
		if due, ok := f.NextDue(); ok && due.Before(next) {
			next = due
		}
		if len(f.running) > 0 && f.running[0].end.Before(next) {
			next = f.running[0].end
		}
		if next.After(f.now) {
			f.now = next
		}
		f.Advance(f.now)
		f.startPlaced()
		if len(f.running) > 0 && !f.running[0].end.After(f.now) {
			f.endFirst()
		} else if f.now.Equal(end) {
			return
		}
	}
}

func (f *farm) endFirst() {
	p := f.running[0]
	f.running = f.running[1:]
	fact := cluster.Fact{Instance: p.instance, State: report.Succeeded, ExitCode: new(0)}
	if p.timesOut {
		fact.State, fact.ExitCode, fact.TimedOut = report.Stopped, new(143), true
	}
	f.observe(p.node, fact)
	f.follow()
}

// startOf is how long after the story began a job's first process started, or forever.
func (f *farm) startOf(name string) time.Duration {
	at := slices.IndexFunc(f.starts, func(p process) bool { return p.job == name })
	if at < 0 {
		return forever
	}
	return f.starts[at].start.Sub(f.began)
}

func (f *farm) expectStart(name string, earliest, latest time.Duration) {
	f.t.Helper()
	if at := f.startOf(name); at < earliest || at > latest {
		f.t.Fatalf("%s started after %s; want between %s and %s (%s)", name, at, earliest, latest, f.job(name).Reason)
	}
}

func (f *farm) expectActive(name string, want int) {
	f.t.Helper()
	if j := f.job(name); j.Active != want {
		f.t.Fatalf("%s has %d active; want %d (%s)", name, j.Active, want, j.Reason)
	}
}

func queueOf(c *cluster.Cluster) []report.Queued { return c.Queue(admin, cluster.QueueQuery{}).Jobs }

func namesIn(queue []report.Queued) (names []string) {
	for _, entry := range queue {
		names = append(names, entry.Job)
	}
	return names
}

func (f *farm) expectQueue(want ...string) {
	f.t.Helper()
	if got := namesIn(queueOf(f.Cluster)); !slices.Equal(got, want) {
		f.t.Fatalf("the queue is %v; want %v", got, want)
	}
}

func (f *farm) queued(name string) report.Queued {
	f.t.Helper()
	queue := queueOf(f.Cluster)
	at := slices.Index(namesIn(queue), name)
	if at < 0 {
		f.t.Fatalf("%s is not in the queue", name)
	}
	return queue[at]
}

func (f *farm) expectReserved(name string, nodes ...string) {
	f.t.Helper()
	if entry := f.queued(name); !slices.Equal(entry.Reserved, nodes) {
		f.t.Fatalf("%s has reserved %v; want %v (%s)", name, entry.Reserved, nodes, entry.Reason)
	}
}

// startsBy is the bound that a job has been given, as a time since the story began.
func (f *farm) startsBy(entry report.Queued) time.Duration {
	f.t.Helper()
	if entry.StartsBy == nil {
		f.t.Fatalf("%s has no startsBy: %s", entry.Job, entry.Reason)
	}
	return entry.StartsBy.Sub(f.began)
}

func (f *farm) setOwner(name, team string, share int) {
	f.t.Helper()
	f.must(f.SetOwner("admin", cluster.OwnerChange{Name: name, Team: team, Share: &share}))
	f.follow()
}

func withGPUCap(by cluster.Caller, gpus int64) cluster.Caller {
	by.Caps.Resources = map[string]int64{"gpu": 1000 * gpus}
	return by
}
