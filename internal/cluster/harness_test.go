package cluster_test

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/berth/berth/fleet"
	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/internal/files"
	"github.com/berth/berth/internal/files/jobfile"
	"github.com/berth/berth/internal/input/refusal"
	"github.com/berth/berth/internal/wire/stored"
	"github.com/berth/berth/job"
	"github.com/berth/berth/report"
)

var admin = cluster.Caller{Name: "admin", Admin: true}

// lab is a cluster with a clock, a store, and agents that do as they are told.
type lab struct {
	*cluster.Cluster
	t       testing.TB
	config  cluster.Config
	now     time.Time
	store   map[string][]byte
	reports map[string]cluster.NodeReport
	// usage follows the clock, unless it is nil.
	usage *usageOracle
}

func newLab(t testing.TB, config cluster.Config) *lab {
	l := &lab{
		Cluster: cluster.New(config), t: t, config: config, now: time.Unix(1_700_000_000, 0),
		store: map[string][]byte{}, reports: map[string]cluster.NodeReport{},
	}
	l.Advance(l.now)
	return l
}

// labOf joins an agent for each line, such as "n1 cpu=4 rack=r1". Nodes have 4 CPU and 16Gi unless it says otherwise.
func labOf(t testing.TB, nodes ...string) *lab {
	l := newLab(t, cluster.Config{})
	for _, line := range nodes {
		l.join(line)
	}
	return l
}

func (l *lab) must(err error) {
	l.t.Helper()
	if err != nil {
		l.t.Fatal(err)
	}
}

func (l *lab) refused(err error, class refusal.Class, text string) {
	l.t.Helper()
	if refusal.ClassOf(err) != class || !strings.Contains(err.Error(), text) {
		l.t.Fatalf("got the error %v, of class %d; want class %d and %q", err, refusal.ClassOf(err), class, text)
	}
}

func (l *lab) join(line string) {
	l.t.Helper()
	words := strings.Fields(line)
	r := cluster.NodeReport{ID: words[0], AgentID: "agent-" + words[0], Resources: job.Resources{CPU: 4000, Memory: 16 << 30}}
	for _, word := range words[1:] {
		switch key, value, _ := strings.Cut(word, "="); key {
		case "cpu", "memory", "gpu":
			l.must(r.Resources.Set(key, value))
		default:
			r.Attributes = append(r.Attributes, fleet.Attribute{Name: key, Value: value})
		}
	}
	l.reports[r.ID] = r
	l.must(l.Join(r))
}

func (l *lab) set(node, name, value string) {
	l.t.Helper()
	_, err := l.ChangeAttributes(admin, setting(node, name, value))
	l.must(err)
}

func setting(node, name, value string) fleet.Change {
	return fleet.Change{Operation: fleet.Update, Nodes: []fleet.NodeAttributes{{Node: node, Attributes: []fleet.Attribute{{Name: name, Value: value}}}}}
}

// jobs reads jobs from the fields of YAML maps. One that does not hold runs "work" unless it says otherwise.
func (l *lab) jobs(fields ...string) []job.Job {
	l.t.Helper()
	file, err := files.Read("jobs.yaml", strings.NewReader("[{"+strings.Join(fields, "}, {")+"}]\n# YAML"))
	l.must(err)
	jobs, err := jobfile.Read(file, jobfile.Options{CommandOptional: true})
	l.must(err)
	for i := range jobs {
		if !jobs[i].Hold && jobs[i].Command == nil {
			jobs[i].Command = []string{"work"}
		}
	}
	return jobs
}

func (l *lab) submit(fields string) report.Submission {
	l.t.Helper()
	answers, err := l.Submit(admin, l.jobs(fields), false)
	l.must(err)
	return answers[0]
}

// run submits a job and lets its processes start.
func (l *lab) run(fields string) {
	l.t.Helper()
	l.submit(fields)
	l.obey()
}

func (l *lab) observe(node string, facts ...cluster.Fact) []string {
	return l.Observe(node, l.reports[node].AgentID, facts)
}

// obeyOn has one agent start and stop what it is told to, and says if there was anything.
func (l *lab) obeyOn(node string) bool {
	var facts []cluster.Fact
	for _, a := range l.Assignments(node) {
		switch {
		case a.Stop:
			facts = append(facts, cluster.Fact{Instance: a.Instance, State: report.Stopped, ExitCode: new(143)})
		case a.Waits:
			facts = append(facts, choosePorts(a)...)
		case !a.Started:
			facts = append(facts, cluster.Fact{Instance: a.Instance, State: report.Running})
		}
	}
	l.observe(node, facts...)
	return len(facts) > 0
}

// choosePorts answers an assignment that waits for its agent's choice, with numbers that follow from its id.
func choosePorts(a cluster.Assignment) []cluster.Fact {
	if len(a.KeepPorts) == 0 || len(a.Ports) > 0 {
		return nil
	}
	id, _ := strconv.Atoi(a.Instance)
	ports := maps.Clone(a.KeepPorts)
	for i, name := range slices.Sorted(maps.Keys(ports)) {
		ports[name] = cmp.Or(ports[name], 20000+id%4000*10+i)
	}
	return []cluster.Fact{{Instance: a.Instance, State: report.Placed, Ports: ports}}
}

