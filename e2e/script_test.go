// Package e2e runs the scenarios in testdata against the real binary.
//
// Beside testscript's own commands, a scenario has these:
//
//	server [FLAG...]          start a server, and set BERTH_ADDR and BERTH_TOKEN; it has an agent if --node-id is given
//	agent NODE [FLAG...]      start an agent, with 4 CPUs and 8Gi unless it says otherwise, and wait until it is up
//	spawn NAME COMMAND...     start a command; its output goes to the files NAME.out and NAME.err
//	terminal NAME COMMAND...  spawn it on a terminal of 30 rows and 100 columns, whose screen is NAME.out
//	type NAME KEYS            type on that terminal, with Go's escapes
//	resize NAME ROWS COLUMNS  change its size
//	restored NAME             its modes are as they were at the start
//	signal NAME SIGNAL        send INT, TERM, STOP or CONT to the server, the registry, a node's agent or a spawned command
//	kill9 NAME                kill it, and wait until it has gone
//	exits NAME STATUS         wait until it ends, with that status
//	status STATUS COMMAND...  as exec, for a command that must end with that status
//	eventually [-not] COMMAND... PATTERN
//	                          repeat a command until its standard output matches, or does not
//	capture VARIABLE PATTERN  set a variable to the pattern's group in the last standard output
//	registry [USER PASSWORD]...
//	                          start a container registry, open or with those accounts, and set REGISTRY to its host
//	push NAME:TAG [PLATFORM...] [-- COMMAND...]
//	                          push an image of busybox to it, with that as its own command, and set DIGEST
//	login USER PASSWORD       do what docker login would for it
//	install release|current   from here on, berth is the last release, which is built from git's history, or this checkout
//	[!] alive FILE            the process whose id is in the file runs, or does not
//
// Started again, a server or an agent has the same data directory, data/NAME,
// and a server the same port. $EXAMPLES is the directory of the examples, and
// $PUBLIC one that every account can write to. The conditions [netns] and
// [mountns] hold where such a namespace can be made, and [root] for root.
package e2e

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	ossignal "os/signal"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	// So that a change to the product is not answered from the cache of test results.
	_ "github.com/berth/berth/internal/cli"
)

// binary is built without the race detector, which would slow each of the many processes.
var binary string

// fakeSMI shows agents the rows in a scenario's file "cards", and never this machine's GPUs.
const fakeSMI = "#!/bin/sh\ncat \"$WORK/cards\" 2>/dev/null || true\n"

// sideBySide is how many scenarios run at once, unless -parallel is given. They mostly wait for the
// product's clocks, so the number of cores is too few on a small machine, and too much memory on a large one.
const sideBySide = "8"

func TestMain(m *testing.M) {
	if err := flag.Set("test.parallel", sideBySide); err != nil {
		panic(err)
	}
	if ossignal.Ignored(syscall.SIGHUP) {
		// Under nohup, children would inherit that. A signal that is caught is reset for them.
		ossignal.Notify(make(chan os.Signal, 1), syscall.SIGHUP)
	}
	dir, err := os.MkdirTemp("", "berth-e2e")
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	binary = filepath.Join(dir, "berth")
	build := exec.Command("go", "build", "-buildvcs=false", "-ldflags=-s -w", "-o", binary, "../cmd/berth")
	build.Env, build.Stderr = append(os.Environ(), "CGO_ENABLED=0"), os.Stderr
	status := 1
	if build.Run() == nil && os.WriteFile(filepath.Join(dir, "nvidia-smi"), []byte(fakeSMI), 0o755) == nil {
		status = m.Run()
	}
	os.RemoveAll(dir)
	os.Exit(status)
}

var commands = map[string]func(*testscript.TestScript, bool, []string){
	"server":     takes(0, server),
	"agent":      takes(1, agent),
	"spawn":      takes(2, spawn),
	"terminal":   takes(2, terminal),
	"type":       takes(2, typeKeys),
	"resize":     takes(3, resize),
	"restored":   takes(1, restored),
	"signal":     takes(2, signal),
	"kill9":      takes(1, kill9),
	"exits":      takes(2, exits),
	"status":     takes(2, status),
	"eventually": takes(2, eventually),
	"capture":    takes(2, capture),
	"registry":   takes(0, startRegistry),
	"push":       takes(1, push),
	"login":      takes(2, login),
	"install":    takes(1, install),
	"alive":      alive,
}

func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir:                 "testdata",
		RequireExplicitExec: true,
		RequireUniqueNames:  true,
		Setup:               setup,
		Condition:           condition,
		Cmds:                commands,
	})
}

func condition(name string) (bool, error) {
	switch name {
	case "netns":
		return exec.Command("unshare", "-rn", "true").Run() == nil, nil
	case "mountns":
		return exec.Command("unshare", "-m", "true").Run() == nil, nil
	case "root":
		return os.Geteuid() == 0, nil
	}
	return false, fmt.Errorf("there is no condition %q", name)
}

func setup(env *testscript.Env) error {
	examples, err := filepath.Abs("../examples")
	if err != nil {
		return err
	}
	public, err := os.MkdirTemp(filepath.Dir(binary), "public")
	if err = errors.Join(err, os.Chmod(filepath.Dir(binary), 0o755), os.Chmod(public, 0o777|os.ModeSticky)); err != nil {
		return err
	}
	env.Setenv("PUBLIC", public)
	env.Setenv("EXAMPLES", examples)
	env.Setenv("PATH", filepath.Dir(binary)+string(os.PathListSeparator)+env.Getenv("PATH"))
	env.Setenv("HOME", filepath.Join(env.WorkDir, "home"))
	env.Setenv("HOST_SYS", filepath.Join(env.WorkDir, "sys")) // so that no AMD card is found
	s := &stage{env: env, binary: binary, children: map[string]*child{}}
	env.Values[stageKey{}] = s
	env.Defer(s.clear)
	return os.Mkdir(env.Getenv("HOME"), 0o755)
}

func takes(least int, command func(*testscript.TestScript, []string)) func(*testscript.TestScript, bool, []string) {
	return func(ts *testscript.TestScript, negated bool, args []string) {
		if negated || len(args) < least {
			ts.Fatalf("this command takes no ! and at least %d arguments", least)
		}
		command(ts, args)
	}
}
