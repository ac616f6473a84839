package cluster_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/internal/input/refusal"
	"github.com/berth/berth/report"
)

func submitting(fields string, replace bool) func(*lab) {
	return func(l *lab) {
		_, err := l.Submit(admin, l.jobs("name: web, resources: {cpu: 1}, "+fields), replace)
		l.must(err)
	}
}

func scaling(count int) func(*lab) { return func(l *lab) { l.must(l.Scale(admin, "web", count)) } }

func stopping(index *int) func(*lab) { return func(l *lab) { l.must(l.Stop(admin, "web", index)) } }

func resting(l *lab) {
	for range 3 {
		l.catchUp()
		l.obey()
	}
}

// outcomeOf plays commands on a node of 4 CPU, with some slices and perhaps a restart after each, and says what they come to.
func outcomeOf(t *testing.T, config cluster.Config, commands []func(*lab), slicesBetween int, restart bool) (outcome []string) {
	l := newLab(t, config)
	l.join("n1")
	for _, command := range commands {
		command(l)
		for range slicesBetween {
			l.Advance(l.now)
		}
		if restart {
			l.restart()
		}
	}
	resting(l)
	for _, in := range l.live("web") {
		outcome = append(outcome, fmt.Sprintf("%d: version %d %s", in.Index, in.Version, in.State))
	}
	slices.Sort(outcome)
	j, counts := l.job("web"), l.Counts()
	return append(outcome, fmt.Sprint(j.State, j.Count, j.Waiting, j.Active, counts.Waiting, counts.Active))
}

func TestChangesInSlicesComeToTheSameAsInOneStep(t *testing.T) {
	for name, commands := range map[string][]func(*lab){
		"submit":              {submitting("count: 6", false)},
		"a gang that fits":    {submitting("count: 4, gang: true", false)},
		"one that does not":   {submitting("count: 5, gang: true", false)},
		"scale up twice":      {submitting("count: 3", false), scaling(6), scaling(9)},
		"scale up and down":   {submitting("count: 3, restart: always", false), scaling(9), scaling(5)},
		"stop an index":       {submitting("count: 6", false), stopping(new(5))},
		"stop":                {submitting("count: 6, restart: always", false), resting, stopping(nil)},
		"stop while it grows": {submitting("count: 6, hold: true", false), stopping(nil)},
		"replace":             {submitting("count: 6", false), resting, submitting("count: 5, command: [other]", true)},
		"replace and scale":   {submitting("count: 6", false), resting, submitting("count: 5, command: [other]", true), scaling(7)},
		"replace and stop":    {submitting("count: 6", false), resting, submitting("count: 5, command: [other]", true), stopping(nil)},
		"replace by a gang":   {submitting("count: 6", false), resting, submitting("count: 4, gang: true", true)},
		"roll what waits":     {submitting("count: 6, restart: always, affinities: [{on: a}]", false), submitting("count: 7, restart: always", false)},
	} {
		t.Run(name, func(t *testing.T) {
			want := outcomeOf(t, cluster.Config{}, commands, 0, false)
			for slicesBetween := range 16 {
				for _, restart := range []bool{false, true} {
					got := outcomeOf(t, cluster.Config{SliceEffort: 1}, commands, slicesBetween, restart)
					if diff := cmp.Diff(want, got); diff != "" {
						t.Fatalf("with %d slices between, and restart %v:\n%s", slicesBetween, restart, diff)
					}
				}
			}
		})
	}
}

func TestInstancesThatAreYetToBeLaunchedCountAlready(t *testing.T) {
	l := batchLab(t)
	ann := cluster.Caller{Name: "ann"}
	answers, err := l.Submit(ann, l.jobs("name: web, count: 50, resources: {cpu: 1}"), false)
	l.must(err)
	if len(l.live("web")) == 50 || l.Adjusted(l.Adjustments()) {
		t.Fatal("the launch took one slice, so nothing here is tested")
	}
	if j := answers[0].Job; j.Waiting != 50 || j.Cause != report.CauseQueued || l.Counts().Waiting != 50 {
		t.Errorf("the answer is %+v, and the counts are %+v", j, l.Counts())
	}
	_, err = l.Submit(ann, l.jobs("count: 100000", "count: 100000", "count: 49951"), false)
	l.refused(err, refusal.TooLarge, "your 50 that wait would pass the limit of 250000")
}

func TestAnInstanceThatEndsBeforeItsDismissalIsNotRestarted(t *testing.T) {
	l := batchLab(t)
	submitting("count: 4, restart: always", false)(l)
	resting(l)
	submitting("count: 2, restart: always, command: [other]", true)(l)
	if l.live("web")[3].Stopping {
		t.Fatal("the dismissal took one slice, so nothing here is tested")
	}
	l.exit("web", 3, 1)
	l.exit("web", 2, 1)
	resting(l)
	l.expectStates("web", "STOPPED STOPPED FAILED FAILED RUNNING RUNNING")
}

func TestStoppingAnOwnersJobsInSlicesReachesEachOnceAndNoLaterOne(t *testing.T) {
	for slicesBetween := range 12 {
		l := batchLab(t)
		_, err := l.Submit(admin, l.jobs(threeJobs...), false)
		l.must(err)
		resting(l)
		ids, err := l.StopOwner(admin, admin.Name, false)
		l.must(err)
		if len(ids) != 3 || l.Adjusted(l.Adjustments()) {
			t.Fatalf("it stops %v; want three jobs, in several slices", ids)
		}
		for range slicesBetween {
			l.Advance(l.now)
		}
		_, err = l.Submit(admin, l.jobs("name: a, command: [again]", "name: later"), true)
		l.must(err)
		l.restart()
		resting(l)
		l.expectStates("a", "STOPPED RUNNING")
		l.expectStates("b", "STOPPED")
		l.expectStates("c", "STOPPED")
		l.expectStates("later", "RUNNING")
	}
}
