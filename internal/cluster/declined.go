package cluster

import (
	"fmt"
	"slices"

	"github.com/berth/berth/report"
)

// An agent declines an instance when the node, and not the job, keeps it from
// starting: the disk is full, say. The command has not run, so giving its index
// another instance repeats nothing, whatever the job's restart policy.

// mostDeclines bounds the tries, in case a fault that looks like a node's is the job's after all.
const mostDeclines = 10

// mostPortDeclines is where the count stays if it is a port that is in the way. So the job
// never fails for that, but backs off, as when two of its members' agents share a machine.
const mostPortDeclines = 6

func (l *lifecycle) observeDeclined(in *instance, reason string, portTaken bool) {
	if portTaken {
		// The node now says so, and the job waits for the port as it would for room.
		l.edit(in, func() { in.Declines = min(in.Declines, mostPortDeclines) })
	}
	switch {
	case in.Stop != NotStopped:
		l.end(in, Outcome{State: report.Stopped, Reason: in.Reason}, byAgent)
	case in.Declines >= mostDeclines:
		l.end(in, Outcome{State: report.Failed, Reason: "could not start: " + reason, ExitCode: 126, Exited: true}, byAgent)
	default:
		l.edit(in, func() { in.Stop = ByNodeFault })
		l.end(in, Outcome{State: report.Lost, Reason: fmt.Sprintf("it never ran, as node %s could not start it: %s", in.Node, reason)}, byAgent)
	}
}

// placeAgain gives a declined instance a successor. A gang starts again whole, as its members know each other's hosts.
func (l *lifecycle) placeAgain(declined *instance, role Role) {
	v := declined.version.orLatest()
	record := InstanceRecord{Declines: declined.Declines + 1}.writable()
	record.Failures, record.Avoid = declined.Failures, declined.Avoid
	record.keepRetries(declined)
	l.backOff(&record, declined, int(declined.Declines))
	if !v.spec.IsGang() {
		record.Index, record.Replaces, record.Role = declined.Index, declined.Replaces, role
		record.Reason = declined.Reason // for whoever waits on it, until it is placed
		l.launch(v, record)
		return
	}
	l.stopGang(declined)
	parts := append([]*version{v}, declined.job().otherParts()...)
	// No member is told to start until the gang has its rendezvous.
	mayHaveBegun := declined.job().Rendezvous != nil
	if mayHaveBegun && !declined.mayRepeat() && slices.ContainsFunc(parts, (*version).hasRun) {
		l.recordResult(declined)
		return
	}
	if mayHaveBegun {
		record.countRetry(declined)
	}
	record.Wait = ForPredecessors
	for _, part := range parts {
		for _, record.Index = range indexesBelow(part.spec.Count) {
			l.launch(part, record)
		}
	}
}

func (v *version) hasRun() bool {
	for in := range v.job.instances.after(0) {
		if in.version == v && in.Started != 0 {
			return true
		}
	}
	return false
}

// forbidRepeat follows the end of a member that was stopped with its gang. If it
// turns out to have run, a gang that may not be repeated cannot be placed again after all.
func (l *lifecycle) forbidRepeat(member *instance) {
	j, v := member.job(), member.version
	mayHaveRun := member.Started != 0 || member.State() == report.Lost
	if !mayHaveRun || member.mayRepeat() || v != j.current() || j.gate.waiting == 0 {
		return
	}
	reason := fmt.Sprintf("a node could not start one of the gang, and %s had begun; with restart: on-failure the gang would start again", member)
	l.editJob(j, func() { j.Result = Outcome{State: report.Failed, Reason: reason} })
	for in := range j.live() {
		l.stop(in, ByGang, reason)
	}
	l.endGroupAfter(j, j.Result)
}