func (l *lab) obey() {
	for busy := true; busy; {
		busy = false
		for _, node := range l.AgentNodes() {
			busy = l.obeyOn(node) || busy
		}
	}
}

func (l *lab) Advance(now time.Time) {
	if l.usage != nil {
		l.usage.tick(l.Cluster, now)
	}
	l.Cluster.Advance(now)
}

// pass moves the clock as the leader does: to each time that is due, in turn.
func (l *lab) pass(d time.Duration) {
	end := l.now.Add(d)
	for due, ok := l.NextDue(); ok && !due.After(end); due, ok = l.NextDue() {
		l.now = due
		l.Advance(due)
	}
	l.now = end
	l.Advance(end)
}

// catchUp works off the backlog, with no time passing.
func (l *lab) catchUp() {
	for l.Busy() {
		l.Advance(l.now)
	}
}

// play lets agents obey and time pass for some seconds, and calls check after each.
func (l *lab) play(seconds int, check func()) {
	for range seconds {
		l.obey()
		l.pass(time.Second)
		if check != nil {
			check()
		}
	}
}

// exit ends the process of a job's index.
func (l *lab) exit(name string, index, code int) {
	l.t.Helper()
	for _, in := range slices.Backward(l.live(name)) {
		if in.Index == index && in.Node != "" {
			l.exitInstance(in, code)
			return
		}
	}
	l.t.Fatalf("%s/%d has no process", name, index)
}

func (l *lab) exitInstance(in report.Instance, code int) {
	state := report.Succeeded
	if code != 0 {
		state = report.Failed
	}
	l.observe(in.Node, cluster.Fact{Instance: in.ID, State: state, ExitCode: &code})
}

func (l *lab) instances(q cluster.InstanceQuery) []report.Instance {
	l.t.Helper()
	list, _, err := l.Instances(admin, q, cluster.Page{})
	l.must(err)
	return list
}

func (l *lab) live(name string) []report.Instance {
	l.t.Helper()
	return l.instances(cluster.InstanceQuery{Job: name, LiveOnly: true})
}

func (l *lab) job(name string) report.Job {
	l.t.Helper()
	j, err := l.Job(admin, name)
	l.must(err)
	return j
}

// expect checks where a job's live instances are, by index; "-" is no node.
func (l *lab) expect(name, want string) {
	l.t.Helper()
	list, nodes := l.live(name), []string{}
	slices.SortStableFunc(list, func(a, b report.Instance) int { return a.Index - b.Index })
	for _, in := range list {
		if in.Node == "" {
			in.Node = "-"
		}
		nodes = append(nodes, in.Node)
	}
	if got := strings.Join(nodes, " "); got != want {
		l.t.Fatalf("%s is on [%s]; want [%s] (%s)", name, got, want, l.job(name).Reason)
	}
}

// expectStates checks the states of all a job's instances, oldest first.
func (l *lab) expectStates(name, want string) {
	l.t.Helper()
	var states []string
	for _, in := range l.instances(cluster.InstanceQuery{Job: name}) {
		states = append(states, string(in.State))
	}
	if got := strings.Join(states, " "); got != want {
		l.t.Fatalf("the instances of %s are [%s]; want [%s]", name, got, want)
	}
}

// shape gives the counts of a job's live instances on each node, largest first: "2/2/1".
func (l *lab) shape(name string) string {
	counts := map[string]int{}
	for _, in := range l.live(name) {
		counts[in.Node]++
	}
	sorted := slices.Sorted(maps.Values(counts))
	slices.Reverse(sorted)
	return strings.ReplaceAll(strings.Trim(fmt.Sprint(sorted), "[]"), " ", "/")
}

func (l *lab) explain(name string) report.Explanation {
	l.t.Helper()
	x, err := l.Explain(admin, cluster.Question{Name: name})
	l.must(err)
	return x
}

func (l *lab) contains(got any, want string) {
	l.t.Helper()
	if text := fmt.Sprint(got); !strings.Contains(text, want) {
		l.t.Fatalf("got %s\nwant it to have %q", text, want)
	}
}

func (l *lab) commit() {
	l.must(stored.Encode(l.Flush(), func(key string, value []byte) {
		if l.store[key] = slices.Clone(value); value == nil {
			delete(l.store, key)
		}
	}))
}

// reloaded commits, and returns a second cluster made from the store alone.
func (l *lab) reloaded() *cluster.Cluster {
	l.t.Helper()
	l.commit()
	var decoder stored.Decoder
	for key, value := range l.store {
		l.must(decoder.Add(key, value))
	}
	records, err := decoder.Records()
	l.must(err)
	c, err := cluster.Load(l.config, records, l.now)
	l.must(err)
	return c
}

func (l *lab) restart() { l.Cluster = l.reloaded() }
