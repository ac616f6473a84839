package placement_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/berth/berth/affinity"
	"github.com/berth/berth/fleet"
	"github.com/berth/berth/internal/sched/oracle"
	"github.com/berth/berth/internal/sched/placement"
	"github.com/berth/berth/job"
)

// thriftyTwin submits thrifty jobs, drawn from a few so that shapes come again.
type thriftyTwin struct {
	*twin
	usual []job.Job
}

func TestThriftyAgreesWithPlainReference(t *testing.T) {
	seen := map[string]int{}
	for seed := range *seeds / 4 {
		t.Run(fmt.Sprint("seed", seed), func(t *testing.T) {
			w := &thriftyTwin{twin: &twin{T: t, dice: oracle.NewDice(uint64(seed)), engine: placement.New(), world: &oracle.World{}, seen: seen}}
			for range 8 {
				w.usual = append(w.usual, w.anyJob())
			}
			nodes, steps := oracle.Pick(w.dice, 3, 9, 20), 120
			if seed%10 == 0 {
				nodes, steps = 100, 50 // several words, and nodes out of order
			}
			for range nodes {
				w.joinAlike()
			}
			for range steps {
				w.step(true)
			}
		})
	}
	for _, outcome := range []string{"placed", "unplaced", "not the first node", "not the fullest GPU", "beside a reservation", "review"} {
		if seen[outcome] == 0 && !t.Failed() {
			t.Errorf("no history had the outcome %q, so it went untested: %v", outcome, seen)
		}
	}
}

// joinAlike mostly adds a copy of a node, so that evaluations are shared.
func (w *thriftyTwin) joinAlike() {
	n := w.dice.Node(fmt.Sprint("n", w.dice.IntN(1000)))
	n.Resources.CPU, n.Resources.Memory, n.Resources.GPU = 4*n.Resources.CPU, 4*n.Resources.Memory, oracle.Pick[int64](w.dice, 0, 2000, 4000, 4000)
	if id := n.ID; len(w.world.Nodes) > 0 && !w.dice.OneIn(4) {
		n = oracle.Pick(w.dice, w.world.Nodes...)
		n.ID = id
	}
	if w.world.Node(n.ID) == nil {
		w.world.Nodes = append(w.world.Nodes, n)
		w.engine.SetNode(n)
	}
}

func (w *thriftyTwin) anyJob() job.Job {
	j := w.dice.Job(fmt.Sprint("j", w.dice.IntN(6)))
	if w.dice.OneIn(2) {
		j.Limits, j.Spread, j.Affinities = nil, nil, j.Affinities[:min(1, len(j.Affinities))]
	}
	j.Strategy, j.Gang, j.Together = job.StrategyThrifty, false, ""
	j.Resources.GPU = oracle.Pick[int64](w.dice, 0, 100, 200, 300, 450, 600, 700, 1000, 2000)
	if j.Resources.GPU > 0 && w.dice.OneIn(2) {
		j.Strategy = ""
	}
	return j
}

func (w *thriftyTwin) step(mayTry bool) {
	switch roll := w.dice.IntN(100); {
	case roll < 3 || len(w.world.Nodes) == 0:
		w.joinAlike()
	case roll < 7:
		w.alter()
	case roll < 8:
		w.removeNode()
	case roll < 28 && len(w.allocations) > 0:
		w.end(w.dice.IntN(len(w.allocations)))
	case roll < 33 && mayTry:
		world, allocations, reserver, mix := w.world.Clone(), slices.Clone(w.allocations), w.reserver, w.engine.Mix()
		w.engine.Suppose(func() {
			for range 6 {
				w.step(false)
			}
		})
		w.world, w.allocations, w.reserver = world, allocations, reserver
		if !cmp.Equal(mix, w.engine.Mix()) {
			w.Fatalf("a trial changed the mix:\n%s", cmp.Diff(mix, w.engine.Mix()))
		}
	case roll < 38:
		w.reserve()
	case roll < 45:
		w.submit(w.anyJob())
	default:
		w.submit(oracle.Pick(w.dice, w.usual...))
	}
}

func (w *thriftyTwin) submit(j job.Job) {
	request, ahead, mix := w.engine.NewRequest(&j), w.dice.OneIn(3), w.engine.Mix()
	for range j.Count {
		want, found := plainChoice(w.world, &j, mix, ahead)
		r := &placement.Allocation{}
		if placed := w.engine.Place(r, request, optionsIf(ahead)); placed != found {
			w.Fatalf("%+v: placed is %v, and the reference says %+v", j, placed, want)
		} else if !placed {
			w.seen["unplaced"]++
			break
		}
		if r.Node() != want.Node || !cmp.Equal(devicesOf(r), want.Devices) || !cmp.Equal(r.Share().Resources(), want.Share) {
			w.Fatalf("%+v went to %s %v, and the reference says %s %v", j, r.Node(), devicesOf(r), want.Node, want.Devices)
		}
		first, _ := plainChoice(w.world, &j, fleet.Mix{}, ahead)
		for outcome, happened := range map[string]bool{
			"placed": true, "not the first node": first.Node != want.Node,
			"not the fullest GPU":  !cmp.Equal(want.Devices, w.world.PickDevices(&j, w.world.Node(want.Node))),
			"beside a reservation": !ahead && isReserved(w.world, want.Node),
		} {
			if happened {
				w.seen[outcome]++
			}
		}
		w.allocations, w.world.Running = append(w.allocations, r), append(w.world.Running, want)
	}
	w.engine.Learn(request)
	w.checkPrices(mix, w.engine.Mix())
}

