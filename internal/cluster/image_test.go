package cluster_test

import (
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/berth/berth/fleet"
	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/internal/input/refusal"
	"github.com/berth/berth/job"
	"github.com/berth/berth/report"
)

const boxed = `image: "app:1", imageDigest: "sha256:a", imagePlatforms: [linux/amd64]`

func TestAnImageWaitsForANodeThatCanRunIt(t *testing.T) {
	l := labOf(t, "n1", "n2")
	l.rejoin("n1", func(r *cluster.NodeReport) { r.NoImages = "install runc" })
	l.rejoin("n2", func(r *cluster.NodeReport) { r.Platform = "linux/arm64" })
	l.run("name: app, " + boxed)
	l.restart()
	l.expect("app", "-")
	l.contains(l.job("app").Reason, "1 is of a platform that the image has no build for (it has linux/amd64), 1 is unable to run images (n1: install runc)")
	l.contains(l.explain("app").Nodes, "cannot run images: install runc")
	l.contains(l.explain("app").Nodes, "the image has no build for linux/arm64, only for linux/amd64")
	l.run("name: plain, count: 2")
	l.expect("plain", "n1 n2")
	l.rejoin("n1", func(r *cluster.NodeReport) { r.NoImages, r.Platform = "", "linux/amd64" })
	l.expect("app", "n1")
}

func TestAHeldImageBreaksTiesAndStoresNothing(t *testing.T) {
	for _, strategy := range []string{"spread", "pack", "thrifty"} {
		l := labOf(t, "n1", "n2", "n3")
		l.commit()
		l.SetImages("n3", []string{"sha256:b", "sha256:a"})
		l.SetImages("n2", []string{"sha256:b"})
		if delta := l.Flush(); !delta.Empty() || len(delta.TouchedNodes) > 0 || l.Busy() {
			t.Fatalf("a list of images left something to do: %+v", delta)
		}
		l.run("name: app, strategy: " + strategy + ", " + boxed)
		l.expect("app", "n3")
		l.restart()
		l.contains(l.explain("app"), "or tied and had the image already")
	}
}

func TestAHeldImageDoesNotGatherWhatIsToBeSpread(t *testing.T) {
	l := labOf(t, "n1", "n2", "n3")
	l.SetImages("n3", []string{"sha256:a"})
	l.run("name: app, count: 3, " + boxed)
	l.expect("app", "n3 n1 n2")
}

// service is the job "web", with an image of a digest and a password.
func (l *lab) service(digest, password string) []job.Job {
	jobs := l.jobs("name: web, restart: always, mounts: [/private:/data], " + boxed)
	jobs[0].Image.Digest, jobs[0].Image.Login = digest, job.Login{Username: "ann", Password: password}
	return jobs
}

func TestAMovedTagIsANewVersionAndANewLoginIsNot(t *testing.T) {
	l := labOf(t, "n1")
	submit := func(digest, password string, want report.Outcome) {
		t.Helper()
		answers, err := l.Submit(admin, l.service(digest, password), false)
		l.must(err)
		if answers[0].Outcome != want {
			t.Fatalf("%s with %s is %s, want %s", digest, password, answers[0].Outcome, want)
		}
	}
	sent := func() string {
		var texts []string
		for _, a := range l.Assignments("n1") {
			texts = append(texts, a.Spec.Image.Digest+" "+a.Spec.Image.Login.Password)
		}
		return strings.Join(texts, ", ")
	}
	submit("sha256:a", "old", report.Created)
	l.obey()
	_, err := l.Preview(func() error { _, err := l.Submit(admin, l.service("sha256:a", "dry"), false); return err })
	l.must(err)
	l.contains(sent(), "sha256:a old")
	l.commit()
	submit("sha256:a", "new", report.Attached)
	l.restart()
	l.must(l.Scale(admin, "web", 2))
	l.contains(sent(), "sha256:a new, sha256:a new")
	l.must(l.Scale(admin, "web", 1))
	l.play(11, nil)
	submit("sha256:b", "newer", report.Rolling)
	l.contains(sent(), "sha256:a newer, sha256:b newer")
	l.contains(l.live("web")[0].ImageDigest+" "+l.job("web").ImageDigest, "sha256:a sha256:b")

	l.run("name: once, " + boxed)
	_, err = l.Submit(admin, l.jobs(`name: once, image: "app:1", imageDigest: "sha256:b"`), false)
	l.refused(err, refusal.Conflict, "it is live with an earlier build of app:1, whose tag has moved")
}

func TestOnlyItsOwnerChangesAJobsLogin(t *testing.T) {
	l := labOf(t, "n1")
	_, err := l.Submit(cluster.Caller{Name: "ann"}, l.service("sha256:a", "hers"), false)
	l.must(err)
	_, err = l.Submit(admin, l.service("sha256:a", "the admin's"), false)
	l.must(err)
	l.contains(l.assignment("n1", "web").Spec.Image.Login.Password, "hers")
}

func TestNobodySeesALoginAndOthersSeeNoMounts(t *testing.T) {
	l := labOf(t, "n1")
	ann, bob := cluster.Caller{Name: "ann"}, cluster.Caller{Name: "bob"}
	_, err := l.Submit(ann, l.service("sha256:a", "swordfish"), false)
	l.must(err)
	public := job.Image{Name: "app:1", Digest: "sha256:a", Platforms: []string{"linux/amd64"}}
	private := public
	private.Mounts = []string{"/private:/data"}
	seenBy := func(by cluster.Caller) job.Image {
		j, err := l.Job(by, "web")
		l.must(err)
		return *j.Spec.Image
	}
	got := []job.Image{seenBy(ann), seenBy(admin), seenBy(bob), *l.Snapshot().Jobs[0].Image}
	if want := []job.Image{private, private, public, public}; !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}

	// A plan must not tell a right guess from a wrong one.
	planWith := func(mount string) string {
		jobs := l.service("sha256:a", "")
		jobs[0].Image.Mounts = []string{mount}
		plan, err := l.Plan(bob, jobs, fleet.WhatIf{})
		l.must(err)
		return fmt.Sprint(plan)
	}
	if right, wrong := planWith("/private:/data"), planWith("/other:/data"); right != wrong {
		t.Errorf("the right mount gives %s, and a wrong one %s", right, wrong)
	}
}
