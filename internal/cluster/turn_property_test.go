package cluster_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/internal/sched"
	"github.com/berth/berth/internal/sched/oracle"
	"github.com/berth/berth/report"
)

// season plays some days of a shared lab, and checks the queue's promises after each command and each ending.
type season struct {
	*farm
	dice oracle.Dice
	// isQuiet is set if nothing may ask the cluster a question.
	isQuiet bool
	users   []cluster.Caller
	nodes   []string
	orders  map[string]order
	// bounds has the first startsBy of each job, until something happens that may break it.
	bounds map[string]bound
	// checked counts the starts that the bounds have been held against.
	checked int
	seen    map[string]int
}

// bound is a startsBy, and the job's reservation when it was last seen.
type bound struct {
	at     time.Time
	nodes  []string
	isFirm bool
}

// order is a job as it was asked for.
type order struct {
	by             cluster.Caller
	number         int
	gpus, priority int
	limit          time.Duration
	since          time.Time
}

func newSeason(t *testing.T, seed int, seen map[string]int) *season {
	s := &season{farm: newFarm(labOf(t)), dice: oracle.NewDice(uint64(seed)), orders: map[string]order{}, bounds: map[string]bound{}, seen: seen}
	for i := range 2 + s.dice.IntN(3) {
		s.nodes = append(s.nodes, fmt.Sprint("n", i))
		s.join(fmt.Sprintf("n%d cpu=64 gpu=8 model=m%d", i, i%2))
	}
	for i := range 5 {
		by := cluster.Caller{Name: fmt.Sprint("u", i)}
		if s.dice.OneIn(3) {
			by = withGPUCap(by, oracle.Pick[int64](s.dice, 8, 10))
		}
		s.users = append(s.users, by)
		s.setOwner(by.Name, oracle.Pick(s.dice, "", "vision", "speech"), 1+s.dice.IntN(3))
	}
	s.users[0].Caps.MaxPriority = new(1)
	return s
}

func (s *season) submitAny(name string) {
	d := s.dice
	o := order{by: oracle.Pick(d, s.users...), number: len(s.orders), gpus: oracle.Pick(d, 1, 1, 1, 2, 4, 8), since: s.now}
	takes := oracle.Pick(d, 10*time.Minute, time.Hour, 3*time.Hour) + time.Duration(d.IntN(3600))*time.Second
	if !d.OneIn(5) {
		o.limit = takes * oracle.Pick[time.Duration](d, 1, 1, 2, 4)
	}
	if d.OneIn(10) {
		o.priority = 1
	}
	fields := fmt.Sprintf("command: [p%d], resources: {gpu: %d}, priority: %d", d.IntN(2), o.gpus, o.priority)
	if o.limit > 0 {
		fields += ", timeLimit: " + o.limit.String()
	}
	if o.gpus <= 4 {
		fields += oracle.Pick(d, "", "", "", ", count: 4", ", count: 2, gang: true")
	}
	fields += oracle.Pick(d, "", "", "", "", ", affinities: [{on: model=m1}]", ", labels: [noisy]", ", affinities: [{not-with: noisy}]")
	s.orders[name] = o
	s.add(o.by, name, takes, fields)
}

func (s *season) step() {
	d := s.dice
	switch roll := d.IntN(100); {
	case roll < 55:
		s.submitAny(fmt.Sprint("j", len(s.orders)))
	case roll < 58:
		node, on := oracle.Pick(d, s.nodes...), d.OneIn(3)
		if on {
			clear(s.bounds)
		}
		s.must(s.Cordon(admin, []string{node}, on))
		s.follow()
	case roll < 60:
		s.setOwner(oracle.Pick(d, s.users...).Name, oracle.Pick(d, "vision", "speech"), 1+d.IntN(3))
	default:
		s.wait(oracle.Pick(d, 20*time.Second, 2*time.Minute, 20*time.Minute, 2*time.Hour))
	}
}

// play ends once every job has run.
func (s *season) play() {
	if !s.isQuiet {
		s.after = s.check
	}
	for range 100 {
		s.step()
	}
	s.must(s.Cordon(admin, s.nodes, false))
	s.follow()
	for len(s.running) > 0 {
		s.wait(time.Hour)
	}
	if waiting := s.Counts().Waiting; waiting > 0 {
		s.t.Fatalf("%d wait on an idle fleet: %+v", waiting, queueOf(s.Cluster))
	}
}

func (s *season) check() {
	s.checkCaps()
	queue := queueOf(s.Cluster)
	s.checkBounds(queue)
	if len(queue) > 0 && len(s.starts)%4 == 0 {
		_ = s.explain(queue[len(queue)-1].Job)
		s.checkRestart(queue)
	}
}

func (s *season) checkCaps() {
	held := map[string]int64{}
	for _, p := range s.running {
		o := s.orders[p.job]
		held[o.by.Name] += 1000 * int64(o.gpus)
		most, isCapped := o.by.Caps.Resources["gpu"]
		if isCapped && held[o.by.Name] > most {
			s.t.Fatalf("with %s, %s holds %d of a cap of %d", p.job, o.by.Name, held[o.by.Name], most)
		}
	}
}

