package cluster_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/berth/berth/fleet"
	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/internal/input/refusal"
	"github.com/berth/berth/internal/sched/effort"
	"github.com/berth/berth/job"
)

func (l *lab) schedule(q cluster.ScheduleQuery) cluster.Schedule {
	l.t.Helper()
	schedule, err := l.Schedule(admin, q)
	l.must(err)
	return schedule
}

func (l *lab) expectLines(got []string, want ...string) {
	l.t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		l.t.Fatal(diff)
	}
}

// timeline writes each row as "nodes: running | expected | reserved", in minutes from now. A ? marks a blind time.
func (l *lab) timeline(q cluster.ScheduleQuery) (rows []string) {
	at := func(t time.Time, isBlind bool) string {
		if t.IsZero() {
			return "never"
		}
		return fmt.Sprint(t.Sub(l.now).Round(time.Minute).Minutes(), map[bool]string{true: "?"}[isBlind])
	}
	spans := func(list ...cluster.Span) (text string) {
		for _, s := range list {
			text += fmt.Sprintf(" %s*%d %s..%s", s.Job, s.Instances, at(s.Start, s.BlindStart), at(s.End, s.BlindEnd))
		}
		return text
	}
	schedule := l.schedule(q)
	for _, r := range schedule.Timeline {
		row := strings.Join(r.Nodes, ",") + ":" + spans(r.Running...) + " |" + spans(r.Expected...)
		if r.Reservation != nil {
			row += " |" + spans(*r.Reservation)
		}
		rows = append(rows, row)
	}
	if schedule.OmittedNodes > 0 {
		rows = append(rows, fmt.Sprint("and ", schedule.OmittedNodes))
	}
	return rows
}

func TestTheTimelineLeadsWithWhatTheQueueIsAbout(t *testing.T) {
	l := labOf(t, "a1", "a2", "a3", "idle", "n2 big", "n10 big")
	l.runAs("ann", "name: web, restart: always, resources: {cpu: 1}, affinities: [{on: NODE_ID=a1}]")
	l.runAs("ann", "name: new, count: 2, resources: {cpu: 1}, affinities: [{on: NODE_ID=a1}]")
	l.runAs("ann", "name: lone, resources: {cpu: 4}, timeLimit: 30m, affinities: [{on: NODE_ID=a3}]")
	l.runAs("ann", "name: long, count: 2, resources: {cpu: 4}, timeLimit: 2h, affinities: [{on: big}]")
	l.runAs("bob", "name: wide, count: 2, gang: true, resources: {cpu: 4}, timeLimit: 1h, affinities: [{on: big}]")
	l.pass(10 * time.Minute)
	l.runAs("cat", "name: sweep, count: 3, resources: {cpu: 4}, timeLimit: 20m, affinities: [{on: NODE_ID=a3}]")
	bound := l.Queue(admin, cluster.QueueQuery{Owner: "bob"}).Jobs[0].StartsBy.Sub(l.now).Round(time.Minute).Minutes()
	reserved := fmt.Sprintf("n2,n10: long*1 -10..110 | wide*1 110..170 | wide*2 110..%v", bound)
	expecting := "a3: lone*1 -10..20 | sweep*3 20..80"
	busy := "a1: new*2 -10..50? web*1 -10..never |"

	l.commit()
	l.expectLines(l.timeline(cluster.ScheduleQuery{Rows: 9}), reserved, expecting, busy)
	l.expectLines(l.timeline(cluster.ScheduleQuery{Rows: 1}), reserved, "and 2")
	l.expectLines(l.timeline(cluster.ScheduleQuery{Rows: 9, Selector: "!big"}), expecting, busy)
	l.expectLines(l.timeline(cluster.ScheduleQuery{Rows: 9, QueueQuery: cluster.QueueQuery{Owner: "cat"}}), expecting)
	if diff := cmp.Diff(l.Queue(admin, cluster.QueueQuery{}), l.schedule(cluster.ScheduleQuery{}).Queue); diff != "" {
		t.Errorf("its queue is not the queue: %s", diff)
	}
	if delta := l.Flush(); !delta.Empty() {
		t.Errorf("asking changed %+v", delta)
	}
	_, err := l.Schedule(admin, cluster.ScheduleQuery{Selector: "big="})
	l.refused(err, refusal.Invalid, "big=")
}

func TestTheTimelineShowsAJobThatWaitsForItsVictims(t *testing.T) {
	l := labOf(t, "n1")
	l.run("name: spare, preemptible: true, resources: {cpu: 4}, stopGrace: 5m, timeLimit: 1h")
	l.submit("name: urgent, resources: {cpu: 4}, timeLimit: 10m")
	l.expectLines(l.timeline(cluster.ScheduleQuery{Rows: 9}), "n1: spare*1 0..5 | urgent*1 5..15")
}

func TestTheForecastKnowsThatAnInstanceIsStopping(t *testing.T) {
	for _, fields := range []string{"restart: always", "restart: never", "timeLimit: 9h"} {
		l := labOf(t, "n1")
		l.run("name: old, resources: {cpu: 4}, stopGrace: 5m, " + fields)
		l.submit("name: next, resources: {cpu: 4}, timeLimit: 10m")
		l.must(l.Stop(admin, "old", nil))
		for range 2 {
			l.contains(l.timeline(cluster.ScheduleQuery{Rows: 9}), "n1: old*1 0..5 | next*1 5..15")
			l.restart()
		}
	}
}

