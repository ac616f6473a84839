package cluster_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/report"
)

const probed = "name: web, restart: always, ports: [http], ready: 'http:http/up'"

func (l *lab) probe(in report.Instance, passes bool) {
	fact := cluster.Fact{Instance: in.ID, State: report.Running, Ready: &passes}
	if !passes {
		fact.Reason = "/up gave 503"
	}
	l.observe(in.Node, fact)
}

func (l *lab) endpoints(ref string) []report.Endpoint {
	l.t.Helper()
	list, _, err := l.Endpoints(admin, ref, cluster.Page{})
	l.must(err)
	return list
}

// expectEndpoints checks the ids of web's.
func (l *lab) expectEndpoints(want string) {
	l.t.Helper()
	var ids []string
	for _, e := range l.endpoints("web") {
		ids = append(ids, e.Instance)
	}
	if got := strings.Join(ids, " "); got != want {
		l.t.Fatalf("the endpoints are [%s]; want [%s]", got, want)
	}
}

func (l *lab) verdict() cluster.Verdict {
	l.t.Helper()
	verdict, err := l.ReadyVerdict(admin, "web", 0)
	l.must(err)
	return verdict
}

func (l *lab) expectVerdict(want cluster.Verdict) {
	l.t.Helper()
	if got := l.verdict(); got != want {
		l.t.Fatalf("the verdict is %+v; want %+v", got, want)
	}
}

func TestWithNoProbeAnInstanceIsReadyAfterTenSeconds(t *testing.T) {
	for fields, writes := range map[string]int{"name: web, restart: always": 1, "name: web, ports: [http]": 1, "name: web": 0} {
		l := labOf(t, "n1")
		l.run(fields)
		l.pass(9 * time.Second)
		l.expectEndpoints("")
		l.expectVerdict(cluster.Verdict{})
		l.commit()
		l.pass(time.Second)
		if got := len(l.Flush().Instances); got != writes {
			t.Errorf("%s: becoming ready took %d writes; want %d", fields, got, writes)
		}
		l.expectEndpoints("1")
		l.expectVerdict(cluster.Verdict{Ready: true})
	}
}

func TestEndpointsFollowTheProbeAndTheNode(t *testing.T) {
	l := labOf(t, "n1")
	l.run(probed)
	in := l.live("web")[0]
	l.pass(time.Minute)
	l.expectEndpoints("")
	l.probe(in, true)
	l.restart()
	l.contains(l.endpoints("web"), "{0 n1 n1 map[http:20010] web")
	l.probe(in, true)
	l.observe("n1", cluster.Fact{Instance: in.ID, State: report.Running})
	if delta := l.Flush(); !delta.Empty() {
		t.Errorf("the same verdict, and then none, changed %+v", delta)
	}

	l.MarkDown([]string{"n1"})
	l.expectEndpoints("")
	l.join("n1")
	l.expectEndpoints("1")
	l.probe(in, false)
	l.expectEndpoints("")
	l.pass(59 * time.Second)
	l.probe(in, true)
	l.play(120, nil)
	l.expectEndpoints("1")
}

func TestAnInstanceThatStaysUnreadyIsRestartedIfItMayBe(t *testing.T) {
	for restart, want := range map[string]string{"always": "FAILED RUNNING", "on-failure": "FAILED RUNNING", "never": "RUNNING"} {
		l := labOf(t, "n1")
		l.run("name: web, ready: 'exec:check', restart: " + restart)
		in := l.live("web")[0]
		l.probe(in, true)
		l.probe(in, false)
		l.play(59, nil)
		l.expectStates("web", "RUNNING")
		l.play(3, nil)
		l.expectStates("web", want)
		first := l.instances(cluster.InstanceQuery{Job: "web"})[0]
		l.contains(first.Cause, string(report.CauseNotReady))
		l.contains(first.Reason, "its probe says: /up gave 503")
	}
}

