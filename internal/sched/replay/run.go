package replay

import (
	"context"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"

	"github.com/berth/berth/affinity"
	"github.com/berth/berth/fleet"
	"github.com/berth/berth/internal/input/refusal"
	"github.com/berth/berth/internal/sched"
	"github.com/berth/berth/internal/sched/compact"
	"github.com/berth/berth/job"
)

const modelKey = "model"

// outcome is where a pod went. Node is empty for one that was dropped.
type outcome struct {
	pod  *pod
	node string
	gpus []string
}

func (t *Trace) inOrder() []*pod {
	list := make([]*pod, len(t.pods))
	for i := range list {
		list[i] = &t.pods[i]
	}
	return list
}

// arrivals shuffles the pods, and follows them with random draws from the same
// list, until one more would take GPU demand past percent of capacity.
func (t *Trace) arrivals(seed, percent int) ([]*pod, error) {
	random := rand.New(rand.NewPCG(uint64(seed), 0))
	list := t.inOrder()
	random.Shuffle(len(list), func(i, j int) { list[i], list[j] = list[j], list[i] })
	remaining := t.gpu * int64(percent) / 100
	for i := range maxPods {
		if i == len(list) {
			list = append(list, &t.pods[random.IntN(len(t.pods))])
		}
		remaining -= list[i].need.GPU
		if remaining < 0 {
			return list[:i], nil
		}
	}
	return nil, refusal.New(refusal.TooLarge, "a demand of %d%% takes more pods than the limit of %d; ask for less", percent, maxPods)
}

func (n *node) spec() fleet.Node {
	spec := fleet.Node{ID: n.id, Resources: n.capacity, External: true}
	if n.model != "" {
		spec.Attributes = []fleet.Attribute{{Name: modelKey, Value: n.model, Type: fleet.String}}
	}
	return spec
}

func (p *pod) job(position int, strategy job.Strategy) *job.Job {
	j := &job.Job{Name: "pod-" + strconv.Itoa(position), Hold: true, NoWait: true, Resources: p.need, Strategy: strategy}
	if len(p.models) > 0 {
		j.Affinities = []affinity.Rule{{
			Kind: affinity.Resource, Type: affinity.Required,
			Selector: affinity.Selector{{Op: affinity.In, Key: modelKey, Values: p.models}},
		}}
	}
	return j
}

// place submits the pods in order to an empty fleet. Each call of progress adds a share of the whole.
func (t *Trace) place(ctx context.Context, pods []*pod, strategy job.Strategy, progress func(float64)) ([]outcome, error) {
	scheduler := sched.New[*pod]()
	scheduler.Engine().GiveNoShares() // a pod takes what the trace says
	// In order of id, the engine need not sort them as they come.
	nodes := slices.SortedFunc(slices.Values(t.nodes), func(a, b node) int { return strings.Compare(a.id, b.id) })
	for _, n := range nodes {
		scheduler.SetNode(n.spec())
	}
	outcomes := make([]outcome, 0, len(pods))
	for batch := range slices.Chunk(pods, 1000) {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		for _, p := range batch {
			outcomes = append(outcomes, submit(scheduler, p, len(outcomes), strategy))
		}
		progress(float64(len(batch)) / float64(len(pods)))
	}
	return outcomes, nil
}

// submit does with a pod what a server does with a job that may not wait. The queue is empty before and after.
func submit(scheduler *sched.Scheduler[*pod], p *pod, position int, strategy job.Strategy) outcome {
	group := &sched.Group[*pod]{}
	member := &sched.Member[*pod]{Value: p}
	scheduler.Init(group, compact.Alone(p.job(position, strategy)), sched.Terms[*pod]{Turn: sched.Turn{Job: uint64(position) + 1}})
	scheduler.Enqueue(group, member, sched.Ticket{})
	decision, _ := scheduler.Next()
	scheduler.Engine().Learn(&group.Request)
	if decision.Verdict != sched.Placed {
		scheduler.Dequeue(group, member)
		return outcome{pod: p}
	}
	placed := outcome{pod: p, node: member.Allocation.Node()}
	for _, d := range member.Allocation.Devices() {
		placed.gpus = append(placed.gpus, d.Name)
	}
	return placed
}
