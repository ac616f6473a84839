package replay

import (
	"context"
	"fmt"
	"math"
	"runtime"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/berth/berth/job"
)

// Options say what to compare.
type Options struct {
	Strategies []job.Strategy
	// Demand is the GPU demand to reach, in percent of capacity, once for each of
	// Seeds seeds from FirstSeed on. With 0 the pods come once, as listed.
	Demand, Seeds, FirstSeed int
	// Progress is told the share that is done, by one goroutine at a time. It may be nil.
	Progress func(done float64)
}

// Report compares the strategies. Every run in it has passed the audit.
// Demand and allocation are percentages of the fleet's GPU capacity.
type Report struct {
	Nodes int `json:"nodes"`
	GPUs  int `json:"gpus"`
	Pods  int `json:"pods"`
	// Demand is the one asked for, or else that of the pods as listed.
	Demand float64 `json:"demand"`
	// Seeds is empty for the pods as listed.
	Seeds []int `json:"seeds"`
	// Misfits are the pods that fit no node even when it is empty.
	Misfits []string `json:"misfits"`
	Results []Result `json:"results"`
}

// Result is what one strategy did.
type Result struct {
	Strategy job.Strategy `json:"strategy"`
	// Placed and Dropped count pods, as means over the seeds.
	Placed  float64 `json:"placed"`
	Dropped float64 `json:"dropped"`
	// Curve has a point for each whole percent below the report's demand, and then one for that.
	Curve []Point `json:"curve"`
	// Placements are given only for the pods as listed.
	Placements []Placement `json:"placements"`
}

// Point is the allocation once a demand has arrived: the mean over the seeds, and its range.
type Point struct {
	Demand    float64 `json:"demand"`
	Allocated float64 `json:"allocated"`
	Lowest    float64 `json:"lowest"`
	Highest   float64 `json:"highest"`
}

// Placement is where a pod went. Node is empty if it was dropped.
type Placement struct {
	Pod  string   `json:"pod"`
	Node string   `json:"node"`
	GPUs []string `json:"gpus"`
}

// score is one run in numbers.
type score struct {
	allocated       []int64 // by point
	placed, dropped int
}

// Compare replays the trace under each strategy. For one seed, all get the same pods in the same order.
func (t *Trace) Compare(ctx context.Context, o Options) (Report, error) {
	r := Report{
		Nodes: len(t.nodes), GPUs: int(t.gpu / wholeGPU), Pods: len(t.pods), Demand: float64(o.Demand),
		Seeds: []int{}, Misfits: t.misfits(), Results: make([]Result, len(o.Strategies)),
	}
	if o.Demand == 0 {
		var asked int64
		for _, p := range t.pods {
			asked += p.need.GPU
		}
		r.Demand = t.percent(asked, 1)
		o.Seeds = 1
	} else {
		for i := range o.Seeds {
			r.Seeds = append(r.Seeds, o.FirstSeed+i)
		}
	}
	var (
		scores   = make([]score, len(o.Strategies)*o.Seeds)
		points   = int(min(math.Ceil(r.Demand), MostDemand)) + 1
		progress = combineProgress(o.Progress, len(scores))
	)
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(runtime.GOMAXPROCS(0))
	for i := range scores {
		result := &r.Results[i/o.Seeds]
		strategy := o.Strategies[i/o.Seeds]
		seed := o.FirstSeed + i%o.Seeds
		group.Go(func() error {
			outcomes, err := t.run(ctx, strategy, seed, o.Demand, progress)
			scores[i] = t.score(outcomes, points)
			if o.Demand == 0 {
				result.Placements = placements(outcomes)
			}
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return Report{}, err
	}
	for i, strategy := range o.Strategies {
		r.Results[i].Strategy = strategy
		t.summarise(&r.Results[i], scores[i*o.Seeds:][:o.Seeds], r.Demand)
	}
	return r, nil
}

// MostDemand is the highest demand to ask for, and the last whole percent on a curve.
const MostDemand = 1000

// combineProgress turns the steps of several runs into the share of them all that is done.
func combineProgress(report func(float64), runs int) func(step float64) {
	var mu sync.Mutex
	var done float64
	return func(step float64) {
		mu.Lock()
		defer mu.Unlock()
		done += step / float64(runs)
		if report != nil {
			report(min(done, 1))
		}
	}
}

func (t *Trace) run(ctx context.Context, strategy job.Strategy, seed, demand int, progress func(float64)) (outcomes []outcome, err error) {
	pods := t.inOrder()
	name := string(strategy)
	if demand > 0 {
		name += fmt.Sprintf(" with seed %d", seed)
		pods, err = t.arrivals(seed, demand)
		if err != nil {
			return nil, err
		}
	}
	outcomes, err = t.place(ctx, pods, strategy, progress)
	if err != nil {
		return nil, err
	}
	if err := t.audit(outcomes); err != nil {
		return nil, fmt.Errorf("%s failed the audit: %w; this is a fault in Berth, so please report it", name, err)
	}
	return outcomes, nil
}

// score notes what was allocated when demand was last at or below each whole percent, and at the end.
func (t *Trace) score(outcomes []outcome, points int) (s score) {
	var arrived, allocated int64
	for _, o := range outcomes {
		arrived += o.pod.need.GPU
		for len(s.allocated) < points-1 && arrived*100 > int64(len(s.allocated))*t.gpu {
			s.allocated = append(s.allocated, allocated)
		}
		if o.node == "" {
			s.dropped++
		} else {
			s.placed++
			allocated += o.pod.need.GPU
		}
	}
	for len(s.allocated) < points {
		s.allocated = append(s.allocated, allocated)
	}
	return s
}

func placements(outcomes []outcome) []Placement {
	list := make([]Placement, len(outcomes))
	for i, o := range outcomes {
		list[i] = Placement{o.pod.name, o.node, append([]string{}, o.gpus...)}
	}
	return list
}

func (t *Trace) summarise(r *Result, scores []score, demand float64) {
	var placed, dropped int
	for _, s := range scores {
		placed += s.placed
		dropped += s.dropped
	}
	r.Placed = float64(placed) / float64(len(scores))
	r.Dropped = float64(dropped) / float64(len(scores))
	for i := range scores[0].allocated {
		var sum, highest int64
		lowest := int64(math.MaxInt64)
		for _, s := range scores {
			sum += s.allocated[i]
			lowest = min(lowest, s.allocated[i])
			highest = max(highest, s.allocated[i])
		}
		r.Curve = append(r.Curve, Point{
			Demand:    float64(i),
			Allocated: t.percent(sum, len(scores)),
			Lowest:    t.percent(lowest, 1),
			Highest:   t.percent(highest, 1),
		})
	}
	r.Curve[len(r.Curve)-1].Demand = demand
	if r.Placements == nil {
		r.Placements = []Placement{}
	}
}

// percent is the mean over runs of a sum of GPU, as a percentage of capacity to four places.
func (t *Trace) percent(sum int64, runs int) float64 {
	return math.Round(float64(sum)/float64(runs)/float64(t.gpu)*1e6) / 1e4
}
