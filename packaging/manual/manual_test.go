package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestReferenceIsFresh(t *testing.T) {
	page, err := os.ReadFile("../../docs/reference/cli.md")
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(string(page), reference(topics())); diff != "" {
		t.Errorf("docs/reference/cli.md is stale; run make generate:\n%s", diff)
	}
}

func TestReferenceHasEveryFlagAndAJobFlagOnce(t *testing.T) {
	page := reference(topics())
	for _, topic := range topics() {
		for _, f := range topic.flags {
			if !strings.Contains(page, markdown(f.meaning)) {
				t.Errorf("%s %s is missing", topic.path, f.form)
			}
		}
	}
	if n := strings.Count(page, "| `--not-with "); n != 1 {
		t.Errorf("--not-with is listed %d times", n)
	}
}

func TestEachManPageStandsAlone(t *testing.T) {
	dir := t.TempDir()
	if err := writeShare(dir, "v1.2.3", "2026-01-02"); err != nil {
		t.Fatal(err)
	}
	for name, want := range map[string]string{
		"berth.1":                `.BR berth\-run (1)`,
		"berth-run.1":            `\-\-not\-with SELECTOR`,
		"berth-plan.1":           `\-\-not\-with SELECTOR`,
		"berth-token-create.1":   `.TH BERTH-TOKEN-CREATE 1 2026-01-02 "berth v1.2.3"`,
		"berth-nodeattributes.1": `\-replace`,
	} {
		if page, err := os.ReadFile(filepath.Join(dir, "man/man1", name)); err != nil || !strings.Contains(string(page), want) {
			t.Errorf("%s lacks %s (%v)", name, want, err)
		}
	}
}

func TestHelpIsNeverTakenForRoff(t *testing.T) {
	if got, want := roff("./db --on 'a'\n.env \\n"), `\&./db \-\-on \(aqa\(aq`+"\n"+`\&.env \en`; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
