package placement_test

import (
	"fmt"
	"testing"

	"github.com/berth/berth/affinity"
	"github.com/berth/berth/fleet"
	"github.com/berth/berth/internal/sched/oracle"
	"github.com/berth/berth/internal/sched/placement"
	"github.com/berth/berth/job"
)

// The random histories have few rules a job. These have positions past a byte's,
// sums of them in the thousands, and thousands of guards.
func TestAJobWithTheMostRulesAgreesWithOracle(t *testing.T) {
	const most, nodes = 4096, 12
	for seed := range 4 {
		dice := oracle.NewDice(uint64(seed))
		engine, world := placement.New(), &oracle.World{}
		for i := range nodes {
			n := fleet.Node{ID: fmt.Sprint("n", i), Resources: job.Resources{CPU: 1000}}
			world.Nodes = append(world.Nodes, n)
			engine.SetNode(n)
		}
		place := func(j *job.Job) (node string) {
			t.Helper()
			if err := j.Validate(); err != nil {
				t.Fatal(err)
			}
			want, r := world.Place(j, 1, false), &placement.Allocation{}
			if engine.Place(r, engine.NewRequest(j), placement.Options{}) {
				node = r.Node()
			}
			if len(want) == 0 && node != "" || len(want) > 0 && node != want[0].Node {
				t.Fatalf("seed %d: %s goes to %q; want %v", seed, j.Name, node, want[:min(1, len(want))])
			}
			world.Running = append(world.Running, want...)
			return node
		}
		rule := func(word, selector string) affinity.Rule {
			r, err := affinity.ParseRule(word, selector)
			if err != nil {
				t.Fatal(err)
			}
			return r
		}

		guarded := &job.Job{Name: "guarded", Hold: true, Resources: job.Resources{CPU: 1}}
		for i := range most {
			guarded.Limits = append(guarded.Limits, job.Limit{Match: rule("with", fmt.Sprint("app=a", i)).Selector, Max: new(0), Mutual: true})
		}
		closed := place(guarded)
		for _, label := range []string{"app:a0", "app:a2999", "app:a4095", "app:other"} {
			got := place(&job.Job{Name: "guest", Hold: true, Resources: job.Resources{CPU: 1}, Labels: []string{label}, Affinities: []affinity.Rule{rule("on", "NODE_ID="+closed)}})
			if (got == closed) != (label == "app:other") {
				t.Errorf("seed %d: %s goes to %q, and the guarded node is %s", seed, label, got, closed)
			}
		}

		// Each instance fills its node, so the placements go through the whole ranking.
		choosy := &job.Job{Name: "choosy", Hold: true, Resources: job.Resources{CPU: 900}, RequiredPriority: seed == 0}
		words := [][]string{{"on", "prefer-on"}, {"prefer-on"}, {"prefer-on", "prefer-not-on"}, {"prefer-not-on"}}[seed]
		for range most {
			choosy.Affinities = append(choosy.Affinities, rule(oracle.Pick(dice, words...), fmt.Sprint("NODE_ID=n", dice.IntN(2000))))
		}
		for range nodes {
			place(choosy)
		}
	}
}
