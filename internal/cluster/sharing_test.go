package cluster_test

import (
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/berth/berth/fleet"
	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/internal/input/refusal"
	"github.com/berth/berth/internal/input/scalar"
	"github.com/berth/berth/internal/wire/stored"
	"github.com/berth/berth/report"
)

var (
	ann    = cluster.Caller{Name: "ann"}
	bob    = cluster.Caller{Name: "bob"}
	viewer = cluster.Caller{}
)

func (l *lab) submitAs(by cluster.Caller, fields string) report.Submission {
	l.t.Helper()
	answers, err := l.Submit(by, l.jobs(fields), false)
	l.must(err)
	return answers[0]
}

func (l *lab) assignment(node, name string) cluster.Assignment {
	l.t.Helper()
	for _, a := range l.Assignments(node) {
		if a.Job == name {
			return a
		}
	}
	l.t.Fatalf("%s has no assignment of %s", node, name)
	return cluster.Assignment{}
}

// rejoin has a node's agent report again, with a change.
func (l *lab) rejoin(node string, change func(*cluster.NodeReport)) {
	l.t.Helper()
	r := l.reports[node]
	change(&r)
	l.must(l.Join(r))
	r.Running = nil
	l.reports[node] = r
}

func TestEachOwnerKeepsAUnixIDOfTheirOwn(t *testing.T) {
	// So many that some of their names' hashes meet.
	const owners = 20_000
	l := labOf(t, "n1 cpu=4000 memory=4Ti")
	spec := l.jobs("restart: never")
	for i := range owners {
		spec[0].Name = fmt.Sprint("j", i)
		_, err := l.Submit(cluster.Caller{Name: fmt.Sprintf("%x", i*2654435761)}, append(spec[:0:0], spec...), false)
		l.must(err)
	}
	ids := map[uint32]string{}
	for _, a := range l.Assignments("n1") {
		if ids[a.UnixID] = a.Owner; a.UnixID < scalar.FirstOwnerID || a.UnixID >= scalar.FirstOwnerID+scalar.OwnerIDs {
			t.Fatalf("%s has the id %d", a.Owner, a.UnixID)
		}
	}
	if len(ids) != owners {
		t.Fatalf("%d owners have %d ids", owners, len(ids))
	}
	for _, a := range l.reloaded().Assignments("n1") {
		if ids[a.UnixID] != a.Owner {
			t.Fatalf("after a restart, %s has the id of %q", a.Owner, ids[a.UnixID])
		}
	}
}

func TestARestoreGivesNobodyTheIDOfAnOwnerThatItForgot(t *testing.T) {
	l := labOf(t, "n1")
	backup := l.reloaded()
	l.submitAs(ann, "name: a")
	anns := l.assignment("n1", "a").UnixID
	l.Cluster = backup
	l.submitAs(bob, "name: b")
	l.submitAs(ann, "name: a")
	if l.assignment("n1", "b").UnixID == anns || l.assignment("n1", "a").UnixID != anns {
		t.Fatal("ann's id has changed hands")
	}
}

func TestJobsOfFormat1GetOwnersAndKeepTheirAdmins(t *testing.T) {
	l := labOf(t, "n1")
	l.submitAs(cluster.Caller{Name: "boss"}, "name: service, restart: always")
	l.submitAs(ann, "name: other, restart: always")
	l.commit()
	var decoder stored.Decoder
	for key, value := range l.store {
		if strings.HasPrefix(key, "c/o/") {
			delete(l.store, key)
		} else {
			l.must(decoder.Add(key, value))
		}
	}
	records, err := decoder.Records()
	l.must(err)
	records.IsAdmin = func(owner string) bool { return owner == "boss" }
	l.Cluster, err = cluster.Load(l.config, records, l.now)
	l.must(err)
	l.restart()
	if service, other := l.assignment("n1", "service"), l.assignment("n1", "other"); !service.Admin || other.Admin || service.UnixID == 0 || other.UnixID == 0 {
		t.Fatalf("got %+v\nand %+v", service, other)
	}
}

func TestAnAgentThatCannotKeepUsersApartGetsOnlySomeCommands(t *testing.T) {
	l := labOf(t, "n1")
	l.rejoin("n1", func(r *cluster.NodeReport) { r.Accounts = []string{"svc"} })
	l.submitAs(ann, "name: unbound")
	l.submitAs(cluster.Caller{Name: "bob", UnixUser: "bob"}, "name: foreign")
	l.submitAs(cluster.Caller{Name: "ci", UnixUser: "svc"}, "name: own")
	l.submitAs(ann, "name: held, hold: true")
	l.submit("name: admins")
	l.restart()
	for name, want := range map[string]string{"unbound": "-", "foreign": "-", "own": "n1", "held": "n1", "admins": "n1"} {
		l.expect(name, want)
	}
	x := l.explain("unbound")
	l.contains(x.Nodes, "--run-as svc")
	if len(x.Mends) > 0 {
		t.Fatalf("no change to the job would help, yet there are the mends %v", x.Mends)
	}
	l.join("n2")
	l.expect("unbound", "n2")
	l.expect("foreign", "n2")
}

