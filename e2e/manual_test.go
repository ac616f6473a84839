package e2e

import (
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

// provedElsewhere has the README's commands that are not followed, and what stands in for that.
var provedElsewhere = map[string]string{
	"kubectl get nodes,pods -A -o json > cluster.json": "the scenario has such a file",

	"go run ./cmd/berth demo": "demo.txtar runs it from the built binary",
	"go install ./cmd/berth":  "TestMain builds that package, and make dist-check installs it",
	"make test":               "it runs this test",
}

// onlyLooks matches the commands that a reader may simply repeat, until the cluster has caught up with their typing.
var onlyLooks = regexp.MustCompile(`^(berth (nodes|node show|ps|queue|logs|explain|endpoints)|curl)\b`)

func TestReadme(t *testing.T) {
	t.Parallel()
	text := followPage(t, "../README.md")
	for command := range provedElsewhere {
		if !strings.Contains(text, command) {
			t.Errorf("the README no longer has %q; take it out of provedElsewhere", command)
		}
	}
}

func TestGuides(t *testing.T) {
	t.Parallel()
	guides, _ := filepath.Glob("../docs/guides/*.md") // only a bad pattern fails
	if len(guides) == 0 {
		t.Fatal("there are no guides")
	}
	for _, guide := range guides {
		followPage(t, guide)
	}
}

// followPage runs the scenario of a page's name in testdata/manual, and returns the page's text.
// Beside the usual commands, such a scenario has these:
//
//	follow [TEXT]  do as the page says, up to its next command that has TEXT; the output of all is the standard output
//	wheels         let pip install the Python SDK with no network
//
// $REPO is the checkout. A page whose commands name machines needs testdata/manual/site/up.sh to have made them.
func followPage(t *testing.T, path string) string {
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	steps, err := parsePage(string(text))
	if err != nil {
		t.Fatalf("%s: %v", path, err)
	}
	repo, err := filepath.Abs("..")
	if err != nil {
		t.Fatal(err)
	}
	r := &reader{left: steps}
	pageCommands := map[string]func(*testscript.TestScript, bool, []string){"follow": takes(0, r.follow), "wheels": takes(0, wheels)}
	maps.Copy(pageCommands, commands)
	testscript.Run(t, testscript.Params{
		Files:               []string{"testdata/manual/" + strings.TrimSuffix(filepath.Base(path), ".md") + ".txtar"},
		RequireExplicitExec: true,
		Condition:           condition,
		Cmds:                pageCommands,
		Setup: func(env *testscript.Env) error {
			env.Setenv("BINARY", binary)
			env.Setenv("REPO", repo)
			env.Setenv("SITE", filepath.Join(repo, "e2e", "testdata", "manual", "site"))
			return setup(env)
		},
	})
	t.Cleanup(func() {
		if !t.Failed() && len(r.left) > 0 && len(r.left) < len(steps) {
			t.Errorf("the scenario of %s ends before %q; end it with follow", path, r.left[0].command)
		}
	})
	return string(text)
}

// reader is someone who works through a page.
type reader struct {
	left []step
}

func (r *reader) follow(ts *testscript.TestScript, args []string) {
	var all strings.Builder
	for len(r.left) > 0 {
		next := r.left[0]
		if len(args) > 0 && strings.Contains(next.command, args[0]) {
			break
		}
		r.left = r.left[1:]
		for _, machine := range next.machines {
			all.WriteString(take(ts, next, machine))
		}
	}
	if len(args) > 0 && len(r.left) == 0 {
		ts.Fatalf("the rest of the page has no %q", args[0])
	}
	_, err := ts.Stdout().Write([]byte(all.String()))
	ts.Check(err)
}

// take runs one step, and returns what it printed. A step must succeed, unless the page shows that it does not.
func take(ts *testscript.TestScript, s step, machine string) (output string) {
	ts.Logf("%s$ %s", machine, s.command)
	ts.Check(os.WriteFile(ts.MkAbs("step.sh"), []byte(s.command), 0o644))
	var failure error
	var lacking string
	try := func() bool {
		failure = ts.Exec("bash", filepath.Join(ts.Getenv("SITE"), "type.sh"), machine)
		output = ts.ReadFile("stdout")
		lacking = firstLacking(output, s.shown)
		return failure == nil && lacking == "" || !onlyLooks.MatchString(s.command)
	}
	await(try)
	if failure != nil {
		ts.Fatalf("%q failed: %v", s.command, failure)
	}
	if lacking != "" {
		ts.Fatalf("the output of %q lacks the page's line %q", s.command, lacking)
	}
	return output
}

// firstLacking returns the first of the lines shown that the output does not have, in their order.
func firstLacking(output string, shown []string) string {
	rest := strings.Split(output, "\n")
	for _, line := range shown {
		at := slices.IndexFunc(rest, likeLine(line).MatchString)
		if at < 0 {
			return line
		}
		rest = rest[at+1:]
	}
	return ""
}

// varies matches what differs from run to run: ages, job ids, the ports that agents choose, and the platform.
var varies = regexp.MustCompile(`\b(\d+[hms])+\b|@\d+|\b2\d{4}\b|linux/amd64`)

// likeLine matches a line of output, whatever the widths of its columns. In the page, "..." stands for any text.
func likeLine(line string) *regexp.Regexp {
	words := regexp.QuoteMeta(strings.Join(strings.Fields(line), " "))
	words = varies.ReplaceAllLiteralString(words, `\S+`)
	words = strings.NewReplacer(`\.\.\.`, `.*`, " ", ` +`).Replace(words)
	return regexp.MustCompile(`^ *` + words + ` *$`)
}
