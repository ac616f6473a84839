package cluster_test

import (
	"fmt"
	"maps"
	"math"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	storedv1 "github.com/berth/berth/internal/api/berth/stored/v1"
	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/internal/input/refusal"
	"github.com/berth/berth/job"
	"github.com/berth/berth/report"
)

const day = 24 * time.Hour

// usageOracle adds up what every active instance holds, each time that the clock moves.
type usageOracle struct {
	now   time.Time
	hours map[string]float64
}

func (o *usageOracle) tick(c *cluster.Cluster, now time.Time) {
	if !now.After(o.now) {
		return
	}
	hours := now.Sub(o.now).Hours()
	for _, request := range c.ActiveRequests() {
		o.hours["cpu"] += hours * float64(request.CPU) / 1000
		o.hours["memory"] += hours * float64(request.Memory) / (1 << 30)
		o.hours["gpu"] += hours * float64(request.GPU) / 1000
		for name, units := range request.Named {
			o.hours[name] += hours * float64(units)
		}
	}
	o.now = now
}

func (h *history) checkUsage() {
	got := map[string]float64{}
	for _, row := range h.UsageHistory().Totals() {
		for name, hours := range row.Hours {
			got[name] += hours
		}
	}
	for name, want := range h.usage.hours {
		if math.Abs(got[name]-want) > 1e-9*want {
			h.t.Fatalf("the usage has %v %s-hours, and the instances held %v", got[name], name, want)
		}
		if want > 0 {
			h.seen["usage"]++
		}
	}
}

// labAtMidnight starts at the start of a day, so that periods are not rounded.
func labAtMidnight(t *testing.T) *lab {
	l := labOf(t, "n1 cpu=64 gpu=8")
	l.pass(l.now.Truncate(day).Add(day).Sub(l.now))
	return l
}

func (l *lab) runAs(owner, fields string) {
	l.t.Helper()
	_, err := l.Submit(cluster.Caller{Name: owner, Admin: true}, l.jobs(fields), false)
	l.must(err)
	l.obey()
}

// expectUsage checks the rows, each as "job owner/team GPU-hours share", and returns the report.
func (l *lab) expectUsage(q cluster.UsageQuery, want string) report.UsageReport {
	l.t.Helper()
	l.must(q.Check())
	h := l.UsageHistory()
	r := h.Report(q)
	if q.By == report.ByJob {
		r = h.ReportJobs(q, l.JobUsage(h, q))
	}
	var rows []string
	for _, u := range r.Usage {
		rows = append(rows, strings.TrimSpace(fmt.Sprintf("%s %s/%s %g %.2f", u.Job, u.Owner, u.Team, u.Hours["gpu"], u.Share)))
	}
	if got := strings.Join(rows, "; "); got != want {
		l.t.Fatalf("the usage is %q; want %q", got, want)
	}
	return r
}

func TestUsageGoesToTheTeamOfItsTime(t *testing.T) {
	l := labAtMidnight(t)
	l.runAs("alice", "name: a, resources: {gpu: 3}")
	l.runAs("bob", "name: b, resources: {gpu: 1}")
	l.runAs("bob", "name: waits, resources: {gpu: 8}")
	l.pass(90 * time.Minute)
	l.expectUsage(cluster.UsageQuery{}, "alice/ 4.5 0.75; bob/ 1.5 0.25")

	l.must(l.SetOwner("admin", cluster.OwnerChange{Name: "alice", Team: "vision"}))
	l.must(l.SetOwner("admin", cluster.OwnerChange{Name: "bob", Team: "vision"}))
	l.restart()
	l.pass(30 * time.Minute)
	l.exit("a", 0, 0)
	l.pass(2 * time.Hour)
	l.restart()
	l.expectUsage(cluster.UsageQuery{By: report.ByTeam}, "alice/ 4.5 0.45; /vision 4 0.40; bob/ 1.5 0.15")
	l.expectUsage(cluster.UsageQuery{Since: 2 * time.Hour}, "bob/vision 2 1.00")
	l.expectUsage(cluster.UsageQuery{Since: 3 * time.Hour, Step: 2 * time.Hour, By: report.ByTeam}, "/vision 3 0.60; alice/ 1.5 0.30; bob/ 0.5 0.10; /vision 1 1.00")
	r := l.expectUsage(cluster.UsageQuery{By: report.ByJob}, "a alice/vision 6 0.60; b bob/vision 4 0.40")
	if len(r.Notes) > 0 {
		t.Errorf("nothing is rounded or forgotten, but the notes are %q", r.Notes)
	}
	l.contains(l.expectUsage(cluster.UsageQuery{Since: time.Minute}, "bob/vision 1 1.00").Notes, "rounded down")
}

func TestUsageOutlivesTheHistoryInBoundedSpace(t *testing.T) {
	l := labAtMidnight(t)
	l.runAs("alice", "name: service, resources: {gpu: 1}")
	for i := range 500 {
		l.runAs("alice", "name: nightly, resources: {gpu: 2}")
		l.pass(3 * time.Hour)
		l.exit("nightly", 0, 0)
		l.pass(21 * time.Hour)
		l.commit()
		if i%97 == 0 {
			l.restart()
		}
	}
	l.restart()
	stored := 0
	for key := range l.store {
		if strings.HasPrefix(key, "c/u/") {
			stored++
		}
	}
	if most := 9*24 + 400; stored > most {
		t.Errorf("%d records of usage are stored; want at most %d", stored, most)
	}
	l.expectUsage(cluster.UsageQuery{Since: 365 * day}, "alice/ 10950 1.00")
	l.contains(l.expectUsage(cluster.UsageQuery{Since: 999 * day}, "alice/ 12000 1.00").Notes, "kept for 400d")
	if total := l.UsageHistory().Totals()[0].Hours["gpu"]; total != 500*30 {
		t.Errorf("the total is %v GPU-hours; want %d", total, 500*30)
	}
	q := cluster.UsageQuery{Since: 10 * day, By: report.ByJob}
	h := l.UsageHistory()
	l.contains(h.ReportJobs(q, l.JobUsage(h, q)).Notes, "6% of the period's use is in no row")
	daily := h.Report(cluster.UsageQuery{Since: 10 * day, Step: time.Hour})
	if daily.Step != day || len(daily.Usage) != 10 {
		t.Errorf("got %d steps of %s; want 10 days", len(daily.Usage), daily.Step)
	}
}

