package agent

import (
	"fmt"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	berthv1 "github.com/berth/berth/api/berth/v1"
	"github.com/berth/berth/internal/agent/driver/supervisor"
	"github.com/berth/berth/internal/agent/facts"
	agentv1 "github.com/berth/berth/internal/api/berth/agent/v1"
)

func emptyLedger(t *testing.T) *ledger {
	table, err := supervisor.Open(t.TempDir(), "")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(table.Close)
	return newLedger(table, slog.New(slog.DiscardHandler))
}

func taskOf(command ...string) *agentv1.Task {
	return &agentv1.Task{Job: &berthv1.Job{Command: command}, Admin: true}
}

// runToEnd lists one instance, which prints 1,000 bytes.
func runToEnd(t *testing.T, l *ledger, id string) []*agentv1.Assignment {
	list := []*agentv1.Assignment{{Instance: id, Task: taskOf("printf", "%1000s")}}
	l.apply(t.Context(), list, (&agent{facts: &facts.Source{}}).prepare)
	for l.table.Get(id).Status().Outcome == nil {
		select {
		case <-l.table.Changed():
		case <-time.After(time.Minute):
			t.Fatal("it did not end")
		}
	}
	return list
}

func wantNews(t *testing.T, l *ledger, want ...string) {
	t.Helper()
	facts := l.UnsentFacts()
	var got []string
	for _, f := range facts {
		got = append(got, fmt.Sprint(f.GetInstance(), " ", f.GetState()))
	}
	if !slices.Equal(got, want) {
		t.Errorf("news %q, want %q", got, want)
	}
}

func TestOutcomeIsResentAndKeptUntilCommitted(t *testing.T) {
	l := emptyLedger(t)
	list := runToEnd(t, l, "a")
	wantNews(t, l, "a SUCCEEDED")
	wantNews(t, l)
	l.prune(time.Now().Add(time.Hour), retention{})

	l.ForgetSent()
	l.apply(t.Context(), list, nil)
	wantNews(t, l, "a SUCCEEDED")
	l.apply(t.Context(), nil, nil)
	wantNews(t, l)
	l.ForgetSent()
	wantNews(t, l)
	if l.prune(time.Now().Add(time.Hour), retention{}); l.table.Get("a") != nil {
		t.Error("the record outlived its retention")
	}
}

func TestStartedOrStoppedWorkIsNeverStarted(t *testing.T) {
	l := emptyLedger(t)
	task := taskOf("true")
	l.apply(t.Context(), []*agentv1.Assignment{
		{Instance: "a", Started: true, Task: task}, {Instance: "b", Stop: true, Task: task}, {Instance: "c"},
	}, (&agent{facts: &facts.Source{}}).prepare)
	wantNews(t, l, "a LOST", "b STOPPED")
	if all := l.table.All(); len(all) > 0 {
		t.Errorf("started %v", all)
	}
}

func TestOldestLogsGoFirst(t *testing.T) {
	l := emptyLedger(t)
	for _, id := range []string{"a", "b", "c", "d"} {
		runToEnd(t, l, id)
	}
	l.apply(t.Context(), nil, nil)
	l.UnsentFacts()
	for _, step := range []struct {
		bounds retention
		left   string
	}{
		{retention{least: 2 * time.Hour}, "[a b c d]"},
		{retention{age: 2 * time.Hour, instances: 3, bytes: 1 << 20}, "[b c d]"},
		{retention{age: 2 * time.Hour, instances: 3, bytes: 2500}, "[c d]"},
		{retention{age: time.Minute, instances: 3, bytes: 2500}, "[]"},
	} {
		l.prune(time.Now().Add(time.Hour), step.bounds)
		if left := fmt.Sprint(slices.Sorted(maps.Keys(l.table.All()))); left != step.left {
			t.Errorf("%+v left %s", step, left)
		}
	}
}

func TestVerdictsAreSentOnceAStreamAndOutlastTheAgent(t *testing.T) {
	a := &agent{facts: &facts.Source{}, ledger: emptyLedger(t)}
	flag := filepath.Join(t.TempDir(), "flag")
	task := taskOf("sleep", "600")
	task.Job.Ready = "exec:cat " + flag
	a.ledger.apply(t.Context(), []*agentv1.Assignment{{Instance: "a", Task: task}}, a.prepare)
	defer func() {
		a.ledger.Stop("a", true)
		_, _ = a.ledger.table.Get("a").Await(t.Context(), func(supervisor.Status) bool { return false })
	}()
	running := []*agentv1.Assignment{{Instance: "a", Started: true}}
	wantVerdict := func(ready bool, reason string) {
		t.Helper()
		a.ledger.apply(t.Context(), running, nil)
		sent := a.ledger.UnsentFacts()
		if len(sent) != 1 || sent[0].Ready == nil || sent[0].GetReady() != ready || !strings.HasPrefix(sent[0].GetReason(), reason) {
			t.Fatalf("sent %v", sent)
		}
		wantNews(t, a.ledger)
	}
	a.startProbe("a")
	<-a.ledger.probes.Changed()
	wantVerdict(false, "the command exited with 1: cat: ")
	if err := os.WriteFile(flag, nil, 0o644); err != nil {
		t.Fatal(err)
	}
	<-a.ledger.probes.Changed()
	wantVerdict(true, "")
	a.ledger.ForgetSent()
	wantVerdict(true, "")

	// A new agent says nothing until it has asked for itself.
	a.ledger.probes.Close()
	a.ledger = newLedger(a.ledger.table, a.ledger.log)
	defer a.ledger.probes.Close()
	a.ledger.apply(t.Context(), running, nil)
	wantNews(t, a.ledger)
	a.resumeProbes()
	<-a.ledger.probes.Changed()
	wantVerdict(true, "")
}
