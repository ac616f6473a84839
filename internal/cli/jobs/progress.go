package jobs

import (
	"fmt"
	"strings"
	"sync"

	"github.com/berth/berth/internal/cli/session"
	"github.com/berth/berth/internal/cli/terminal"
	"github.com/berth/berth/job"
	"github.com/berth/berth/report"
)

// isSweep reports whether a job has many indexes that each end on their own.
func isSweep(j report.Job) bool {
	return j.Count > 1 && !j.Spec.IsGang() && !j.Spec.Hold && j.Spec.Restart != job.RestartAlways
}

// progress keeps one line on the terminal for all the sweeps that a command follows, and a pull of an image.
type progress struct {
	status *terminal.Status

	mu    sync.Mutex
	byJob map[string]tally
	sum   tally
	// pull is about the job with the id pullOf.
	pull, pullOf string
}

type tally struct{ total, done, failed, running int }

func (t tally) plus(other tally, sign int) tally {
	return tally{t.total + sign*other.total, t.done + sign*other.done, t.failed + sign*other.failed, t.running + sign*other.running}
}

func newProgress(sess *session.Session) *progress {
	return &progress{status: sess.Stderr.NewStatus(sess.Stdout), byJob: map[string]tally{}}
}

// observe takes the latest state of a job that [isSweep].
func (p *progress) observe(j report.Job) {
	p.mu.Lock()
	defer p.mu.Unlock()
	done := j.Progress.Succeeded + j.Progress.Failed + j.Progress.Stopped
	now := tally{total: max(j.Count, done, 1), done: done, failed: j.Progress.Failed, running: j.Active}
	p.sum = p.sum.plus(p.byJob[j.ID], -1).plus(now, 1)
	p.byJob[j.ID] = now
	p.draw()
}

// showPull takes the latest words on a job's pull, which are empty once there is none.
func (p *progress) showPull(id, text string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if text != "" || p.pullOf == id {
		p.pull, p.pullOf = text, id
		p.draw()
	}
}

func (p *progress) draw() {
	line := p.pull
	if p.sum.total > 0 {
		line = strings.TrimSuffix(p.sum.String()+"; "+p.pull, "; ")
	}
	p.status.Show(line)
}

func (t tally) String() string {
	const cells = 20
	full := cells * t.done / t.total
	line := fmt.Sprintf("%s%s %d/%d done, %d running", strings.Repeat("█", full), strings.Repeat("░", cells-full), t.done, t.total, t.running)
	if t.failed > 0 {
		line += fmt.Sprintf(", %d failed", t.failed)
	}
	return line
}

// noteSummary says how the indexes of a sweep have ended.
func noteSummary(sess *session.Session, j report.Job) {
	p := j.Progress
	if !isSweep(j) || j.Cause == report.CauseParentFailed {
		return
	}
	summary := fmt.Sprintf("%d of %d succeeded", p.Succeeded, max(j.Count, p.Succeeded+p.Failed+p.Stopped))
	if p.Failed > 0 {
		summary += fmt.Sprintf("; %d failed: %s", p.Failed, abridge(p.FailedIndexes))
	}
	if p.Stopped > 0 {
		summary += fmt.Sprintf("; %d stopped: %s", p.Stopped, abridge(p.StoppedIndexes))
	}
	sess.Notef("%s: %s", j.Name, summary)
	if p.Failed+p.Stopped > 0 && !j.Spec.TakesInput() {
		sess.Notef("'berth retry %s' runs those again", j.Name)
	}
}

// abridge cuts a list of indexes that would fill the screen.
func abridge(indexes string) string {
	const most = 1000
	if len(indexes) <= most {
		return indexes
	}
	return indexes[:strings.LastIndex(indexes[:most], ",")] + " and more, which 'berth wait -o json' lists"
}