func TestUsageOfFormat1StartsWithItsHistory(t *testing.T) {
	l := labAtMidnight(t)
	l.runAs("alice", "name: done, resources: {gpu: 2}")
	l.runAs("alice", "name: runs, resources: {gpu: 1}")
	l.pass(2 * time.Hour)
	l.exit("done", 0, 0)
	l.pass(time.Hour)
	l.submit("name: placed, resources: {gpu: 4}")
	l.commit()
	maps.DeleteFunc(l.store, func(key string, _ []byte) bool { return strings.HasPrefix(key, "c/u/") })
	for key, value := range l.store {
		if !strings.HasPrefix(key, "c/i/") {
			continue
		}
		m := &storedv1.Instance{}
		l.must(proto.Unmarshal(value, m))
		m.Placed = 0
		old, err := proto.Marshal(m)
		l.must(err)
		l.store[key] = old
	}
	l.restart()
	l.expectUsage(cluster.UsageQuery{}, "alice/ 7 1.00")
	l.pass(time.Hour)
	l.restart()
	l.expectUsage(cluster.UsageQuery{}, "alice/ 8 0.67; admin/ 4 0.33")
}

func TestOwnersCapsTakeThePlaceOfTheirTokens(t *testing.T) {
	l := labOf(t, "n1 cpu=64 gpu=8")
	alice := cluster.Caller{Name: "alice", Caps: cluster.Caps{Resources: map[string]int64{"gpu": 1000, "cpu": 2000}, MaxPriority: new(0)}}
	submit := func(fields string) error {
		_, err := l.Submit(alice, l.jobs(fields), false)
		return err
	}
	expectCaps := func(want string) {
		t.Helper()
		l.restart()
		if got := fmt.Sprint(l.CapsOfJob("a")); got != want {
			t.Fatalf("the job's caps are %s; want %s", got, want)
		}
	}
	l.must(submit("name: a, resources: {cpu: 1}"))
	expectCaps("map[cpu:2000 gpu:1000]")
	l.refused(submit("priority: 3"), refusal.Denied, "priority 3")

	raise := cluster.OwnerChange{Name: "alice", Caps: cluster.OwnerCaps{Resources: map[string]int64{"gpu": 4000}, MaxPriority: new(5)}}
	_, err := l.Preview(func() error { return l.SetOwner("admin", raise) })
	l.must(err)
	l.refused(submit("priority: 3"), refusal.Denied, "priority 3")
	l.must(l.SetOwner("admin", raise))
	expectCaps("map[cpu:2000 gpu:4000]")
	l.must(submit("priority: 3"))

	l.must(l.SetOwner("admin", cluster.OwnerChange{Name: "alice", Caps: cluster.OwnerCaps{Resources: map[string]int64{"cpu": cluster.NoCap}}}))
	expectCaps("map[gpu:4000]")
	l.refused(l.SetOwner("admin", cluster.OwnerChange{Name: "alice", Clear: []string{"cap"}, Share: new(0)}), refusal.Invalid, "share: 0")
	expectCaps("map[gpu:4000]")
	l.must(l.SetOwner("admin", cluster.OwnerChange{Name: "alice", Clear: []string{"cap"}}))
	expectCaps("map[cpu:2000 gpu:1000]")
}

func TestAGangThatWaitsAgainAfterACrashUsesNothing(t *testing.T) {
	l := halfPlacedGang(t)
	l.restart()
	l.must(l.Cordon(admin, []string{"n2"}, true))
	l.restart()
	l.pass(time.Hour)
	l.restart()
	l.expectUsage(cluster.UsageQuery{}, "")
	l.expectUsage(cluster.UsageQuery{By: report.ByJob}, "")
}

func TestUsageKeepsOnlySomeNamesApart(t *testing.T) {
	l := labAtMidnight(t)
	l.must(l.SetOwner("admin", cluster.OwnerChange{Name: "ann", Team: "vision"}))
	var past []cluster.PastUse
	for i, owner := range []string{"ann", "bob", "cat", "dan"} {
		past = append(past, cluster.PastUse{Owner: owner, Ago: time.Hour, Held: job.Resources{GPU: int64(i+1) * 1000}})
	}
	l.AddPastUsage(past)
	l.restart()
	l.expectUsage(cluster.UsageQuery{Apart: []string{"bob", "vision"}}, "/ 8 0.80; bob/ 2 0.20")
	l.expectUsage(cluster.UsageQuery{Apart: []string{"bob", "vision"}, By: report.ByTeam}, "/ 7 0.70; bob/ 2 0.20; /vision 1 0.10")
	l.refused(cluster.UsageQuery{Apart: []string{"bob"}, By: report.ByJob}.Check(), refusal.Invalid, "apart")
	l.refused(cluster.UsageQuery{Apart: make([]string, 101)}.Check(), refusal.TooLarge, "at most 100")
}
