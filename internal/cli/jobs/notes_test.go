package jobs

import (
	"io"
	"strings"
	"testing"
	"time"

	"github.com/berth/berth/internal/cli/cmdline"
	"github.com/berth/berth/internal/cli/session"
	"github.com/berth/berth/report"
)

func waiting(cause report.Cause, reason string) report.Job {
	return report.Job{Name: "db", State: report.Pending, Waiting: 1, Cause: cause, Reason: reason}
}

func TestOnlyARealWaitIsAnnounced(t *testing.T) {
	queued := waiting(report.CauseQueued, "any words")
	full := waiting(report.CauseNoNode, "no room")
	fuller := waiting(report.CauseNoNode, "less room")
	placed := report.Job{Name: "db", State: report.Running, Active: 1}
	stopping := report.Job{Name: "db", State: report.Running, Cause: report.CauseStopping, Reason: "any words"}
	const waits, isPlaced = "berth: db is waiting: no room\n", "berth: db is placed\n"
	for _, c := range []struct {
		name   string
		states []report.Job
		apart  time.Duration
		want   string
	}{
		{"queued, then placed", []report.Job{queued, placed, stopping}, 0, ""},
		{"queued, then without room", []report.Job{queued, full, placed}, 0, waits + isPlaced},
		{"tried again", []report.Job{full, queued, full, queued, placed}, quietPeriod, waits + isPlaced},
		{"a reason that changes at once", []report.Job{full, fuller}, 0, waits},
		{"a reason that changes later", []report.Job{full, fuller}, quietPeriod, waits + "berth: db is waiting: less room\n"},
	} {
		var stderr strings.Builder
		a := &announcer{sess: session.New(nil, io.Discard, &stderr)}
		var now time.Time
		for _, j := range c.states {
			now = now.Add(c.apart)
			a.observe(j, now)
		}
		if stderr.String() != c.want {
			t.Errorf("%s: got %q, want %q", c.name, &stderr, c.want)
		}
	}
}

func TestAQueuedJobGetsNoNote(t *testing.T) {
	var out strings.Builder
	sess := session.New(nil, &out, &out)
	queued := waiting(report.CauseQueued, "any words")
	noteWaiting(sess, queued)
	printJobNotes(sess, processList{Jobs: []report.Job{queued}})
	if out.Len() > 0 {
		t.Errorf("got %q", &out)
	}
}

func TestADetachedRunSaysOnceWhatIsQueued(t *testing.T) {
	queued := report.Submission{Job: report.Job{Name: "a", Cause: report.CauseQueued}}
	placed := report.Submission{Job: report.Job{Name: "b"}}
	for want, answers := range map[string][]report.Submission{
		"a is queued":       {queued, placed},
		"2 jobs are queued": {queued, placed, queued},
	} {
		var out, notes strings.Builder
		err := detach(session.New(nil, &out, &notes), answers, new(cmdline.Format))
		if err != nil || !strings.Contains(notes.String(), want) || strings.Count(notes.String(), "\n") != 1 {
			t.Errorf("got %q and the error %v; want one line with %q", &notes, err, want)
		}
	}
}

func TestPsSaysARolloutsStateOnce(t *testing.T) {
	for _, c := range []struct {
		cause   report.Cause
		rollout report.Rollout
		want    string
	}{
		{"", report.Rollout{Kind: report.Rollover, State: report.RolloutRunning, Moved: 1, Outdated: 2},
			"db: rollover in progress: 1 instance replaced, 2 still on an earlier version\n"},
		{report.CauseRolloutBlocked, report.Rollout{Kind: report.Drain, State: report.RolloutBlocked, Moved: 2},
			"db: why\ndb: drain so far: 2 instances moved\n"},
		{report.CauseRevoked, report.Rollout{Kind: report.Rebalance, State: report.RolloutHalted},
			"db: why\ndb: rebalance halted: 0 instances moved\n"},
		{report.CauseRolledBack, report.Rollout{Kind: report.Rollover, State: report.RolloutRollingBack, Outdated: 2, FromVersion: 3},
			"db: why\ndb: rollback in progress: 2 instances still on version 3\n"},
		{report.CauseRolledBack, report.Rollout{Kind: report.Rollover, State: report.RolloutRolledBack}, "db: why\n"},
		{"", report.Rollout{Kind: report.ManualRollback, State: report.RolloutRunning, Moved: 1, Outdated: 2, FromVersion: 3},
			"db: rollback in progress: 1 instance replaced, 2 still on version 3\n"},
		{report.CauseStopping, report.Rollout{Kind: report.Rollover, State: report.RolloutHalted}, ""},
		{"", report.Rollout{Kind: report.Rollover, State: report.RolloutDone}, ""},
	} {
		j := report.Job{Name: "db", State: report.Running, Cause: c.cause, Rollout: &c.rollout}
		if c.cause != "" {
			j.Reason = "why"
		}
		var stdout strings.Builder
		printJobNotes(session.New(nil, &stdout, io.Discard), processList{Jobs: []report.Job{j}})
		if stdout.String() != c.want {
			t.Errorf("got %q, want %q", &stdout, c.want)
		}
	}
}
