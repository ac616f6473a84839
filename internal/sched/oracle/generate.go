package oracle

import (
	"math/rand/v2"
	"slices"

	"github.com/berth/berth/affinity"
	"github.com/berth/berth/fleet"
	"github.com/berth/berth/job"
)

// Dice makes nodes and jobs from a vocabulary so small that they often meet.
type Dice struct {
	*rand.Rand
	// Images makes most of the jobs that run have one, and most nodes alike, so that holding it decides.
	Images bool
}

// NewDice returns the dice of a seed.
func NewDice(seed uint64) Dice { return Dice{Rand: rand.New(rand.NewPCG(seed, 0))} }

// OneIn is true once in n times.
func (d Dice) OneIn(n int) bool { return d.IntN(n) == 0 }

// Pick returns one of some things.
func Pick[T any](d Dice, things ...T) T { return things[d.IntN(len(things))] }

var vocabulary = []struct {
	name     string
	typ      fleet.Type
	values   []string
	operands []string // for comparisons
}{
	{"build", fleet.String, []string{"7", "12", "3.9", "3.10", "x"}, []string{"8", "v3.9", "3.9.1"}},
	{"cores", fleet.Number, []string{"8", "8.0", "16", "2Ki"}, []string{"8", "12.5", "2048"}},
	{"disk", fleet.String, []string{"ssd", "hdd", ""}, nil},
	{"driver", fleet.Version, []string{"3.9", "3.10", "3.10.0", "3.10-rc1", "3.10-generic"}, []string{"3.10", "3.9.5"}},
	{"rack", fleet.String, []string{"r1", "r2", "r3", "r4"}, nil},
	{"zone", fleet.String, []string{"a", "b"}, nil},
}

// Attributes makes one owner's attributes.
func (d Dice) Attributes(owner fleet.Owner) (list []fleet.Attribute) {
	if d.OneIn(12) {
		list = append(list, fleet.Attribute{Name: fleet.Dedicated, Value: Pick(d, "x", "y"), Type: fleet.String, Owner: owner})
	}
	for _, word := range vocabulary {
		if !d.OneIn(5) {
			list = append(list, fleet.Attribute{Name: word.name, Value: Pick(d, word.values...), Type: word.typ, Owner: owner})
		}
	}
	return list
}

// Node makes a node that is up and open.
func (d Dice) Node(id string) fleet.Node {
	n := fleet.Node{ID: id, Attributes: d.Attributes(fleet.OwnerAdmin)}
	n.Resources.CPU, n.Resources.Memory = Pick[int64](d, 2000, 4000, 4000, 8000, 8100), Pick[int64](d, 4<<30, 8<<30, 8<<30, 16<<30, 16<<30+4096)
	if d.OneIn(30) {
		n.Resources.Memory = 0
	}
	if d.OneIn(2) {
		n.Resources.GPU = Pick[int64](d, 1000, 2000, 4000)
	}
	if d.OneIn(3) {
		n.Resources.Named = map[string]int64{"licence": Pick[int64](d, 1, 3)}
	}
	if d.OneIn(4) {
		n.Devices = map[string][]string{"board": {"pi-b", "pi-a"}}
	}
	if d.OneIn(8) {
		n.TakenPorts = []int{Pick(d, 80, 5432)}
	}
	if d.Images {
		d.addImageSupport(&n)
	}
	return n
}

func (d Dice) addImageSupport(n *fleet.Node) {
	if !d.OneIn(4) {
		n.Resources.CPU, n.Resources.Memory, n.Resources.GPU = 4000, Pick[int64](d, 8<<30, 8<<30-1<<20), Pick[int64](d, 0, 0, 2000)
	}
	n.Platform, n.Images = Pick(d, "linux/amd64", "linux/amd64", "linux/amd64", "linux/arm64", ""), d.HeldImages()
	if d.OneIn(6) {
		n.Platform, n.NoImages = "", "runc is not installed"
	}
}

// HeldImages lists some digests that jobs of the dice have.
func (d Dice) HeldImages() []string {
	return Pick(d, nil, nil, []string{"sha256:a"}, []string{"sha256:b", "sha256:c"}, []string{"sha256:c", "sha256:a"})
}

func (d Dice) addImage(j *job.Job) {
	j.Image = Pick(d,
		&job.Image{Name: "app:1", Digest: "sha256:a", Platforms: []string{"linux/amd64", "linux/arm64"}},
		&job.Image{Name: "app:1", Digest: "sha256:b", Platforms: []string{"linux/amd64"}},
		&job.Image{Name: "app:2", Digest: "sha256:c", Platforms: []string{"linux/arm64"}},
		&job.Image{Name: "app:3", Digest: "sha256:d"})
	if d.OneIn(2) {
		j.Command = nil
	}
}

// Devices names some devices that a node of the dice may have.
func (d Dice) Devices() map[string][]string {
	return Pick(d,
		map[string][]string{"gpu": {"0"}}, map[string][]string{"gpu": {"1"}}, map[string][]string{"gpu": {"0", "3"}},
		map[string][]string{"board": {"pi-a"}}, map[string][]string{"board": {"pi-a", "pi-b"}, "gpu": {"0"}})
}