// Two clusters differ only in what is hidden, so every answer to another person must be the same.
func TestNoAnswerToOthersDependsOnWhatIsHidden(t *testing.T) {
	answers := func(by cluster.Caller, secret string) (all []any) {
		l := labOf(t, "n1")
		process := func(secret string) string {
			return fmt.Sprintf("command: [/%s/train, --key, %[1]s], env: {KEY: %[1]s}, submitDir: /%[1]s", secret)
		}
		l.submitAs(ann, "name: live, "+process(secret))
		l.submitAs(ann, "name: service, restart: always, workdir: /"+secret+", "+process(secret))
		l.submitAs(ann, fmt.Sprintf("command: ['curl https://example.org/%s']", secret))
		failed := l.submitAs(ann, fmt.Sprintf("name: failed, command: ['KEY=%s ./train']", secret))
		l.observe("n1", cluster.Fact{Instance: l.live("failed")[0].ID, State: report.Failed, ExitCode: new(127), Reason: "could not start: " + secret})
		ask := func(values ...any) { all = append(all, fmt.Sprintf("%+v", values)) }
		for _, name := range []string{"live", "service, restart: always, workdir: /right"} {
			for _, guess := range []string{process("right"), process("right") + ", count: 2", "hold: true"} {
				ask(l.Plan(by, l.jobs("name: "+name+", "+guess), fleet.WhatIf{}))
				ask(l.Explain(by, cluster.Question{Job: &l.jobs("name: " + name + ", " + guess)[0]}))
				if by.Name == "bob" {
					ask(l.Preview(func() error { _, err := l.Submit(by, l.jobs("name: "+name+", "+guess), false); return err }))
				}
			}
		}
		ask(l.Explain(by, cluster.Question{Name: cluster.ByID(failed.Job.ID)}))
		jobs, _ := l.Jobs(by, false, nil, cluster.Page{})
		instances, _, _ := l.Instances(by, cluster.InstanceQuery{}, cluster.Page{})
		if !by.Admin && by.Name != "ann" && fmt.Sprint(jobs[0].Spec.Command) != "[train]" {
			t.Errorf("%q sees the command %v", by.Name, jobs[0].Spec.Command)
		}
		return append(all, jobs, instances, l.Snapshot(), l.Events(cluster.EventQuery{}))
	}
	for _, by := range []cluster.Caller{bob, viewer, ann, admin} {
		mayKnow := by.Admin || by.Name == "ann"
		if right, wrong := answers(by, "right"), answers(by, "wrong"); reflect.DeepEqual(right, wrong) == mayKnow {
			t.Errorf("for %q:\n%+v\n%+v", by.Name, right, wrong)
		}
	}
}

func TestANameMeansTheCallersOwnJobAndAnIDAnyJob(t *testing.T) {
	l := labOf(t, "n1")
	var ids []string
	for _, by := range []cluster.Caller{ann, bob, ann, {Name: "cy"}} {
		ids = append(ids, l.submitAs(by, "name: build").Job.ID)
		l.obey()
		l.exit(cluster.ByID(ids[len(ids)-1]), 0, 0)
	}
	check := func() {
		t.Helper()
		for _, c := range []struct {
			by        cluster.Caller
			ref, want string
		}{{ann, "build", ids[2]}, {bob, "build", ids[1]}, {admin, "build", ids[3]}, {viewer, "build", ids[3]}, {bob, "@" + ids[0], ids[0]}} {
			if j, err := l.Job(c.by, c.ref); err != nil || j.ID != c.want {
				t.Errorf("to %q, %s is job %s, want %s: %v", c.by.Name, c.ref, j.ID, c.want, err)
			}
		}
	}
	check()
	_, err := l.Plan(bob, l.jobs("name: build"), fleet.WhatIf{})
	l.must(err)
	check()
	l.restart()
	check()
	l.pass(8 * 24 * time.Hour)
	_, err = l.Job(ann, "build")
	l.refused(err, refusal.NotFound, "no job")
}

func TestTheDirectoryIsPartOfAJobThatStartsInIt(t *testing.T) {
	l := labOf(t, "n1")
	l.run("name: ci, submitDir: /a")
	_, err := l.Submit(admin, l.jobs("name: ci, submitDir: /b"), false)
	l.refused(err, refusal.Conflict, "another directory (/a)")
	for fields, want := range map[string]report.Outcome{
		"name: web, restart: always": report.Rolling, "name: fixed, workdir: /w": report.Attached, "name: held, hold: true": report.Attached,
	} {
		l.run(fields + ", submitDir: /a")
		if got := l.submit(fields + ", submitDir: /b").Outcome; got != want {
			t.Errorf("%s: %s, want %s", fields, got, want)
		}
	}
}

