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

func noteWaiting(sess *session.Session, j report.Job) {
	switch {
	case j.Waiting == 0:
		sess.Notef("%s: %s", j.Name, j.Reason)
	case j.Active == 0:
		sess.Notef("%s is waiting: %s", j.Name, j.Reason)
	default:
		sess.Notef("%s has %d placed and %d waiting: %s", j.Name, j.Active, j.Waiting, j.Reason)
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

// announceWaits says when a job, as last seen, begins or ceases to wait. Trouble
// with the watch is left to the calls that matter, which meet it too.
func announceWaits(ctx context.Context, sess *session.Session, c *client.Client, last report.Job) {
	// A long queue's reason changes with each instance that ends.
	const quietFor = 10 * time.Second
	said := time.Now()
	for update, err := range c.Watch(ctx, client.WatchQuery{Job: pick.JobRef(last.ID)}) {
		if err != nil {
			return
		}
		for _, j := range update.Jobs {
			switch {
			case j.State.Final():
				return
			case j.Reason == last.Reason || j.Cause == report.CauseStopping:
				continue
			case j.Reason == "":
				sess.Notef("%s is placed", j.Name)
			case last.Waiting > 0 && j.Waiting > 0 && time.Since(said) < quietFor:
				continue
			default:
				noteWaiting(sess, j)
			}
			last, said = j, time.Now()
		}
	}
}
