package placement_test

import (
	"flag"
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/berth/berth/affinity"
	"github.com/berth/berth/fleet"
	"github.com/berth/berth/internal/sched/oracle"
	"github.com/berth/berth/internal/sched/placement"
	"github.com/berth/berth/job"
	"github.com/berth/berth/report"
)

var seeds = flag.Int("seeds", 30, "how many histories to play against the oracle")

// twin is an engine and the oracle's world that are given the same history.
type twin struct {
	*testing.T
	dice        oracle.Dice
	engine      *placement.Engine
	world       *oracle.World
	allocations []*placement.Allocation // as world.Running
	seen        map[string]int
	reserver    *placement.Request
}

var allEndSoon = &placement.Forecast{End: func(*placement.Allocation) placement.End { return placement.End{At: 1, Sure: true} }}

func optionsIf(ahead bool) placement.Options {
	if ahead {
		return placement.Options{Pass: placement.PassAll}
	}
	return placement.Options{}
}

func TestEngineAgreesWithOracle(t *testing.T) {
	seen := map[string]int{}
	for seed := range *seeds * 3 / 2 {
		t.Run(fmt.Sprint("seed", seed), func(t *testing.T) {
			w := &twin{T: t, dice: oracle.NewDice(uint64(seed)), engine: placement.New(), world: &oracle.World{}, seen: seen}
			w.dice.Images = seed >= *seeds
			nodes, steps := oracle.Pick(w.dice, 2, 5, 9, 14), 150
			if seed%20 == 0 {
				// Enough for several words, for renumbering, and for walks that run out of budget.
				nodes, steps = 140, 40
			}
			for range nodes {
				w.join()
			}
			for range steps {
				w.step(true)
			}
		})
	}
	for _, outcome := range []string{"placed", "unplaced", "gang", "mend", "free", "WAITING", "IMPOSSIBLE", "reserved", "drift", "share", "spared GPUs", "held image"} {
		if seen[outcome] == 0 && !t.Failed() {
			t.Errorf("no history had the outcome %q, so it went untested: %v", outcome, seen)
		}
	}
}

func (w *twin) step(mayTry bool) {
	d := w.dice
	switch roll := d.IntN(100); {
	case roll < 6 || len(w.world.Nodes) == 0:
		w.join()
	case roll < 10 && d.Images && mayTry:
		n := &w.world.Nodes[d.IntN(len(w.world.Nodes))]
		n.Images = d.HeldImages()
		w.engine.SetImages(n.ID, n.Images)
	case roll < 18:
		w.alter()
	case roll < 20:
		w.removeNode()
	case roll < 38 && len(w.allocations) > 0:
		w.end(d.IntN(len(w.allocations)))
	case roll < 42 && mayTry:
		world, allocations, reserver := w.world.Clone(), slices.Clone(w.allocations), w.reserver
		w.engine.Suppose(func() {
			for range 5 {
				w.step(false)
			}
		})
		w.world, w.allocations, w.reserver = world, allocations, reserver
	case roll < 46:
		w.reserve()
	case roll < 50 && len(w.allocations) > 0:
		w.checkDrift(d.IntN(len(w.allocations)))
	default:
		w.submit()
	}
}

func (w *twin) join() {
	id := fmt.Sprint("n", w.dice.IntN(3*len(w.world.Nodes)+3))
	if w.world.Node(id) == nil {
		n := w.dice.Node(id)
		n.External = w.dice.OneIn(8)
		w.world.Nodes = append(w.world.Nodes, n)
		w.engine.SetNode(n)
	}
}

