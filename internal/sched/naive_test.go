package sched

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/berth/berth/affinity"
	"github.com/berth/berth/fleet"
	"github.com/berth/berth/internal/sched/compact"
	"github.com/berth/berth/job"
)

var seeds = flag.Int("seeds", 40, "how many histories to play")

// contest holds each start of the sleeping queue against a scheduler that tries everyone, every time.
type contest struct {
	*Scheduler[int]
	t        *testing.T
	random   *rand.Rand
	accounts []*Account[int]
	caps     []map[string]int64
	// waiting is in no order.
	waiting []*Group[int]
	running []*Member[int]
	jobs    uint64
	seen    map[string]int
}

func oneOf[V any](c *contest, values ...V) V { return values[c.random.IntN(len(values))] }

// naiveNext knows nothing of classes, lanes or offers. Each owner puts forward their first job that can start, and the best goes.
func (c *contest) naiveNext() (next *Group[int]) {
	slices.SortFunc(c.waiting, func(a, b *Group[int]) int { return a.turn.compare(&b.turn) })
	hasCandidate := map[*Account[int]]bool{}
	for _, g := range c.waiting {
		if hasCandidate[g.account] || c.WouldStart(g) == "" {
			continue
		}
		hasCandidate[g.account] = true
		if next == nil || c.compare(g, next) < 0 {
			next = g
		}
	}
	if len(hasCandidate) > 1 {
		c.seen["choice between owners"]++
	}
	return next
}

func describe(g *Group[int]) string {
	if g == nil {
		return "none"
	}
	return fmt.Sprintf("%+v of %s (%d of %s, for %s, with %v)", g.turn, g.account.Name, g.together(), g.spec().Resources, g.spec().TimeLimit, g.spec().Affinities)
}

// decide runs the queue until it sleeps. It asks for a review, as the promise holds as of the last.
func (c *contest) decide() {
	c.askForReview()
	for {
		g := c.Peek()
		want := c.naiveNext()
		if g == nil && want == nil {
			return
		}
		if g == nil {
			c.t.Fatalf("the queue sleeps, but %s could start", describe(want))
		}
		d := c.Try(g)
		if d.Verdict != Placed {
			continue
		}
		if g != want {
			c.t.Fatalf("the queue started %s\nand not %s", describe(g), describe(want))
		}
		c.running = append(c.running, d.Placed...)
		c.waiting = slices.DeleteFunc(c.waiting, func(g *Group[int]) bool { return g.Waiting() == 0 })
		if c.engine.ReservedFor(d.Placed[0].Allocation.Node()) != nil {
			c.seen["start in reserved room"]++
		}
	}
}

func (c *contest) setNode(i int, cordoned bool) {
	model := fleet.Attribute{Name: "model", Value: fmt.Sprint("m", i%2), Type: fleet.String, Owner: fleet.OwnerAdmin}
	room := job.Resources{CPU: 32_000, Memory: 64 << 30, GPU: 8000}
	c.SetNode(fleet.Node{ID: fmt.Sprint("n", i), Resources: room, Attributes: []fleet.Attribute{model}, Cordoned: cordoned})
}

func (c *contest) submit() {
	c.jobs++
	spec := &job.Job{Name: fmt.Sprint("j", c.jobs), Command: []string{oneOf(c, "train", "test")}, Count: oneOf(c, 1, 1, 2, 3)}
	spec.Resources = job.Resources{CPU: oneOf[int64](c, 1000, 4000, 16_000), GPU: oneOf[int64](c, 0, 1000, 1000, 2000, 4000, 8000)}
	spec.TimeLimit, spec.Gang = oneOf(c, 0, 10*time.Minute, 2*time.Hour, 24*time.Hour), oneOf(c, false, false, true)
	rule := func(word, text string) {
		parsed, err := affinity.ParseRule(word, text)
		if err != nil {
			c.t.Fatal(err)
		}
		spec.Affinities = append(spec.Affinities, parsed)
	}
	switch c.random.IntN(10) {
	case 0:
		rule("on", "model=m1")
	case 1:
		rule("not-with", "noisy")
	case 2:
		spec.Labels = []string{"noisy"}
	}
	owner := c.random.IntN(len(c.accounts))
	turn := Turn{Priority: oneOf[int32](c, 0, 0, 0, 0, 0, 1), Own: oneOf[int32](c, 0, 0, 0, 1), Job: c.jobs}
	g := &Group[int]{}
	c.Init(g, compact.Alone(spec), Terms[int]{Turn: turn, Account: c.accounts[owner], Caps: c.caps[owner]})
	for index := range spec.Count {
		c.Enqueue(g, &Member[int]{}, Ticket{Index: index, Since: c.now})
	}
	c.waiting = append(c.waiting, g)
}

func (c *contest) endAny() {
	if len(c.running) == 0 {
		return
	}
	at := c.random.IntN(len(c.running))
	a := &c.running[at].Allocation
	c.running = slices.Delete(c.running, at, at+1)
	c.Learn(groupOf[int](a.Request()), time.Duration(c.now-a.Since))
	c.Release(a)
}

func TestTheSleepingQueueDecidesAsIfItTriedEveryone(t *testing.T) {
	const nodes = 4
	seen := map[string]int{}
	for seed := range *seeds {
		t.Run(fmt.Sprint("seed", seed), func(t *testing.T) {
			c := &contest{Scheduler: New[int](), t: t, random: rand.New(rand.NewPCG(uint64(seed), 0)), seen: seen}
			c.SetPatience(time.Minute)
			c.SetTime(int64(1000 * time.Hour))
			for i := range nodes {
				c.setNode(i, false)
			}
			teams := []*Team[int]{nil, {Name: "vision"}, {Name: "speech"}}
			for i := range 5 {
				a := c.NewAccount(fmt.Sprint("u", i))
				c.SetShare(a, oneOf(c, teams...), oneOf(c, 1, 1, 3))
				c.accounts, c.caps = append(c.accounts, a), append(c.caps, oneOf(c, nil, nil, map[string]int64{"gpu": 10_000}))
			}
			for range 300 {
				c.SetTime(c.now + int64(oneOf(c, time.Second, time.Second, time.Minute, 10*time.Minute, 2*time.Hour)))
				switch roll := c.random.IntN(100); {
				case roll < 40:
					c.submit()
				case roll < 43:
					c.setNode(c.random.IntN(nodes), oneOf(c, false, false, true))
				case roll < 90:
					for range oneOf(c, 1, 1, 3) {
						c.endAny()
					}
				}
				c.decide()
			}
		})
	}
	for _, outcome := range []string{"choice between owners", "start in reserved room"} {
		if seen[outcome] == 0 {
			t.Errorf("no history had a %s", outcome)
		}
	}
}