func (d Dice) operator(key string, values []string) affinity.Operator {
	o := affinity.Operator{Key: key, Op: Pick(d, affinity.Exists, affinity.NotExists, affinity.In, affinity.In, affinity.In, affinity.NotIn, affinity.NoneOf)}
	for o.Op != affinity.Exists && o.Op != affinity.NotExists && (o.Values == nil || d.OneIn(3)) {
		o.Values = append(o.Values, Pick(d, values...))
	}
	return o
}

// Selector makes a selector of a kind.
func (d Dice) Selector(kind affinity.Kind) (s affinity.Selector) {
	for len(s) == 0 || d.OneIn(4) {
		word := Pick(d, vocabulary...)
		switch {
		case kind == affinity.Instance && d.OneIn(8):
			s = append(s, d.operator(job.NameLabel, []string{"j0", "j1", "j2", "j3"}))
		case kind == affinity.Instance:
			s = append(s, d.operator(Pick(d, "app", "app", "tier", "disk"), []string{"db", "web", ""}))
		case word.operands != nil && d.OneIn(2):
			s = append(s, affinity.Operator{Key: word.name, Op: Pick(d, affinity.GT, affinity.GE, affinity.LT, affinity.LE), Values: []string{Pick(d, word.operands...)}})
		case d.OneIn(15):
			s = append(s, d.operator(Pick(d, "nm.yarn.io/", "rm.yarn.io/")+word.name, word.values))
		case d.OneIn(14):
			s = append(s, d.operator(fleet.NodeID, []string{"n0", "n1", "n2"}))
		default:
			s = append(s, d.operator(word.name, word.values))
		}
	}
	return s
}

func (d Dice) scope() string { return Pick(d, "node", "node", "rack", "zone") }

func (d Dice) match() affinity.Selector {
	if d.OneIn(2) {
		return nil
	}
	return d.Selector(affinity.Instance)
}

// Job makes a valid job, whose strategy is spread or pack.
func (d Dice) Job(name string) job.Job {
	j := job.Job{
		Name: name, Count: 1 + d.IntN(4), Hold: d.OneIn(2), Strategy: Pick(d, job.StrategySpread, job.StrategyPack),
		RequiredPriority: d.OneIn(2), PreferredAntiOtherLabels: d.OneIn(12), Gang: d.OneIn(8), Resources: d.request(),
	}
	if !j.Hold {
		j.Command = []string{"work"}
	}
	if d.OneIn(3) {
		j.PreferredPriority = new(d.OneIn(3))
	}
	if d.OneIn(12) {
		j.Together = d.scope()
	}
	if d.OneIn(4) {
		j.Tolerate = []string{"x"}
	}
	for range d.IntN(4) {
		j.Labels = append(j.Labels, Pick(d, "app:db", "app:web", "app", "tier:db", "disk:web"))
	}
	for range Pick(d, 0, 1, 1, 2, 3, 7) {
		r := affinity.Rule{Kind: Pick(d, affinity.Resource, affinity.Instance)}
		r.Type = Pick(d, affinity.Required, affinity.RequiredAnti, affinity.Preferred, affinity.Preferred, affinity.PreferredAnti, affinity.PreferredAnti)
		r.Selector = d.Selector(r.Kind)
		if r.Kind == affinity.Instance {
			r.Scope, r.Mutual = d.scope(), r.Type == affinity.RequiredAnti && d.OneIn(3)
		}
		j.Affinities = append(j.Affinities, r)
	}
	for d.OneIn(5) {
		l := job.Limit{Match: d.match(), Per: d.scope(), Min: 1}
		if !d.OneIn(5) {
			l.Min, l.Max, l.Mutual = 0, new(d.IntN(4)), d.OneIn(3)
		}
		j.Limits = append(j.Limits, l)
	}
	for d.OneIn(3) {
		j.Spread = append(j.Spread, job.Spread{Over: d.scope(), Match: d.match(), MaxSkew: Pick(d, 0, 0, 1, 2)})
	}
	for d.OneIn(6) {
		scope := d.scope()
		if !slices.ContainsFunc(j.Spread, func(s job.Spread) bool { return s.Over == scope }) {
			j.Pack = append(j.Pack, scope)
		}
	}
	if j.Resources.GPU == 0 && d.OneIn(3) {
		j.Strategy = ""
	}
	if d.OneIn(6) {
		j.Ports = Pick(d, map[string]int{"db": 5432}, map[string]int{"web": 80}, map[string]int{"a": 80, "b": 5432})
		if !j.Hold && d.OneIn(2) {
			j.Ports["any"] = job.AnyPort
		}
	}
	if d.Images && !j.Hold && !d.OneIn(4) {
		d.addImage(&j)
	}
	return j
}

func (d Dice) request() (r job.Resources) {
	if !d.OneIn(6) {
		r.CPU, r.Memory = Pick[int64](d, 0, 500, 1000, 1000, 2000, 4000), Pick[int64](d, 0, 1<<30, 2<<30, 6<<30)
	}
	if d.OneIn(4) {
		r.GPU = Pick[int64](d, 250, 500, 700, 1000, 2000)
	}
	if d.OneIn(8) {
		r.Named = map[string]int64{Pick(d, "licence", "board"): Pick[int64](d, 1, 2)}
	}
	return r
}