func TestTimeInWhichNobodyWatchedDoesNotCount(t *testing.T) {
	l := labOf(t, "n1")
	l.run(probed + ", readyTimeout: 30s")
	l.now = l.now.Add(time.Hour)
	l.restart()
	l.play(29, nil)
	l.MarkDown([]string{"n1"})
	l.pass(time.Minute)
	l.join("n1")
	l.play(29, nil)
	l.expectStates("web", "RUNNING")
	l.play(3, nil)
	l.expectStates("web", "FAILED RUNNING")
}

func TestAPredecessorLeavesTheEndpointsBeforeItIsSignalled(t *testing.T) {
	l := labOf(t, "n1")
	l.run(probed)
	l.probe(l.live("web")[0], true)
	l.run(probed + ", command: [new]")
	l.play(60, nil)
	l.expectEndpoints("1")
	l.probe(l.live("web")[1], true)
	l.play(9, nil)
	l.expectEndpoints("1 2")
	l.play(1, nil)
	l.restart()
	l.expectEndpoints("2")
	l.play(3, nil)
	l.expectStates("web", "RUNNING RUNNING")
	l.expectVerdict(cluster.Verdict{})
	l.obey()
	l.expectStates("web", "STOPPED RUNNING")
	l.expectVerdict(cluster.Verdict{Ready: true})

	l.must(l.Stop(admin, "web", nil)) // with nothing left to serve, there is no reason to wait
	l.obey()
	l.expectVerdict(cluster.Verdict{Failure: "it has ended, as STOPPED: exit 143, stopped by admin"})
}

func TestOnlyItsOwnerReadsWhatAProbeSays(t *testing.T) {
	l := labOf(t, "n1")
	bob := cluster.Caller{Name: "bob"}
	seenBy := func(by cluster.Caller) string {
		jobs, _ := l.Jobs(by, false, nil, cluster.Page{})
		instances, _, _ := l.Instances(by, cluster.InstanceQuery{}, cluster.Page{})
		x, _ := l.Explain(by, cluster.Question{Name: "web"})
		verdict, _ := l.ReadyVerdict(by, "web", 0)
		return fmt.Sprint(jobs, jobs[0].Rollout, instances, x, verdict, l.Events(cluster.EventQuery{}))
	}
	l.run(probed)
	l.run(probed + ", readyTimeout: 5s")
	l.run("name: batch, retries: 1, ready: 'exec:check', readyTimeout: 2s")
	l.play(20, func() {
		for _, in := range l.instances(cluster.InstanceQuery{LiveOnly: true}) {
			l.probe(in, false)
		}
		l.contains(seenBy(admin), "/up")
		if seen := seenBy(bob); strings.Contains(seen, "/up") {
			t.Fatalf("another user sees %s", seen)
		}
	})
	l.expectVerdict(cluster.Verdict{
		Failure:        "version 2 was rolled back to version 1, as web/0 on n1 was not ready within 5s; its probe says: /up gave 503",
		FailedInstance: "2",
	})
}

func TestNoInstanceIsGivenUpWhileItsNewsIsHeldUp(t *testing.T) {
	l := labOf(t, "n1")
	l.run(probed + ", readyTimeout: 20s")
	l.pass(15 * time.Second)
	l.RestartReadinessClocks(l.now)
	l.pass(19 * time.Second)
	l.obey()
	l.expectStates("web", "RUNNING")
	l.pass(time.Second)
	if in := l.live("web")[0]; !in.Stopping {
		t.Errorf("20 s after its clock began again, it is %+v", in)
	}
}

func TestANewVersionKeepsASuccessorThatServesAlone(t *testing.T) {
	l := labOf(t, "n1", "n2")
	l.run(probed)
	l.must(l.Drain(admin, []string{"n1"}, false))
	l.obey()
	l.probe(l.live("web")[1], true)
	l.expectEndpoints("2")

	l.run(probed + ", command: [new]")
	l.play(20, func() { l.expectEndpoints("2") })
	l.probe(l.live("web")[1], true)
	l.play(20, nil)
	if versions, all := l.running("web"); versions[2] != 1 || all != 1 {
		t.Errorf("it runs %v; want only version 2", versions)
	}
}
