// Package filetest has what the tests of the packages under files share.
package filetest

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/berth/berth/fleet"
	"github.com/berth/berth/internal/files"
	"github.com/berth/berth/internal/files/clusterfile"
	"github.com/berth/berth/internal/files/jobfile"
	"github.com/berth/berth/internal/files/table"
	"github.com/berth/berth/job"
)

// Jobs reads text as a job file whose jobs need no command.
func Jobs(name, text string) ([]job.Job, error) {
	f, err := files.Read(name, strings.NewReader(text))
	if err != nil {
		return nil, err
	}
	return jobfile.Read(f, jobfile.Options{CommandOptional: true})
}

// Cluster reads text as a cluster file. The notes have a line each.
func Cluster(name, text string, columns table.Columns) (s fleet.Snapshot, notes string, err error) {
	f, err := files.Read(name, strings.NewReader(text))
	if err != nil {
		return s, "", err
	}
	s, err = clusterfile.Read(f, columns)
	return s, strings.Join(f.Notes, "\n"), err
}

// Attributes reads text as the table a.csv.
func Attributes(text string, operation fleet.Operation) ([]fleet.NodeAttributes, error) {
	f, err := files.Read("a.csv", strings.NewReader(text))
	if err != nil {
		return nil, err
	}
	return table.Attributes(f, operation, "")
}

// Same checks that there is no error, and that got equals want. Nil equals empty.
func Same[T any](t *testing.T, want, got T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
	diff := cmp.Diff(want, got, cmpopts.EquateEmpty())
	if diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

// Refused checks the start of a message, and each later part that " ... " sets apart.
func Refused(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil {
		t.Errorf("accepted; want %q", want)
		return
	}
	for i, part := range strings.Split(want, " ... ") {
		at := strings.Index(err.Error(), part)
		if at < 0 || i == 0 && at > 0 {
			t.Errorf("got  %q\nwant %q", err, want)
			return
		}
	}
}