func TestSharesAreInTheOrderOfTheirTurns(t *testing.T) {
	l := labOf(t, "n1 cpu=10 memory=1Ti")
	l.must(l.SetOwner("admin", cluster.OwnerChange{Name: "ann", Team: "vision", Share: new(2)}))
	l.must(l.SetOwner("admin", cluster.OwnerChange{Name: "bob", Team: "vision"}))
	l.must(l.SetOwner("admin", cluster.OwnerChange{Name: "idle", Share: new(100)}))
	l.must(l.SetTeam("admin", "vision", 3))
	for owner, cpus := range map[string]int{"ann": 5, "bob": 1, "cat": 4} {
		l.runAs(owner, fmt.Sprintf("resources: {cpu: %d}", cpus))
	}
	for _, owner := range []string{"cat", "ann", "bob"} {
		l.runAs(owner, "name: "+owner+", resources: {cpu: 1}")
	}
	schedule := l.schedule(cluster.ScheduleQuery{})
	var shares, turns []string
	for _, p := range schedule.Parties {
		for _, s := range append([]cluster.Share{p.Share}, p.Members...) {
			shares = append(shares, fmt.Sprintf("%s used %.2f of %.2f, %d waiting", s.Name, s.Used, s.Due, s.Waiting))
		}
	}
	l.expectLines(shares, "vision used 0.60 of 0.75, 2 waiting", "bob used 0.10 of 0.25, 1 waiting", "ann used 0.50 of 0.50, 1 waiting", "cat used 0.40 of 0.25, 1 waiting")
	for _, j := range schedule.Queue.Jobs {
		turns = append(turns, j.Owner)
	}
	l.expectLines(turns, "bob", "ann", "cat")
}

func TestAScheduleIsBoundedInACrowd(t *testing.T) {
	l := labOf(t, "n1 cpu=300 memory=1Ti")
	for i := range 250 {
		l.submitFor(fmt.Sprint("u", i), "resources: {cpu: 1}")
	}
	l.submitFor("late", "resources: {cpu: 300}")
	schedule := l.schedule(cluster.ScheduleQuery{Rows: 1})
	row := schedule.Timeline[0]
	l.contains(fmt.Sprint(len(schedule.Parties), schedule.OmittedOwners, len(row.Running), row.OmittedJobs, " ", schedule.Parties[0].Name), "200 51 5 245 late")

	own := l.schedule(cluster.ScheduleQuery{Rows: 1, QueueQuery: cluster.QueueQuery{Owner: "u249"}})
	l.contains(own.Timeline[0].Running[0].Owner, "u249")
}

func TestTheScheduleOfALargeClusterLeavesTheWriterAtOnce(t *testing.T) {
	l := labOf(t)
	l.must(l.AddNodes(admin, nil, []fleet.Node{{ID: "n1", Resources: job.Resources{CPU: 4000_000, Memory: 1 << 42}}}))
	l.submit("hold: true, count: 40000, timeLimit: 1h")
	l.catchUp()
	l.submit("hold: true, resources: {cpu: 1}")
	l.catchUp()
	before := l.Effort()
	finished := l.Briefly(func() { l.schedule(cluster.ScheduleQuery{}) })
	if spent := l.Effort() - before; finished || spent > effort.Millisecond {
		t.Errorf("it cost the writer %d µs, and finished is %t", spent/effort.Microsecond, finished)
	}
}

func TestEachScriptOfAProgramHasItsOwnRunTime(t *testing.T) {
	l := labOf(t, "n1")
	learn := func(command string, took time.Duration) {
		l.run("name: past, command: " + command)
		l.pass(took)
		l.exit("past", 0, 0)
	}
	expect := func(command string, minutes int) {
		t.Helper()
		l.run("name: j, command: " + command)
		l.expectLines(l.timeline(cluster.ScheduleQuery{Rows: 1}), fmt.Sprintf("n1: j*1 0..%d |", minutes))
		l.must(l.Stop(admin, "j", nil))
		l.obey()
	}
	learn("[python, train.py, --lr, '0.1']", 100*time.Minute)
	learn("[make, test]", 20*time.Minute)
	learn("[make, docs]", 4*time.Minute)
	learn("[sh, -c, 'cd src && ./build.sh 1']", 30*time.Minute)
	learn("[sh, -c, 'cd src && ./lint.sh 1']", 6*time.Minute)
	for seed := range 30 {
		learn(fmt.Sprintf("[python, -m, lab.plot, '%d']", seed), 2*time.Minute)
	}
	l.restart()
	l.rejoin("n1", func(*cluster.NodeReport) {})
	expect("[python, -X, dev, src/train.py, --lr, '0.2']", 100)
	expect("[python, -m, lab.plot]", 2)
	expect("[python, new.py]", 2)
	expect("[make, -j, '8', CC=a.out, test]", 20)
	expect("[sh, -c, 'cd src && ./build.sh 2']", 30)

	for file := range 40 {
		learn(fmt.Sprintf("[gzip, part%d.csv]", file), time.Minute)
	}
	expect("[python, train.py]", 100)
}
