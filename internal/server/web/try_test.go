package web_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/daemon"
	"github.com/berth/berth/internal/daemon/daemontest"
	"github.com/berth/berth/job"
)

// shellRuns runs a line of the page's as a shell reads it.
func shellRuns(t *testing.T, s *daemontest.Server, line string) {
	t.Helper()
	words, err := exec.Command("sh", "-c", `berth() { printf '%s\0' "$@"; }; `+line).Output()
	check(t, err)
	berth(t, s, strings.Split(strings.TrimSuffix(string(words), "\x00"), "\x00")...)
}

func TestWhatIsCopiedIsWhatIsSubmitted(t *testing.T) {
	s := start(t, daemon.Config{})
	s.AddNodes(1)
	p := signIn(t, s.Admin)
	p.visit("#/try?count=2&cpu=0.5&memory=1Gi&gpu=1&spread=rack=2,+zone&together=rack&label=app:no,+for:a,b&tolerate=007,+x&name=null" +
		"&rule=prefer-not-on+!spot&rule=not-with+app=db+@rack&rule=on+x")
	p.paste(".rule:nth-child(3) input", `note="it's $HOME: #1 \"é\" {a}"`)
	const command = "echo 'a' \"$(b)\" `c` \\ # d: e"
	p.paste("[name=command]", command)
	p.sees(".verdict", "Impossible")
	line := p.text(".export")
	p.press(".tabs button", "YAML")
	file := filepath.Join(t.TempDir(), "copied.yaml")
	check(t, os.WriteFile(file, []byte(p.text(".export")), 0o600))
	p.press("button", "Submit")
	p.agree("Submit")

	stopped := func() job.Job {
		status, err := s.Admin.Job(t.Context(), client.Named("null"))
		check(t, err)
		berth(t, s, "stop", "null")
		return status.Spec
	}
	want := stopped()
	if len(want.Affinities) != 3 || want.Command[2] != command || !slices.Equal(want.Labels, []string{"app:no", "for:a,b"}) {
		t.Fatalf("the page submitted %+v", want)
	}
	shellRuns(t, s, line)
	if diff := cmp.Diff(want, stopped()); diff != "" {
		t.Errorf("%s differs: %s", line, diff)
	}
	berth(t, s, "run", "-d", "-f", file)
	if diff := cmp.Diff(want, stopped()); diff != "" {
		t.Errorf("the YAML differs: %s", diff)
	}
}

func TestTryingALiveJobsNameShowsTheChangeAndOffersIt(t *testing.T) {
	s := start(t, daemon.Config{})
	s.AddNodes(1)
	hold(t, s, "db", "--cpu 6")
	p := signIn(t, s.Admin)
	p.visit("#/try?name=db&cpu=6")
	p.sees(".outcome", "db is live", "changes nothing")
	p.enter("[name=count]", "2")
	p.sees(".outcome", "Only its count", "1 would have no node db/1")

	p.enter("[name=count]", "1")
	p.enter("[name=cpu]", "7")
	p.sees(".outcome", "db is live with other resources", "1 would restart db/0 on n1")
	p.lacks(".verdict, .funnel")
	p.tiles("chosen", "n1")
	p.sees(".export", "--replace")
	p.press("button", "Replace")
	p.agree("Replace", "Replace db", "All its instances would stop")
	status, err := s.Admin.Job(t.Context(), client.Named("db"))
	check(t, err)
	if status.Spec.Resources.CPU != 7000 {
		t.Errorf("db asks for %s", status.Spec.Resources)
	}

	bob := signIn(t, s.Client(client.Options{Token: s.Token(client.TokenRequest{Name: "bob", Role: client.RoleUser})}))
	bob.visit("#/try?name=db")
	bob.sees(".fault", "belongs to admin")
	bob.holds("[aria-invalid]", "db")
}
