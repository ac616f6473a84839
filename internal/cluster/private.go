package cluster

import (
	"strings"

	"github.com/berth/berth/job"
)

// A job's arguments, environment and directories often hold secrets, so only its
// owner and admins see them. Nor may any answer to others depend on them.

// copyHidden copies the fields that others do not see.
func copyHidden(to, from *job.Job) {
	to.Command, to.Env, to.Workdir, to.SubmitDir = from.Command, from.Env, from.Workdir, from.SubmitDir
}

// hide leaves of a spec what anyone may see. A command is cut down to program.
func hide(spec *job.Job, program string) {
	var shown job.Job
	if len(spec.Command) > 0 {
		shown.Command = []string{program}
	}
	copyHidden(spec, &shown)
}

// reasonFor cuts short, for others, an agent's account of a failure to start,
// which may quote the command, its directory or its PATH.
func reasonFor(by *Caller, j *jobState, reason string) string {
	const failure = "could not start"
	if !by.owns(j) && strings.HasPrefix(reason, failure) {
		return failure + "; its owner and admins see why"
	}
	return reason
}
