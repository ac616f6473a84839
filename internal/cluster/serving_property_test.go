package cluster_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/internal/sched/oracle"
	"github.com/berth/berth/report"
)

// A build is how the processes of one version behave. One that is bad fails at an age.
type build struct {
	failure string // "", "crash" or "hang"
	age     time.Duration
}

type replica struct {
	build
	index   int
	started time.Time
	// listed is when it was last among the endpoints.
	listed time.Time
}

// deployment plays the life of one service on healthy nodes, a second at a time, and judges by its processes.
type deployment struct {
	*lab
	dice            oracle.Dice
	fields          string
	count, parallel int
	// stopsFirst is set if a successor cannot run beside its predecessor, and runsOnce if it may not.
	hasProbe, stopsFirst, runsOnce bool
	startup                        time.Duration

	builds    map[string]build // by command
	processes map[string]*replica
	// least is how many indexes must answer through the endpoints.
	least int
}

func TestSeededDeploymentsKeepServing(t *testing.T) {
	seen := map[string]int{}
	for seed := range *seeds * 2 {
		t.Run(fmt.Sprint("seed", seed), func(t *testing.T) {
			d := newDeployment(t, seed)
			d.deploy(build{})
			d.awaitRest()
			for range 4 {
				seen[fmt.Sprint(d.change(), d.stopsFirst)]++
			}
		})
	}
	if len(seen) < 10 && !t.Failed() {
		t.Errorf("some kinds of change went untested: %v", seen)
	}
}

func newDeployment(t *testing.T, seed int) *deployment {
	dice := oracle.NewDice(uint64(seed))
	d := &deployment{
		lab: newLab(t, cluster.Config{SliceEffort: int64(seed % 2), KeepInstances: 3}), dice: dice, builds: map[string]build{}, processes: map[string]*replica{},
		count: 2 + dice.IntN(4), parallel: oracle.Pick(dice, 1, 1, 2, 3), hasProbe: !dice.OneIn(3), startup: time.Duration(dice.IntN(4)) * time.Second,
	}
	d.fields = fmt.Sprintf("name: web, restart: always, count: %d, parallel: %d", d.count, d.parallel)
	if d.hasProbe {
		d.fields += ", ready: 'tcp:http', readyTimeout: 20s"
	}
	// Each of these but the last allows one instance on a node.
	rule := oracle.Pick(dice, "ports: [http=80]", "ports: [http], resources: {cpu: 3}", "ports: [http], limits: [{max: 1}]", "ports: [http], spread: [{over: node}]")
	d.fields += ", " + rule
	nodes := 2*d.count + 1
	switch dice.IntN(4) {
	case 0:
		d.fields, d.stopsFirst, d.runsOnce = d.fields+", replaceAfter: never", true, true
	case 1:
		nodes, d.stopsFirst = d.count, !strings.Contains(rule, "spread")
	}
	for i := range nodes {
		d.join(fmt.Sprint("n", i))
	}
	return d
}

func (d *deployment) deploy(b build) {
	command := fmt.Sprint("build", len(d.builds))
	d.builds[command] = b
	d.submit(d.fields + ", command: [" + command + "]")
}

// change makes one change, follows it to its end, and returns its kind.
func (d *deployment) change() string {
	before := d.job("web")
	kind := oracle.Pick(d.dice, "good", "early", "late", "rollback", "drain")
	want := before.Spec.Command[0]
	d.least = d.count
	if d.stopsFirst {
		d.least -= d.parallel
	}
	switch kind {
	case "good":
		d.deploy(build{})
		want = d.job("web").Spec.Command[0]
	case "early":
		d.deploy(d.badBuild(d.dice.IntN(10)))
	case "late":
		// Indexes that it has taken fail one turn after another. If they had to stop first, the next turn is under way too.
		if d.parallel >= d.count {
			return "good"
		}
		d.least -= d.parallel
		d.deploy(d.badBuild(15 + int(d.startup.Seconds()) + d.dice.IntN(5)))
	case "rollback":
		d.deploy(build{})
		for range d.dice.IntN(60) {
			d.tick()
		}
		_, err := d.Rollback(admin, "web")
		d.must(err)
	case "drain":
		d.drain()
	}
	d.awaitRest()
	after := d.job("web")
	if after.Spec.Command[0] != want || want == before.Spec.Command[0] && after.Version != before.Version {
		d.t.Fatalf("after a change of the kind %q, it runs %v as version %d; want %s", kind, after.Spec.Command, after.Version, want)
	}
	verdict, err := d.ReadyVerdict(admin, "web", 0)
	d.must(err)
	isBad := kind == "early" || kind == "late"
	if kind != "drain" && (verdict.Ready == isBad || isBad && (verdict.FailedInstance == "" || after.Rollout.State != report.RolloutRolledBack)) {
		d.t.Fatalf("after a change of the kind %q, the verdict is %+v, and the rollout %+v", kind, verdict, after.Rollout)
	}
	return kind
}