func (w *twin) alter() {
	d := w.dice
	n := &w.world.Nodes[d.IntN(len(w.world.Nodes))]
	switch d.IntN(6) {
	case 0:
		n.Down = !n.Down && d.OneIn(2)
	case 1:
		n.Cordoned = !n.Cordoned && d.OneIn(2)
		n.CordonedDevices = oracle.Pick(d, nil, d.Devices(), d.Devices())
	case 2:
		fresh := d.Node(n.ID)
		n.Resources, n.Devices = fresh.Resources, fresh.Devices
		n.Platform, n.NoImages = fresh.Platform, fresh.NoImages
	case 3:
		n.Attributes = append(d.Attributes(fleet.OwnerNode), d.Attributes(fleet.OwnerAdmin)...)
	default:
		n.Attributes = d.Attributes(fleet.OwnerAdmin)
	}
	w.engine.SetNode(*n)
}

func (w *twin) removeNode() {
	at := w.dice.IntN(len(w.world.Nodes))
	id := w.world.Nodes[at].ID
	for i, in := range slices.Backward(w.world.Running) {
		if in.Node == id {
			w.end(i)
		}
	}
	w.engine.Reserve(w.reserver, nil)
	w.world.Reservations = nil
	w.engine.RemoveNode(id)
	w.world.Nodes = slices.Delete(w.world.Nodes, at, at+1)
}

func (w *twin) end(i int) {
	w.engine.Remove(w.allocations[i])
	w.allocations, w.world.Running = slices.Delete(w.allocations, i, i+1), slices.Delete(w.world.Running, i, i+1)
}

func (w *twin) reserve() {
	j := w.dice.Job("reserver")
	request := w.engine.NewRequest(&j)
	w.engine.Reserve(w.reserver, nil)
	w.reserver = request
	ids := w.engine.FindReservation(request, j.Count, allEndSoon).Nodes
	empty := w.world.Clone()
	empty.Running = nil
	for _, id := range ids {
		bare := job.Job{Name: "bare", Resources: j.Resources, Tolerate: j.Tolerate}
		if broken := empty.Broken(&bare, empty.Node(id), true); broken != "" {
			w.Fatalf("%+v reserved %s, which even when empty fails on %s", j, id, broken)
		}
		empty.Running = append(empty.Running, oracle.Instance{Job: &bare, Node: id, Devices: empty.PickDevices(&bare, empty.Node(id))})
		w.seen["reserved"]++
	}
	w.engine.Reserve(request, ids)
	w.world.Reservations = []oracle.Reservation{{Job: &j, Nodes: ids}}
}

func (w *twin) checkDrift(i int) {
	in, without := w.world.Running[i], w.world.Clone()
	if in.Job.Together != "" {
		return
	}
	// Only the instance's own rules count: not room, the node's state, or others' mutual rules.
	without.Running = slices.Delete(without.Running, i, i+1)
	for k, other := range without.Running {
		without.Running[k].Job = &job.Job{Name: other.Job.Name, Labels: other.Job.Labels}
	}
	n, j := without.Node(in.Node), *in.Job
	if n.Down || n.Cordoned {
		return
	}
	j.Resources, j.Image = job.Resources{Named: map[string]int64{"nothing": 0}}, nil
	broken, drift := without.Broken(&j, n, true), w.engine.Drift(w.allocations[i])
	if (broken == "") != (len(drift) == 0) {
		w.Fatalf("%+v on %s: drift is %q, but the oracle says %q", j, in.Node, drift, broken)
	}
	w.seen["drift"] += len(drift)
}

