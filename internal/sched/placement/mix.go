package placement

import (
	"cmp"
	"errors"
	"fmt"
	"math/bits"
	"slices"

	"github.com/berth/berth/affinity"
	"github.com/berth/berth/fleet"
	"github.com/berth/berth/internal/sched/compact"
	"github.com/berth/berth/internal/sched/gpupack"
	"github.com/berth/berth/job"
)

const (
	// A review keeps mostDemands, and comes at least every longestTerm requests.
	// No shape is longer than longestShape bytes, so the mix is bounded.
	mostDemands  = 512
	longestTerm  = 256
	longestShape = 1024
	// halfLife is the number of requests after which those before count half.
	halfLife = 4096
	// Until it has seen fewRequests, thrifty keeps whole nodes free whatever the mix says. That
	// packs a little worse, so it does not on a fleet of which those could open only a small part.
	fewRequests  = 64
	manyGPUNodes = 8 * fewRequests
)

// mix is what thrifty has learned. It is state, and all of it is in a fleet.Mix.
type mix struct {
	seen    int64
	demands []Demand       // oldest first
	byShape map[string]int // positions in demands
}

// Demand is one shape of request. Its request's job has only the resources, the
// on and not-on rules and the tolerations. Until its first review it has no price.
type Demand struct {
	// Request is the same for as long as the demand is in the mix.
	Request      *Request
	Count, Price int64
}

// Learn adds req's job to the mix, and reports whether that changed it. Call it once
// for each job submitted, after trying to place it: then a question asked
// beforehand gets the same answer as the job.
func (e *Engine) Learn(req *Request) bool {
	q := req.shape
	return (len(q.extras) > 0 || q.strategy == job.StrategyThrifty) && e.thrifty.learn(req)
}

func (th *thrifty) learn(req *Request) bool {
	e, m := th.engine, &th.mix
	bare := job.Job{Resources: req.job.Request(), Tolerate: req.job.Tolerate}
	for _, r := range req.job.Affinities {
		if inFilter(&r) {
			bare.Affinities = append(bare.Affinities, r)
		}
	}
	th.key = appendShape(th.key[:0], compact.Alone(&bare))
	e.meter.Spend(100 + 3*len(th.key))
	if len(th.key) > longestShape || req.shape.packingNeed().Lead().Units == 0 {
		return false
	}
	at, known := m.byShape[string(th.key)]
	if !known {
		at = m.add(Demand{Request: e.NewRequest(new(bare))})
	}
	// One huge job must not make the cluster forget all the others.
	before, added := m.seen, int64(min(max(req.job.Count, 1), longestTerm))
	m.seen += added
	m.demands[at].Count += added
	if e.journal.Recording() {
		e.journal.OnUndo(func() {
			m.seen = before
			m.demands[at].Count -= added
			if !known {
				delete(m.byShape, m.demands[at].Request.demandKey())
				m.demands = slices.Delete(m.demands, at, at+1)
			}
		})
	}
	term := th.term()
	if before/term != m.seen/term {
		th.review(before/halfLife != m.seen/halfLife)
	}
	return true
}

func (req *Request) demandKey() string { return string(appendShape(nil, req.job)) }

func (m *mix) add(d Demand) int {
	if m.byShape == nil {
		m.byShape = map[string]int{}
	}
	m.byShape[d.Request.demandKey()] = len(m.demands)
	m.demands = append(m.demands, d)
	return len(m.demands) - 1
}

// setDemands replaces the demands and their prices, and so outdates the model.
func (th *thrifty) setDemands(demands []Demand) {
	th.mix, th.model = mix{seen: th.mix.seen}, nil
	for _, d := range demands {
		th.mix.add(d)
	}
}

// term is how many requests the prices last for: few while little is known, and
// few on a small fleet, which each request changes more. But a review computes and
// stores a price for every demand, so a long list lasts longer. It is a power of two.
func (th *thrifty) term() int64 {
	const pricesPerRequest = 32
	worthwhile := max(len(th.engine.byID)/4, len(th.mix.demands)/pricesPerRequest)
	most := min(th.mix.seen/4, int64(worthwhile), longestTerm)
	return 1 << (bits.Len64(uint64(most|1)) - 1)
}