func (d *deployment) badBuild(seconds int) build {
	b := build{failure: "crash", age: time.Duration(seconds) * time.Second}
	if d.hasProbe && d.dice.OneIn(2) {
		b.failure = "hang"
	}
	return b
}

// drain holds that the node is said to be drained only once every index answers again.
func (d *deployment) drain() {
	name := d.live("web")[0].Node
	spare := fmt.Sprint("n", len(d.reports))
	d.join(spare)
	d.must(d.Drain(admin, []string{name}, false))
	for seconds := 0; ; seconds++ {
		d.tick()
		n, err := d.Node(name)
		d.must(err)
		if n.Instances == 0 && len(n.DrainAwaits) == 0 {
			break
		}
		if seconds > 300 || n.DrainFailure != "" {
			d.t.Fatalf("the drain does not end: %+v", n)
		}
	}
	if answering := d.answering(); answering != d.count {
		d.t.Fatalf("%s is drained while %d of %d answer", name, answering, d.count)
	}
}

func (d *deployment) awaitRest() {
	for seconds := 0; ; seconds++ {
		d.tick()
		j := d.job("web")
		isRolling := j.Rollout != nil && j.Rollout.State != report.RolloutDone && j.Rollout.State != report.RolloutRolledBack
		if !isRolling && j.Ready == d.count && len(d.processes) == d.count {
			return
		}
		if seconds > 600 {
			d.t.Fatalf("%s: it does not come to rest: %d ready, %s, %+v", d.fields, j.Ready, j.Reason, j.Rollout)
		}
	}
}

func (d *deployment) answers(p *replica) bool {
	age := d.now.Sub(p.started)
	return age >= d.startup && (p.failure == "" || age < p.age)
}

// answering counts the indexes that a proxy would reach.
func (d *deployment) answering() int {
	indexes := map[int]bool{}
	for _, e := range d.endpoints("web") {
		p := d.processes[e.Instance]
		p.listed = d.now
		if d.answers(p) {
			indexes[p.index] = true
		}
	}
	return len(indexes)
}

func (d *deployment) tick() {
	// A restart has the clocks start again, which would let a late failure fall in another turn.
	if d.dice.OneIn(40) && d.least >= d.count-d.parallel {
		d.restart()
	}
	for range 3 { // an end, the next one's ports, and its start
		for _, node := range d.AgentNodes() {
			d.catchUp()
			for _, a := range d.Assignments(node) {
				d.observe(node, d.factsOf(a)...)
			}
		}
	}
	d.catchUp()
	if answering := d.answering(); answering < d.least {
		d.t.Fatalf("%s: %d answer, and %d must; the rollout is %+v\n%s", d.fields, answering, d.least, d.job("web").Rollout, d.sketch())
	}
	d.pass(time.Second)
}

// factsOf plays the agent of one instance.
func (d *deployment) factsOf(a cluster.Assignment) []cluster.Fact {
	p := d.processes[a.Instance]
	switch {
	case a.Stop:
		if p != nil && p.failure == "" && d.now.Sub(p.listed) < cluster.LeaveDelay {
			d.t.Fatalf("%s is signalled %s after it was among the endpoints", a.Instance, d.now.Sub(p.listed))
		}
		delete(d.processes, a.Instance)
		return []cluster.Fact{{Instance: a.Instance, State: report.Stopped, ExitCode: new(143)}}
	case a.Waits:
		return choosePorts(a)
	case p == nil:
		p = d.start(a)
	}
	if p.failure == "crash" && d.now.Sub(p.started) >= p.age {
		delete(d.processes, a.Instance)
		return []cluster.Fact{{Instance: a.Instance, State: report.Failed, ExitCode: new(1)}}
	}
	return []cluster.Fact{{Instance: a.Instance, State: report.Running, Ready: new(d.answers(p))}}
}

func (d *deployment) start(a cluster.Assignment) *replica {
	var indexes []int
	for _, other := range d.processes {
		indexes = append(indexes, other.index)
	}
	if d.runsOnce && slices.Contains(indexes, a.Index) {
		d.t.Fatalf("index %d runs twice", a.Index)
	}
	p := &replica{build: d.builds[a.Spec.Command[0]], index: a.Index, started: d.now}
	d.processes[a.Instance] = p
	return p
}