func (w *twin) submit() {
	j, ahead := w.dice.Job(fmt.Sprint("j", w.dice.IntN(6))), w.dice.OneIn(3)
	if err := j.Validate(); err != nil {
		w.Fatal(err)
	}
	request, options := w.engine.NewRequest(&j), optionsIf(ahead)
	for range j.Count {
		want := w.world.Place(&j, j.Count, ahead)
		if w.dice.OneIn(2) {
			w.checkExplanation(&j, placement.Question{Request: request, Count: j.Count, Options: options, All: true}, want)
		}
		members := []*placement.Allocation{{}}
		var placed bool
		if j.IsGang() {
			for len(members) < j.Count {
				members = append(members, &placement.Allocation{})
			}
			placed = w.engine.PlaceGang(members, request, options)
		} else {
			placed = w.engine.Place(members[0], request, options)
		}
		var got []oracle.Instance
		for _, r := range members {
			if r.Placed() != placed {
				w.Fatalf("placing %+v returned %v, but a member says otherwise", j, placed)
			}
			if placed {
				got = append(got, oracle.Instance{Job: &j, Node: r.Node(), Devices: devicesOf(r), Share: r.Share().Resources()})
				w.noteStanding(r)
			}
		}
		if !cmp.Equal(want, got) {
			w.Fatalf("%+v:\n%s", j, cmp.Diff(want, got))
		}
		if !placed {
			w.seen["unplaced"]++
			return
		}
		w.seen["placed"]++
		w.allocations, w.world.Running = append(w.allocations, members...), append(w.world.Running, got...)
		if j.IsGang() {
			w.seen["gang"]++
			return
		}
	}
}

func (w *twin) noteStanding(r *placement.Allocation) {
	for outcome, happened := range map[string]bool{
		"share": r.Share() != placement.NodeShare{}, "spared GPUs": r.Standing.SparedGPUs, "held image": r.Standing.HeldImage,
	} {
		if happened {
			w.seen[outcome]++
		}
	}
}

func devicesOf(r *placement.Allocation) map[string][]string {
	devices := map[string][]string{}
	for _, d := range r.Devices() {
		devices[d.Resource] = append(devices[d.Resource], d.Name)
	}
	return devices
}

func (w *twin) checkExplanation(j *job.Job, q placement.Question, want []oracle.Instance) {
	x, mends := w.engine.Explain(q)
	w.seen[string(x.Verdict)]++
	if (x.Verdict == report.VerdictPlaceable) != (want != nil) || want != nil && x.Node != want[0].Node || (w.engine.Reason(q) == "") != (want != nil) {
		w.Fatalf("%+v: explained as %s on %q, but it goes to %v", j, x.Verdict, x.Node, want)
	}
	if x.Index == 0 {
		w.checkNodes(j, x, q.Options.Pass != nil)
	}
	if x.Verdict == report.VerdictImpossible {
		w.checkImpossible(j)
	}
	for _, m := range mends {
		w.checkMend(q.Request, j, m)
	}
}

func (w *twin) checkNodes(j *job.Job, x report.Explanation, ahead bool) {
	feasible := w.world.Feasible(j, ahead)
	slices.SortFunc(feasible, func(a, b string) int {
		return slices.Compare(w.world.AffinityRank(j, w.world.Node(a)), w.world.AffinityRank(j, w.world.Node(b)))
	})
	ranks, rank := map[string]int{}, 0
	var last []int
	for _, id := range feasible {
		if now := w.world.AffinityRank(j, w.world.Node(id)); !slices.Equal(now, last) {
			last, rank = now, rank+1
		}
		ranks[id] = rank
	}
	if left := x.Funnel[len(x.Funnel)-1].Remaining; left != len(feasible) || len(x.Nodes) != len(w.world.Nodes) {
		w.Fatalf("%+v: the funnel leaves %d of %d nodes; want %d of %d", j, left, len(x.Nodes), len(feasible), len(w.world.Nodes))
	}
	for _, n := range x.Nodes {
		if n.AffinityRank != ranks[n.Node] || n.Feasible != (ranks[n.Node] > 0) || n.Feasible != (len(n.Failures) == 0) {
			w.Fatalf("%+v: got %+v; want rank %d", j, n, ranks[n.Node])
		}
	}
}

// checkImpossible ends random work and brings every node back, which must not help.
func (w *twin) checkImpossible(j *job.Job) {
	for _, kept := range []int{1, 2, 1000} {
		world := w.world.Clone()
		world.Running = slices.DeleteFunc(world.Running, func(oracle.Instance) bool { return !w.dice.OneIn(kept) })
		for i := range world.Nodes {
			world.Nodes[i].Down, world.Nodes[i].Cordoned, world.Nodes[i].CordonedDevices = false, false, nil
		}
		if placed := world.Place(j, j.Count, true); placed != nil {
			w.Fatalf("%+v is called impossible, but could go to %s", j, placed[0].Node)
		}
	}
}

