package cluster_test

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"testing"
	"time"

	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/internal/sched/effort"
	"github.com/berth/berth/internal/wire/stored"
	"github.com/berth/berth/job"
	"github.com/berth/berth/report"
)

// crowd is a full fleet, for which many owners keep a queue at one length.
type crowd struct {
	*lab
	random *rand.Rand
	// owed has an owner's number for each job that they are to submit, and ownerOf that of each waiting job.
	owed    []int
	ownerOf map[string]int
	running []process
	// bytes counts what has been encoded.
	bytes int
}

func newCrowd(t testing.TB, nodes, owners, waiting int) *crowd {
	c := &crowd{lab: labOf(t), random: rand.New(rand.NewPCG(1, 0)), ownerOf: map[string]int{}}
	for i := range nodes {
		c.join(fmt.Sprintf("n%d cpu=64 memory=512Gi gpu=8", i))
	}
	for i := range owners {
		if i%2 == 0 {
			c.must(c.SetOwner("admin", cluster.OwnerChange{Name: fmt.Sprint("u", i), Team: fmt.Sprint("t", i%20)}))
		}
	}
	together := min(waiting/owners, 20)
	for i := range waiting {
		c.owed = append(c.owed, i/together%owners)
	}
	c.refill()
	// Reservations are made, and the gaps that were left in filling the fleet close.
	for range 300 {
		c.endOne()
		c.refill()
	}
	return c
}

// anyJob has one of thousands of sizes. Two in three have a time limit, and one in fifty is a gang.
func (c *crowd) anyJob() job.Job {
	gpus := []int64{1, 1, 1, 2, 2, 4, 8}[c.random.IntN(7)]
	j := job.Job{Command: []string{fmt.Sprint("program", c.random.IntN(3))}}
	j.Resources = job.Resources{GPU: 1000 * gpus, CPU: 1000 * gpus * (1 + c.random.Int64N(8)), Memory: gpus * (1 + c.random.Int64N(64)) << 30}
	if c.random.IntN(3) > 0 {
		j.TimeLimit = time.Duration(1+c.random.IntN(48)) * time.Hour
	}
	if c.random.IntN(50) == 0 {
		j.Gang, j.Count = true, 2+c.random.IntN(3)
	}
	return j
}

// refill submits jobs until each owner has their part of the queue. One owner in ten has a cap.
func (c *crowd) refill() {
	for len(c.owed) > 0 {
		owner := c.owed[0]
		var jobs []job.Job
		for ; len(c.owed) > 0 && c.owed[0] == owner; c.owed = c.owed[1:] {
			jobs = append(jobs, c.anyJob())
		}
		by := cluster.Caller{Name: fmt.Sprint("u", owner)}
		if owner%10 == 9 {
			by = withGPUCap(by, 32)
		}
		answers, err := c.Submit(by, jobs, false)
		c.must(err)
		for _, answer := range answers {
			c.ownerOf[answer.Job.ID] = owner
		}
		if len(c.owed)%100 == 0 || c.Busy() {
			c.store()
		}
	}
}

// store finishes the step and encodes it, as the leader would. Agents then start what was placed.
func (c *crowd) store() {
	c.catchUp()
	known := len(c.running)
	delta := c.Flush()
	for _, in := range delta.Instances {
		if in.Phase != cluster.Placed {
			continue
		}
		c.running = append(c.running, process{instance: strconv.FormatUint(in.ID, 10), node: in.Node})
		id := strconv.FormatUint(in.Job, 10)
		if owner, waited := c.ownerOf[id]; waited {
			c.owed = append(c.owed, owner)
			delete(c.ownerOf, id)
		}
	}
	c.must(stored.Encode(delta, func(key string, value []byte) { c.bytes += len(key) + len(value) }))
	if len(c.running) == known {
		return
	}
	for _, p := range c.running[known:] {
		c.observe(p.node, cluster.Fact{Instance: p.instance, State: report.Running})
	}
	c.store()
}

// endOne lets a second pass, which is long enough for the ending to be followed by a review.
func (c *crowd) endOne() {
	c.pass(time.Second)
	at, last := c.random.IntN(len(c.running)), len(c.running)-1
	p := c.running[at]
	c.running[at], c.running = c.running[last], c.running[:last]
	c.observe(p.node, cluster.Fact{Instance: p.instance, State: report.Succeeded, ExitCode: new(0)})
	c.store()
}

// endingCost is that of one ending and all that follows from it, on average.
type endingCost struct{ nanoseconds, effort, bytes, starts float64 }

// measure leaves out the submissions that keep the queue at its length.
func (c *crowd) measure(endings int) (cost endingCost) {
	for range endings {
		spent, bytes, placed, began := c.Effort(), c.bytes, c.Counts().Placed, time.Now()
		c.endOne()
		cost.nanoseconds += float64(time.Since(began)) / float64(endings)
		cost.effort += float64(c.Effort()-spent) / float64(endings)
		cost.bytes += float64(c.bytes-bytes) / float64(endings)
		cost.starts += float64(c.Counts().Placed-placed) / float64(endings)
		c.refill()
	}
	return cost
}