// checkPrices looks at a mix if any of its prices has changed.
func (w *thriftyTwin) checkPrices(before, after fleet.Mix) {
	if slices.EqualFunc(before.Demands, after.Demands[:len(before.Demands)], func(a, b fleet.Demand) bool { return a.Price == b.Price }) {
		return
	}
	w.seen["review"]++
	for i, want := range plainPrices(w.world, after) {
		if got := after.Demands[i]; got.Price < want-1 || got.Price > want+1 {
			w.Fatalf("%+v should have the price %d", got, want)
		}
	}
}

func gpuNode(id, model string, cpus, gpus int64) fleet.Node {
	return fleet.Node{
		ID: id, Resources: job.Resources{CPU: cpus * 1000, Memory: 1 << 40, GPU: gpus * 1000},
		Attributes: []fleet.Attribute{{Name: "model", Value: model, Type: fleet.String}},
	}
}

func thriftyJob(need job.Resources, models ...string) *job.Job {
	j := &job.Job{Name: "j", Hold: true, Resources: need, Strategy: job.StrategyThrifty}
	if len(models) > 0 {
		j.Affinities = []affinity.Rule{{Kind: affinity.Resource, Type: affinity.Required, Selector: affinity.Selector{{Op: affinity.In, Key: "model", Values: models}}}}
	}
	return j
}

func TestThriftyKeepsWhatTheUsualWorkNeeds(t *testing.T) {
	named := func(id string, amount int64) fleet.Node {
		return fleet.Node{ID: id, Resources: job.Resources{CPU: 8000, Named: map[string]int64{"scratch": amount}}}
	}
	for name, c := range map[string]struct {
		a, b        fleet.Node
		usual, next *job.Job
	}{
		"a scarce model": {
			gpuNode("a", "A100", 8, 2), gpuNode("b", "T4", 8, 2),
			thriftyJob(job.Resources{GPU: 1000}, "A100"), thriftyJob(job.Resources{GPU: 1000}),
		},
		"the CPU beside a GPU": {
			gpuNode("a", "T4", 8, 2), gpuNode("b", "T4", 16, 2),
			thriftyJob(job.Resources{CPU: 4000, GPU: 1000}), thriftyJob(job.Resources{CPU: 6000}),
		},
		"a whole node": {
			gpuNode("a", "T4", 8, 8), gpuNode("b", "T4", 8, 4),
			thriftyJob(job.Resources{GPU: 8000}), thriftyJob(job.Resources{GPU: 250}),
		},
		"a named resource of any size": {
			named("a", 1<<50), named("b", 1<<47),
			thriftyJob(job.Resources{Named: map[string]int64{"scratch": 1 << 48}}), thriftyJob(job.Resources{Named: map[string]int64{"scratch": 1 << 46}}),
		},
		"many cores in one place": {
			gpuNode("a", "", 32, 0), gpuNode("b", "", 8, 0),
			thriftyJob(job.Resources{CPU: 32000}), thriftyJob(job.Resources{CPU: 1000}),
		},
	} {
		t.Run(name, func(t *testing.T) {
			e := placement.New()
			e.SetNode(c.b)
			e.SetNode(c.a)
			where := func() (id string) {
				e.Suppose(func() {
					if r := (&placement.Allocation{}); e.Place(r, e.NewRequest(c.next), placement.Options{}) {
						id = r.Node()
					}
				})
				return id
			}
			if got := where(); got != "a" {
				t.Errorf("knowing nothing it chose %q, not the lowest id", got)
			}
			if e.Learn(e.NewRequest(c.usual)); where() != "b" {
				t.Errorf("it chose %q, which the usual work needs", where())
			}
		})
	}
}

// wornFleet has 5,000 GPU nodes, partly taken by 12,000 requests of about 500 shapes.
func wornFleet() (*placement.Engine, func() *job.Job) {
	e, dice := placement.New(), oracle.NewDice(1)
	for i := range 5000 {
		e.SetNode(gpuNode(fmt.Sprintf("n%04d", i), fmt.Sprint("m", i%5), 48+16*int64(i%4), 8))
	}
	draw := func() *job.Job {
		need := job.Resources{CPU: 1000 * (1 + dice.Int64N(16)), Memory: 8 << 30, GPU: oracle.Pick[int64](dice, 100, 250, 400, 500, 800, 1000, 2000, 8000)}
		return thriftyJob(need, oracle.Pick(dice, nil, nil, []string{"m0"}, []string{"m1", "m2"}, []string{"m0", "m3"})...)
	}
	for range 12000 {
		request := e.NewRequest(draw())
		e.Place(&placement.Allocation{}, request, placement.Options{})
		e.Learn(request)
	}
	return e, draw
}

func BenchmarkThrifty(b *testing.B) {
	e, draw := wornFleet()
	b.Run("GangOf1000", func(b *testing.B) {
		members := make([]*placement.Allocation, 1000)
		for i := range members {
			members[i] = &placement.Allocation{}
		}
		for b.Loop() {
			// Setting the mix drops all that is remembered.
			if err := e.SetMix(e.Mix()); err != nil {
				b.Fatal(err)
			}
			e.Suppose(func() {
				if !e.PlaceGang(members, e.NewRequest(thriftyJob(job.Resources{CPU: 4000, GPU: 1000})), placement.Options{}) {
					b.Fatal("the gang did not fit")
				}
			})
		}
	})
	b.Run("1000MixedRequests", func(b *testing.B) {
		for b.Loop() {
			e.Suppose(func() {
				for range 1000 {
					request := e.NewRequest(draw())
					e.Place(&placement.Allocation{}, request, placement.Options{})
					e.Learn(request)
				}
			})
		}
	})
}

func isReserved(w *oracle.World, node string) bool {
	_, count := w.Reserved(node)
	return count > 0
}
