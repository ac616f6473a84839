package show

import (
	"time"

	"github.com/berth/berth/internal/cli/session"
	"github.com/berth/berth/internal/cli/terminal"
	"github.com/berth/berth/internal/input/scalar"
	"github.com/berth/berth/report"
)

// Queue prints the waiting jobs, which are those of one owner if owner is not empty.
func Queue(sess *session.Session, queue report.Queue, owner string, now time.Time) {
	switch {
	case len(queue.Jobs) > 0:
	case owner != "":
		sess.Stdout.Linef("No job of %s is waiting.", owner)
		return
	default:
		sess.Stdout.Linef("No job is waiting.")
		return
	}
	t := sess.Stdout.Table("POSITION", "JOB", "OWNER", "PRIORITY", "WAITING", "WAITED", "STARTS-IN", "AT-LATEST", "REASON")
	for _, j := range queue.Jobs {
		waited := ""
		if !j.Since.IsZero() {
			waited = terminal.Elapsed(now.Sub(j.Since))
		}
		estimate := timeLeft("~", j.StartsAbout, now)
		if j.Blind {
			estimate = "unknown"
		}
		t.Row(j.Position, j.Job, j.Owner, j.Priority, j.Waiting, waited, estimate, timeLeft("", j.StartsBy, now), j.Reason)
	}
	t.Print()
	if queue.Omitted > 0 {
		sess.Stdout.Linef("%s", terminal.Faint("and "+terminal.Plural(queue.Omitted, "more job")+": --limit 0 lists them"))
	}
}

func timeLeft(prefix string, at *time.Time, now time.Time) string {
	switch {
	case at == nil:
		return ""
	case at.Sub(now) < time.Second:
		return "now"
	}
	return prefix + scalar.FormatWait(at.Sub(now))
}