// BenchmarkEndingBehindALongQueue takes turns between the two clusters, so that a slow spell of the machine touches both.
func BenchmarkEndingBehindALongQueue(b *testing.B) {
	short, long := newCrowd(b, 5000, 1000, 1000), newCrowd(b, 5000, 1000, 100_000)
	totals := map[string]float64{}
	for b.Loop() {
		for name, c := range map[string]*crowd{"1k": short, "100k": long} {
			cost := c.measure(100)
			totals["ns/ending-"+name] += cost.nanoseconds
			totals["effort/ending-"+name] += cost.effort
			totals["bytes/ending-"+name] += cost.bytes
			totals["starts/ending-"+name] += cost.starts
		}
	}
	for unit, total := range totals {
		b.ReportMetric(total/float64(b.N), unit)
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(totals["ns/ending-100k"]/totals["ns/ending-1k"], "ratio")
}

// This is the benchmark at a tenth of its size, in counted effort.
func TestAHundredTimesTheQueueCostsAnEndingAtMostThreeTimesAsMuch(t *testing.T) {
	short := newCrowd(t, 500, 100, 100).measure(200)
	long := newCrowd(t, 500, 100, 10_000).measure(200)
	t.Logf("behind a short queue %+v, and behind a long one %+v", short, long)
	if min(short.starts, long.starts) < 0.5 {
		t.Error("too few endings led to a start")
	}
	if long.effort > 3*short.effort {
		t.Errorf("the effort grew %.1f times", long.effort/short.effort)
	}
	if long.bytes > 3000 {
		t.Errorf("an ending and the next start store %.0f bytes", long.bytes)
	}
}

func TestAReservationIsStoredOnlyWhenItChanges(t *testing.T) {
	l := rackLab(t, 1000, 0)
	l.submit("hold: true, count: 1000, resources: {cpu: 60}, timeLimit: 1h")
	l.submit("name: gang, hold: true, gang: true, count: 1000, resources: {cpu: 60}")
	l.catchUp()
	l.pass(5 * time.Minute)
	if made := l.Flush().Reservations; len(made) != 1 || len(made[0].Nodes) != 1000 {
		t.Fatalf("%d reservations are stored", len(made))
	}
	l.submit("name: small, hold: true, resources: {cpu: 1}")
	l.must(l.Stop(admin, "small", nil))
	l.pass(20 * time.Minute)
	bytes := 0
	l.must(stored.Encode(l.Flush(), func(key string, value []byte) { bytes += len(key) + len(value) }))
	if bytes > 1000 {
		t.Errorf("a small job beside it stores %d bytes", bytes)
	}
	l.must(l.Stop(admin, "gang", nil))
	l.catchUp()
	if gone := l.Flush().Gone.Reservations; len(gone) != 1 {
		t.Errorf("%d reservations are deleted", len(gone))
	}
}

// askAboutALongQueue is a part of TestNoStepExceedsItsBound. Its owners are as many as in the benchmark.
func askAboutALongQueue(t *testing.T) {
	const owners, waiting = 1000, 20_000
	l := &load{lab: newLab(t, cluster.Config{SliceEffort: testSlice})}
	l.addNodes(largeFleet)
	l.submit(fmt.Sprintf("hold: true, count: %d, resources: {cpu: 16}, timeLimit: 1h", largeFleet))
	for owner := range owners {
		jobs := make([]job.Job, waiting/owners)
		for i := range jobs {
			jobs[i] = job.Job{Name: fmt.Sprint("w", owner, "-", i), Hold: true, Resources: job.Resources{CPU: 1000}, TimeLimit: time.Duration(1+i) * time.Hour}
		}
		l.catchUp()
		_, err := l.Submit(cluster.Caller{Name: fmt.Sprint("u", owner)}, jobs, false)
		l.must(err)
	}
	l.catchUp()
	l.bounded("a review", 0, func() error { l.pass(2 * time.Minute); return nil })
	l.catchUp()
	l.bounded("a page of jobs", 0, func() error { l.Jobs(admin, true, nil, cluster.Page{Limit: waiting}); return nil })
	l.bounded("a page of instances", 0, func() error {
		_, _, err := l.Instances(admin, cluster.InstanceQuery{}, cluster.Page{Limit: waiting})
		return err
	})
	for what, question := range map[string]func(){
		"the queue":      func() { l.Queue(admin, cluster.QueueQuery{}) },
		"the schedule":   func() { l.schedule(cluster.ScheduleQuery{Rows: 500}) },
		"an explanation": func() { l.explain("w999-19") },
	} {
		before := l.Effort()
		l.Briefly(question)
		if spent := l.Effort() - before; spent > 2*cluster.BriefEffort+stepEffort {
			t.Errorf("%s cost the writer %d µs", what, spent/effort.Microsecond)
		}
	}

	before := l.Effort()
	l.Jobs(admin, true, nil, cluster.Page{})
	if each := (l.Effort() - before) / waiting; each > 10*effort.Microsecond {
		t.Errorf("listing the jobs cost %d ns for each", each)
	}

	// A long question starts from a copy, as a restart does, and each job then has a turn.
	l.restart()
	l.inSlices("a restart")
	if each := l.Effort() / waiting; each > 10*effort.Microsecond {
		t.Errorf("a restart cost %d ns for each waiting job", each)
	}
}
