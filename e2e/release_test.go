package e2e

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"

	"github.com/rogpeppe/go-internal/testscript"
)

// releaseCommit is the release that users upgrade from.
const releaseCommit = "998f7b67897272b10e4db932b2027f7236aa87a8"

var errNoRelease = fmt.Errorf("this checkout lacks the release %.7s, as a shallow clone does; get it with 'git fetch --unshallow'", releaseCommit)

// toolsDir is where the Makefile keeps what is slow to get.
func toolsDir() (string, error) {
	home, _ := os.UserHomeDir()
	return filepath.Abs(cmp.Or(os.Getenv("TOOLS"), filepath.Join(home, ".cache", "berth-tools")))
}

// releaseBinary builds the release from git's history, unless the tools directory has it already.
var releaseBinary = sync.OnceValues(func() (string, error) {
	tools, err := toolsDir()
	if err != nil {
		return "", err
	}
	dir := filepath.Join(tools, "release-"+releaseCommit[:7])
	cached := filepath.Join(dir, "berth")
	if _, err := os.Stat(cached); err == nil {
		return cached, nil
	}
	if exec.Command("git", "cat-file", "-e", releaseCommit+"^{commit}").Run() != nil {
		return "", errNoRelease
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return "", err
	}
	source, err := os.MkdirTemp(dir, "source")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(source)
	for _, step := range [][]string{
		{"git", "-C", "..", "archive", "-o", filepath.Join(source, "source.tar"), releaseCommit},
		{"tar", "-C", source, "-xf", filepath.Join(source, "source.tar")},
		{"go", "-C", source, "build", "-buildvcs=false", "-ldflags=-s -w", "-o", "berth", "./cmd/berth"},
	} {
		cmd := exec.Command(step[0], step[1:]...)
		cmd.Env = append(os.Environ(), "CGO_ENABLED=0")
		if out, err := cmd.CombinedOutput(); err != nil {
			return "", fmt.Errorf("building the release: %s: %w\n%s", cmd, err, out)
		}
	}
	// A build that is cut short leaves nothing that a later run would take for the binary.
	return cached, os.Rename(filepath.Join(source, "berth"), cached)
})

// install puts the release's binary or this checkout's in the scenario's own directory of programs, as a
// package manager would: processes that run go on with the one that they have.
func install(ts *testscript.TestScript, args []string) {
	s, from := stageOf(ts), binary
	if args[0] == "release" {
		var err error
		from, err = releaseBinary()
		if errors.Is(err, errNoRelease) && os.Getenv("CI") == "" {
			s.env.T().Skip(err)
		}
		ts.Check(err)
	} else if args[0] != "current" {
		ts.Fatalf("usage: install release|current")
	}
	dir := filepath.Join(ts.Getenv("PUBLIC"), "bin")
	ts.Check(os.MkdirAll(dir, 0o755))
	s.binary = filepath.Join(dir, "berth")
	// Another process makes the copy, so that no child of this one inherits a descriptor that writes to it.
	ts.Check(ts.Exec("install", from, s.binary))
	ts.Setenv("PATH", dir+string(os.PathListSeparator)+ts.Getenv("PATH"))
}
