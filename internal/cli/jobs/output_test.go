package jobs

import (
	"strings"
	"testing"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/cli/session"
	"github.com/berth/berth/report"
)

func copyPieces(t *testing.T, pieces ...client.Output) (stdout, stderr string) {
	t.Helper()
	var out, errs strings.Builder
	sess := session.New(nil, &out, &errs)
	err := newOutput(sess, report.Job{Name: "db"}, true, false).copy(func(yield func(client.Output, error) bool) {
		for _, piece := range pieces {
			yield(piece, nil)
		}
	})
	if err != nil {
		t.Fatal(err)
	}
	return out.String(), errs.String()
}

func TestLinesOfSeveralInstancesNeverMix(t *testing.T) {
	stdout, stderr := copyPieces(t,
		client.Output{Instance: "a", Data: []byte("one\ntw")},
		client.Output{Instance: "b", Index: 1, Data: []byte("un")},
		client.Output{Instance: "a", Stderr: true, Data: []byte("oops\n")},
		client.Output{Instance: "a", Data: []byte("o\n\n")},
		client.Output{Instance: "b", Index: 1, Dropped: 9, Data: []byte("ended")},
	)
	want := "[0] one\n[0] two\n[0] \n[1] unended\n"
	if stdout != want {
		t.Errorf("standard output is %q, want %q", stdout, want)
	}
	if !strings.HasPrefix(stderr, "[0] oops\nberth: db/1: ") || !strings.Contains(stderr, "9 bytes") {
		t.Errorf("standard error is %q", stderr)
	}
}

func TestALineWithNoEndIsNotHeldBackForEver(t *testing.T) {
	piece := client.Output{Instance: "a", Data: []byte(strings.Repeat("x", longestLine))}
	stdout, _ := copyPieces(t, piece, piece)
	lines, kept := strings.Count(stdout, "\n"), strings.Count(stdout, "x")
	if lines != 2 || kept != 2*longestLine {
		t.Errorf("%d lines with %d bytes of output", lines, kept)
	}
}