// review forgets the rarest demands, and prices the rest.
func (th *thrifty) review(halve bool) {
	e, m := th.engine, &th.mix
	defer e.end(e.begin())
	if e.journal.Recording() {
		before := m.demands
		e.journal.OnUndo(func() { th.setDemands(before) })
	}
	demands := slices.Clone(m.demands)
	if halve {
		for i := range demands {
			demands[i].Count /= 2
		}
	}
	demands = slices.DeleteFunc(demands, func(d Demand) bool { return d.Count == 0 })
	for len(demands) > mostDemands {
		e.step(5 * len(demands))
		rarest := slices.Index(demands, slices.MinFunc(demands, func(a, b Demand) int { return cmp.Compare(a.Count, b.Count) }))
		demands = slices.Delete(demands, rarest, rarest+1)
	}
	model, _ := th.newModel(demands)
	for i, price := range model.Prices() {
		demands[i].Price = price
	}
	th.setDemands(demands)
}

// Demands is [Engine.Mix] at no cost. The caller must not change or keep the list.
func (e *Engine) Demands() (seen int64, demands []Demand) {
	return e.thrifty.mix.seen, e.thrifty.mix.demands
}

// Describe shares its rules and maps with the engine.
func (d Demand) Describe() fleet.Demand {
	j := d.Request.job
	return fleet.Demand{Resources: j.Resources, Rules: j.Affinities, Tolerate: j.Tolerate, Count: d.Count, Price: d.Price}
}

// Mix returns what has been learned.
func (e *Engine) Mix() fleet.Mix {
	learned := fleet.Mix{Seen: e.thrifty.mix.seen, Demands: slices.Grow([]fleet.Demand(nil), len(e.thrifty.mix.demands))}
	for _, d := range e.thrifty.mix.demands {
		learned.Demands = append(learned.Demands, d.Describe())
	}
	return learned
}

// SetMix replaces what has been learned, outside any trial. After an error nothing has changed.
func (e *Engine) SetMix(learned fleet.Mix) error {
	const mostSeen = 1 << 62
	if learned.Seen < 0 || learned.Seen > mostSeen {
		return fmt.Errorf("seen: %d is not between 0 and %d", learned.Seen, int64(mostSeen))
	}
	most := mostDemands + longestTerm
	if len(learned.Demands) > most {
		return fmt.Errorf("there are %d demands, and the limit is %d", len(learned.Demands), most)
	}
	m := mix{seen: learned.Seen}
	for i, d := range learned.Demands {
		if err := checkDemand(d); err != nil {
			return fmt.Errorf("demands[%d]: %w", i, err)
		}
		req := e.NewRequest(&job.Job{Resources: d.Resources, Affinities: d.Rules, Tolerate: d.Tolerate})
		first, twice := m.byShape[req.demandKey()]
		if twice {
			return fmt.Errorf("demands[%d] has the same shape as demands[%d]", i, first)
		}
		m.add(Demand{req, d.Count, d.Price})
	}
	e.thrifty.mix, e.thrifty.model = m, nil
	return nil
}

func checkDemand(d fleet.Demand) error {
	switch {
	case len(d.Resources.Names()) == 0:
		return errors.New("it asks for no resource")
	case min(d.Count, d.Price) < 0 || max(d.Count, d.Price) > gpupack.TopPrice:
		return fmt.Errorf("its count or its price is not between 0 and %d", gpupack.TopPrice)
	case slices.ContainsFunc(d.Rules, func(r affinity.Rule) bool { return !inFilter(&r) }):
		return errors.New("it has a rule that is neither on nor not-on")
	}
	for _, r := range d.Rules {
		if err := r.Check(); err != nil {
			return err
		}
	}
	return d.Resources.Check()
}