func TestAForcedDrainBoundsEveryGracePeriod(t *testing.T) {
	l := labOf(t, "n1")
	names := []string{"batch", "stopping", "moved"}
	l.run("name: batch, stopGrace: 3650d")
	l.run("name: stopping, stopGrace: 3650d")
	l.run("name: moved, stopGrace: 3650d, restart: always")
	l.join("n2")
	l.must(l.Stop(admin, "stopping", nil))
	l.pass(time.Hour)
	l.must(l.Drain(admin, []string{"n1"}, true))
	l.obeyOn("n2")
	expectKilled := func(want bool) {
		t.Helper()
		for _, name := range names {
			if a := l.assignment("n1", name); !a.Stop || a.Kill != want {
				t.Fatalf("%s: %+v", name, a)
			}
		}
	}
	l.pass(29 * time.Second)
	expectKilled(false)
	l.restart()
	l.pass(11 * time.Second) // the service was told to stop once its successor was ready
	expectKilled(true)
}

func TestStoppingAnOwnerStartsNoneOfTheirWaitingWork(t *testing.T) {
	l := labOf(t, "n1")
	l.submitAs(ann, "name: first, hold: true, resources: {cpu: 4}")
	l.submitAs(ann, "name: second, resources: {cpu: 4}")
	l.submitAs(bob, "name: third, resources: {cpu: 4}")
	ids, err := l.StopOwner(admin, "ann", false)
	l.must(err)
	l.expectStates("second", "STOPPED")
	if l.expect("third", "n1"); len(ids) != 2 {
		t.Errorf("stopped %v", ids)
	}
}

func TestNothingOfARevokedOwnerStartsUntilSomeoneVouchesForIt(t *testing.T) {
	l := labOf(t, "n1")
	const web = "name: web, restart: always"
	l.submitAs(ann, web)
	l.submitAs(ann, "name: batch, count: 2, resources: {cpu: 3}")
	l.obey()
	l.submitAs(ann, "name: unstarted")
	l.RevokeOwner("admin", "ann")
	l.exit("web", 0, 1)
	l.exit("batch", 0, 0)
	l.restart()
	l.must(l.Resume(admin, ""))
	l.play(120, nil)
	l.expectStates("web", "FAILED PENDING")
	l.expectStates("batch", "SUCCEEDED PENDING")
	l.expectStates("unstarted", "PLACED")
	l.contains(l.explain("batch").Summary, "last token of ann was revoked")

	l.submitAs(ann, web)
	l.must(l.Resume(admin, "batch"))
	l.play(2, nil)
	l.expectStates("web", "FAILED RUNNING")
	l.expectStates("batch", "SUCCEEDED RUNNING")
	l.expectStates("unstarted", "PLACED")
}

func TestAForcedDrainStopsAServiceThatARevocationKeepsFromMoving(t *testing.T) {
	l := labOf(t, "n1")
	l.submitAs(ann, "name: web, restart: always")
	l.obey()
	l.join("n2")
	l.RevokeOwner("admin", "ann")
	l.must(l.Drain(admin, []string{"n1"}, true))
	l.play(5, nil)
	l.expectStates("web", "STOPPED PENDING")
}

func TestLeavingTheCountOutStopsNoWorkThatCannotBeRepeated(t *testing.T) {
	l := labOf(t, "n1")
	l.run("name: sweep, count: 3")
	l.contains(l.submit("name: sweep").Outcome, "ATTACHED")
	l.expectStates("sweep", "RUNNING RUNNING RUNNING")
	l.run("name: sweep, count: 1")
	l.expectStates("sweep", "RUNNING STOPPED STOPPED")
}

func TestTheRightsOfARevokedTokenDoNotReturnWithALesserOne(t *testing.T) {
	l := labOf(t, "n1")
	const web = "name: web, restart: always, count: 2"
	l.submitAs(cluster.Caller{Name: "ann", UnixUser: "root", Admin: true}, web)
	l.obey()
	l.rejoin("n1", func(r *cluster.NodeReport) { r.Accounts = []string{"svc"} })
	l.RevokeOwner("admin", "ann")
	l.refused(l.Scale(ann, "web", 3), refusal.Denied, "another token")
	l.contains(l.submitAs(ann, web).Outcome, "ROLLING")
	l.exit("web", 0, 1)
	l.play(5, nil)
	l.expect("web", "- n1")
	l.join("n2")
	if a := l.assignment("n2", "web"); a.Admin || a.UnixUser != "" {
		t.Fatalf("%+v", a)
	}
}