// mayOvertake lists all the grounds on which one job may make another miss its startsBy.
// Besides these, only the loss of a node, or a change to its caps or its priority, may.
func (s *season) mayOvertake(rival, holder string) bool {
	a, b := s.orders[rival], s.orders[holder]
	shared := func(o order) int {
		if o.by.Caps.MaxPriority == nil {
			return 0
		}
		return o.priority
	}
	switch {
	case rival == holder:
		return false
	case a.by.Name == b.by.Name:
		return a.priority > b.priority || a.priority == b.priority && a.number < b.number
	case shared(a) != shared(b):
		return shared(a) > shared(b)
	}
	return s.now.Sub(a.since) >= sched.OverdueAfter || !s.bounds[holder].isFirm
}

func (s *season) checkBounds(queue []report.Queued) {
	for _, p := range s.starts[s.checked:] {
		if bound, ok := s.bounds[p.job]; ok {
			if p.start.After(bound.at) {
				s.t.Fatalf("%s started %s after its startsBy", p.job, p.start.Sub(bound.at))
			}
			s.seen["bound that was kept"]++
			delete(s.bounds, p.job)
		}
	}
	for holder, bound := range s.bounds {
		isExcuse := func(p process) bool {
			return s.mayOvertake(p.job, holder) || s.orders[p.job].limit == 0 && slices.Contains(bound.nodes, p.node)
		}
		isRival := func(entry report.Queued) bool { return s.mayOvertake(entry.Job, holder) && len(entry.Reserved) > 0 }
		if slices.ContainsFunc(s.starts[s.checked:], isExcuse) || slices.ContainsFunc(queue, isRival) {
			delete(s.bounds, holder)
		}
	}
	s.checked = len(s.starts)
	for _, entry := range queue {
		known, isKnown := s.bounds[entry.Job]
		if !isKnown && entry.StartsBy != nil {
			known.at, isKnown = *entry.StartsBy, true
		}
		if isKnown && len(entry.Reserved) > 0 {
			s.bounds[entry.Job] = bound{known.at, entry.Reserved, s.IsFirm(entry.Job)}
		}
		s.seen[string(entry.Cause)]++
		if strings.Contains(entry.Reason, "the rest is kept for") {
			s.seen["cap that was kept for a job"]++
		}
	}
}

// checkRestart allows for the review that a restart brings forward, which may start a job.
func (s *season) checkRestart(queue []report.Queued) {
	reloaded := s.reloaded()
	if reloaded.Counts().Placed > 0 {
		s.seen["start at a restart"]++
		return
	}
	s.seen["restart"]++
	if before, after := namesIn(queue), namesIn(queueOf(reloaded)); !slices.Equal(before, after) {
		s.t.Fatalf("a restart changed the order from %v to %v", before, after)
	}
}

func TestSeededSeasonsKeepTheQueuesPromises(t *testing.T) {
	seen := map[string]int{}
	for seed := range *seeds / 2 {
		t.Run(fmt.Sprint("seed", seed), func(t *testing.T) {
			asked, quiet := newSeason(t, seed, seen), newSeason(t, seed, seen)
			quiet.isQuiet = true
			asked.play()
			quiet.play()
			for i, p := range quiet.starts {
				if p != asked.starts[i] {
					t.Fatalf("questions changed a start from %+v to %+v", p, asked.starts[i])
				}
			}
		})
	}
	t.Log(seen)
	for _, outcome := range []string{"bound that was kept", "cap that was kept for a job", string(report.CauseCapped), "restart"} {
		if seen[outcome] == 0 && !t.Failed() {
			t.Errorf("no season had a %s", outcome)
		}
	}
}

// The flood is more than the fleet can run, and comes from owners who are always new, and so have used nothing.
func TestNobodyWaitsForEverUnderASteadyFlood(t *testing.T) {
	for seed := range *seeds / 6 {
		t.Run(fmt.Sprint("seed", seed), func(t *testing.T) {
			s := newSeason(t, seed, nil)
			flood := func() {
				name, takes := fmt.Sprint("flood", len(s.takes)), time.Duration(120+s.dice.IntN(240))*time.Minute
				fields := "count: 4, labels: [noisy], " + oneGPU + oracle.Pick(s.dice, "", ", timeLimit: 6h")
				s.add(cluster.Caller{Name: name}, name, takes, fields)
			}
			for range 10 {
				flood()
			}
			for i := range 12 {
				s.submitAny(fmt.Sprint("j", i))
			}
			for name := range s.orders {
				for j := s.job(name); j.Waiting > 0; j = s.job(name) {
					if s.now.Sub(s.began) > sched.OverdueAfter+7*day {
						t.Fatalf("%s still waits: %s", name, j.Reason)
					}
					for s.Counts().Waiting < 60 {
						flood()
					}
					s.wait(time.Hour)
				}
			}
		})
	}
}
