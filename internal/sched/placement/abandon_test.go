package placement_test

import (
	"fmt"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/berth/berth/internal/sched/effort"
	"github.com/berth/berth/internal/sched/oracle"
	"github.com/berth/berth/internal/sched/placement"
	"github.com/berth/berth/job"
)

// abandonAt runs question, and gives it up at its nth checkpoint if it has so many.
func abandonAt(e *placement.Engine, nth int, question func()) (finished bool) {
	return e.Meter().Run(func() bool {
		e.Meter().Spend(effort.Millisecond) // so that the very next checkpoint asks again
		nth--
		return nth < 0
	}, question)
}

// askEverything puts each kind of question about j, and leaves the engine as it was.
func askEverything(e *placement.Engine, j *job.Job) (answers []any) {
	request := e.NewRequest(j)
	question := placement.Question{Request: request, Count: j.Count, All: true}
	warnings, err := e.Review(j)
	explanation, _ := e.Explain(question)
	answers = append(answers, warnings, fmt.Sprint(err), explanation, e.Reason(question), e.Obstacle(request, j.Count, placement.Options{}),
		e.IsPossible(question), e.FindReservation(request, j.Count, allEndSoon).Nodes)
	e.Suppose(func() {
		var a placement.Allocation
		if e.Place(&a, request, placement.Options{}) {
			answers = append(answers, a.Node(), a.Devices(), e.Gain(&a, placement.Options{}), e.Drift(&a))
		}
		e.Learn(request)
		answers = append(answers, e.Mix())
	})
	return answers
}

// Two engines get the same history, which the oracle checks. Between its steps, one of
// them has a question abandoned at one checkpoint after another, starting with cold caches.
func TestAnAbandonedQuestionLeavesNoTrace(t *testing.T) {
	abandoned := 0
	for seed := range uint64(*seeds / 3) {
		newTwin := func() *twin {
			w := &twin{T: t, dice: oracle.NewDice(seed), engine: placement.New(), world: &oracle.World{}, seen: map[string]int{}}
			for range 9 {
				w.join()
			}
			return w
		}
		disturbed, calm, dice := newTwin(), newTwin(), oracle.NewDice(seed+1000)
		for step := range 25 {
			disturbed.step(true)
			calm.step(true)
			j := dice.Job("asked")
			if dice.OneIn(3) {
				j.Strategy = job.StrategyThrifty
			}
			// Every early checkpoint is tried, and of a long question's later ones a sample.
			for nth := 0; !abandonAt(disturbed.engine, nth, func() { askEverything(disturbed.engine, &j) }); nth += 1 + dice.IntN(1+nth/20) {
				abandoned++
			}
			if diff := cmp.Diff(askEverything(calm.engine, &j), askEverything(disturbed.engine, &j)); diff != "" {
				t.Fatalf("seed %d, step %d: abandoned questions changed the answers about %+v:\n%s", seed, step, j, diff)
			}
			for _, w := range []*twin{disturbed, calm} {
				w.engine.Learn(w.engine.NewRequest(&j))
			}
		}
	}
	if abandoned < 1000 {
		t.Errorf("only %d questions were abandoned", abandoned)
	}
}

func TestLongQuestionsPassCheckpointsOften(t *testing.T) {
	for _, c := range largeQuestions {
		e := slotFleet(10_000, c.taken)
		e.Select(nil) // numbers the nodes, which is a change and cannot be abandoned
		last, longest := e.Meter().Spent(), int64(0)
		note := func() bool {
			longest = max(longest, e.Meter().Spent()-last)
			last = e.Meter().Spent()
			return false
		}
		e.Meter().Run(note, func() { explain(e, c.job) })
		note()
		if longest > 3*effort.Millisecond {
			t.Errorf("%s: %d units passed between two checkpoints", c.name, longest)
		}
	}
}
