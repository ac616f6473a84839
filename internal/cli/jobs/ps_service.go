package jobs

import (
	"fmt"
	"strings"

	"github.com/berth/berth/internal/cli/terminal"
	"github.com/berth/berth/job"
	"github.com/berth/berth/report"
)

// readiness is empty for work that serves nobody, and where the instance's reason says how its probe fails.
func readiness(in report.Instance, j report.Job) string {
	serves := j.Spec.Restart == job.RestartAlways || j.Spec.Ready != ""
	switch {
	case !serves || j.Spec.Hold || in.State != report.Running || in.Stopping || in.Cause == report.CauseNotReady:
		return ""
	case in.Ready:
		return "ready"
	default:
		return "starting"
	}
}

// isRollingOut reports whether a job has a rollout that may still go on.
func isRollingOut(j report.Job) bool {
	if j.Rollout == nil || j.Rollout.State == report.RolloutDone || j.Rollout.State == report.RolloutRolledBack {
		return false
	}
	return !j.State.Final() && j.Cause != report.CauseStopping
}

// rolloutText says how far a job's rollout has got. If the job's reason, on the line
// before, has just said that it is halted or blocked, this line does not repeat it.
func rolloutText(j report.Job) string {
	r := j.Rollout
	if r.State == report.RolloutRollingBack {
		return fmt.Sprintf("rollback in progress: %s still on version %d", terminal.Plural(r.Outdated, "instance"), r.FromVersion)
	}
	state := strings.ToLower(string(r.State))
	switch {
	case isHeldUp(j) && (j.Cause == report.CauseRolloutHalted || j.Cause == report.CauseRolloutBlocked):
		state = "so far"
	case r.State == report.RolloutRunning:
		state = "in progress"
	}
	verb, outdated := "moved", "an earlier version"
	switch r.Kind {
	case report.Rollover:
		verb = "replaced"
	case report.ManualRollback:
		verb, outdated = "replaced", fmt.Sprint("version ", r.FromVersion)
	}
	kind := strings.ToLower(string(r.Kind))
	text := fmt.Sprintf("%s %s: %s %s", kind, state, terminal.Plural(r.Moved, "instance"), verb)
	if r.Outdated > 0 {
		text += fmt.Sprintf(", %d still on %s", r.Outdated, outdated)
	}
	return text
}
