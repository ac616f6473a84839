package jobs

import (
	"context"
	"fmt"
	"time"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/cli/pick"
	"github.com/berth/berth/internal/cli/session"
	"github.com/berth/berth/report"
)

// isHeldUp reports whether a live job has a reason that the user should hear. A job
// that is QUEUED has none: it only waits a moment for its turn on a busy server.
func isHeldUp(j report.Job) bool {
	if j.State.Final() || j.Reason == "" {
		return false
	}
	return j.Cause != report.CauseQueued && j.Cause != report.CauseStopping
}

// noteWaiting says what holds a job up, if anything does.
func noteWaiting(sess *session.Session, j report.Job) {
	switch {
	case !isHeldUp(j):
	case j.Waiting == 0:
		sess.Notef("%s: %s", j.Name, j.Reason)
	case j.Active == 0:
		sess.Notef("%s is waiting: %s", j.Name, j.Reason)
	default:
		sess.Notef("%s has %d placed and %d waiting: %s", j.Name, j.Active, j.Waiting, j.Reason)
	}
}

// noteQueued is for a command that leaves without waiting, whose silence would say
// that the jobs have been placed. A busy server may queue thousands, so they share one note.
func noteQueued(sess *session.Session, answers []report.Submission) {
	var queued []string
	for _, answer := range answers {
		if answer.Job.Cause == report.CauseQueued {
			queued = append(queued, answer.Job.Name)
		}
	}
	switch len(queued) {
	case 0:
	case 1:
		sess.Notef("%[1]s is queued, as the server is busy; 'berth ps %[1]s' shows whether it finds a place", queued[0])
	default:
		sess.Notef("%d jobs are queued, as the server is busy; 'berth ps' shows whether they find a place", len(queued))
	}
}

func noteEnd(sess *session.Session, j report.Job) {
	sess.Notef("%s is %s: %s", j.Name, j.State, endText(j.ExitCode, j.Reason))
	if j.Unschedulable {
		sess.Notef("'berth explain %s' says what would help", j.Name)
	}
}

func endText(code *int, reason string) string {
	switch {
	case code == nil:
		return reason
	case reason == "":
		return fmt.Sprintf("exit %d", *code)
	}
	return fmt.Sprintf("exit %d, %s", *code, reason)
}

// quietPeriod is the least time between two notes about one wait. The reason of a
// job in a long queue changes whenever any instance ends.
const quietPeriod = 10 * time.Second

// announcer tells the user when a job begins to wait, when its reason changes, and
// when the wait is over. It reports the end only of a wait that it has announced.
type announcer struct {
	sess *session.Session
	// progress is shown every state too, unless it is nil.
	progress *progress
	// pulls is told of every change too, unless it is nil.
	pulls *pullFollower
	// last is the job as it was in the latest note, and at is when that was printed.
	last report.Job
	at   time.Time
}

// observe takes the job's latest state, and prints a note if there is news.
func (a *announcer) observe(j report.Job, now time.Time) {
	if a.progress != nil {
		a.progress.observe(j)
	}
	if a.pulls != nil && j.Active > 0 {
		a.pulls.wake()
	}
	stillWaiting := a.last.Waiting > 0 && j.Waiting > 0
	switch {
	case j.State.Final() || j.Reason == a.last.Reason:
		return
	case j.Cause == report.CauseQueued || j.Cause == report.CauseStopping:
		return
	case !isHeldUp(j):
		a.sess.Notef("%s is placed", j.Name)
	case stillWaiting && now.Sub(a.at) < quietPeriod:
		return
	default:
		noteWaiting(a.sess, j)
	}
	a.last, a.at = j, now
}

// watch observes a job until it ends. A failure is not reported here, as the calls
// that follow the job's output and wait for its end meet it too.
func (a *announcer) watch(ctx context.Context, c *client.Client, id string) {
	for update, err := range c.Watch(ctx, client.WatchQuery{Job: pick.JobRef(id)}) {
		if err != nil {
			return
		}
		for _, j := range update.Jobs {
			a.observe(j, time.Now())
			if j.State.Final() {
				return
			}
		}
	}
}

// awaitTurn returns a QUEUED job as it is once the server has tried to place it.
// If the watch fails, it returns the job as it was given.
func awaitTurn(ctx context.Context, c *client.Client, queued report.Job) report.Job {
	for update, err := range c.Watch(ctx, client.WatchQuery{Job: pick.JobRef(queued.ID)}) {
		if err != nil {
			break
		}
		for _, j := range update.Jobs {
			if j.Cause != report.CauseQueued {
				return j
			}
		}
	}
	return queued
}
