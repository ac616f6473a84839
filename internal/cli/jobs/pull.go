package jobs

import (
	"context"
	"fmt"
	"time"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/cli/session"
	"github.com/berth/berth/report"
)

// pullInterval is how often agents report their pulls.
const pullInterval = 500 * time.Millisecond

// pullFollower shows how far nodes have come with a job's image. That is not stored, and so no watch
// tells of it: after each change to the job, it is asked for until no instance waits to start.
type pullFollower struct {
	sess     *session.Session
	progress *progress
	// changed has a value if the job has changed since the last look.
	changed chan struct{}
	notedAt time.Time
}

func newPullFollower(sess *session.Session, p *progress) *pullFollower {
	return &pullFollower{sess: sess, progress: p, changed: make(chan struct{}, 1)}
}

func (f *pullFollower) wake() {
	select {
	case f.changed <- struct{}{}:
	default:
	}
}

func (f *pullFollower) follow(ctx context.Context, c *client.Client, j report.Job) {
	defer f.progress.showPull(j.ID, "")
	for rest := pullInterval; ; {
		select {
		case <-f.changed:
		case <-ctx.Done():
			return
		}
		select {
		case <-time.After(rest):
		case <-ctx.Done():
			return
		}
		began := time.Now()
		text, isStarting := describePulls(ctx, c, j.ID)
		rest = max(pullInterval, 10*time.Since(began)) // a large job costs the server more to look through
		f.show(j, text)
		if isStarting {
			f.wake()
		}
	}
}

// show keeps a line on a terminal, and elsewhere prints a note now and then. A job
// with a terminal of its own gets notes too, as the line would be drawn over its first output.
func (f *pullFollower) show(j report.Job, text string) {
	switch {
	case f.progress.status.IsShown() && !j.Spec.TTY:
		f.progress.showPull(j.ID, f.sess.Stderr.Render(text))
	case text != "" && time.Since(f.notedAt) >= quietPeriod:
		f.sess.Notef("%s", text)
		f.notedAt = time.Now()
	}
}

// describePulls words the pull that has come least far. It also reports whether any instance has a node and has yet to start.
func describePulls(ctx context.Context, c *client.Client, id string) (text string, isStarting bool) {
	placed, err := client.Collect(c.Instances(ctx, client.InstanceQuery{
		Job: client.ByID(id), LiveOnly: true, Filter: client.Filter{States: []report.State{report.Placed}},
	}))
	if err != nil {
		return "", false // the calls that follow the job's output meet it too
	}
	var slowest *report.Instance
	nodes := map[string]bool{}
	for i, in := range placed {
		if in.Pull == nil {
			continue
		}
		nodes[in.Node] = true
		if slowest == nil || in.Pull.Done < slowest.Pull.Done {
			slowest = &placed[i]
		}
	}
	if slowest == nil {
		return "", len(placed) > 0
	}
	text = fmt.Sprintf("%s is %s", slowest.Node, slowest.Reason)
	if len(nodes) > 1 {
		text += fmt.Sprintf(" (the slowest of %d nodes)", len(nodes))
	}
	return text, true
}