func (w *twin) checkMend(request *placement.Request, j *job.Job, m placement.Mend) {
	w.seen["mend"]++
	world := w.world.Clone()
	for _, id := range m.Revive {
		world.Node(id).Down = false
	}
	for _, id := range m.Uncordon {
		world.Node(id).Cordoned = false
	}
	for id, opened := range m.UncordonDevices {
		n := world.Node(id)
		n.CordonedDevices = maps.Clone(n.CordonedDevices)
		for resource, names := range opened {
			n.CordonedDevices[resource] = slices.DeleteFunc(slices.Clone(n.CordonedDevices[resource]), func(name string) bool { return slices.Contains(names, name) })
		}
	}
	asked := *j
	asked.Resources = j.Request()
	changed, replaced := !cmp.Equal(&asked, m.Job), 0
	for i, r := range slices.Backward(w.allocations) {
		in := world.Running[i]
		isNamed := slices.ContainsFunc(m.End, func(ended *placement.Allocation) bool {
			return ended == r || ended.Request() == r.Request() && in.Job.IsGang()
		})
		isReplaced := changed && r.Request() == request
		if isReplaced {
			replaced++
		}
		if (isNamed || isReplaced) && !world.Node(in.Node).Down {
			world.Running = slices.Delete(world.Running, i, i+1)
		}
	}
	for id, room := range m.Free {
		w.seen["free"]++
		free(world, id, room)
	}
	if err := m.Job.Validate(); err != nil {
		w.Fatalf("the mend %q makes an invalid job: %v", m.Text, err)
	}
	for range replaced {
		world.Running = append(world.Running, world.Place(m.Job, 1, m.Pass.Lets(w.reserver))...)
	}
	placed := world.Place(m.Job, m.Count, m.Pass.Lets(w.reserver))
	if placed == nil || placed[0].Node != m.Node && len(m.Free) == 0 {
		w.Fatalf("the mend %q should put %+v on %s, but it goes to %v", m.Text, m.Job, m.Node, placed)
	}
}

// free stands in for freed room: less use of what has no devices, and fresh devices of the rest.
func free(world *oracle.World, id string, room job.Resources) {
	n := world.Node(id)
	n.Devices, n.Resources.Named = maps.Clone(placement.DeviceNames(n.Resources, n.Devices)), maps.Clone(n.Resources.Named)
	refund := job.Resources{CPU: -room.CPU, Memory: -room.Memory, Named: map[string]int64{"nothing": 0}}
	for _, name := range room.Names() {
		units := room.Get(name)
		if name == "gpu" {
			units = (units + 999) / 1000
		}
		if n.Devices[name] == nil {
			refund.Named[name] = -units
			continue
		}
		for i := range units {
			n.Devices[name] = append(slices.Clone(n.Devices[name]), fmt.Sprint("freed", i))
		}
	}
	world.Running = append(world.Running, oracle.Instance{Job: &job.Job{Resources: refund}, Node: id, Lost: true})
}

func TestSelectAgreesWithOracle(t *testing.T) {
	d, engine := oracle.NewDice(1), placement.New()
	var nodes []fleet.Node
	for _, i := range d.Perm(300) {
		nodes = append(nodes, d.Node(fmt.Sprint("n", i)))
		engine.SetNode(nodes[len(nodes)-1])
	}
	for range 300 {
		selector, want := d.Selector(affinity.Resource), []string{}
		for i := range nodes {
			if oracle.NodeMatches(&nodes[i], selector) {
				want = append(want, nodes[i].ID)
			}
		}
		if slices.Sort(want); !slices.Equal(engine.Select(selector), want) {
			t.Fatalf("%s: got %v, want %v", selector, engine.Select(selector), want)
		}
	}
}
