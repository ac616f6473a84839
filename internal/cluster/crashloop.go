package cluster

import (
	"fmt"
	"iter"
	"time"

	"github.com/berth/berth/report"
)

// crashLoopAfter is how many quick ends in a row make a crash loop.
const crashLoopAfter = 3

// LoopNote is a job's last crash loop event. All of its indexes share one, so that a large job cannot flood the history.
type LoopNote struct {
	Count int
	At    Instant
}

// crashes counts the quick ends before a live instance, if they are a crash loop that it has yet to outlast.
func (l *ledger) crashes(in *instance) int {
	isSteady := in.Started != 0 && in.Started.add(steadyAfter) <= l.now
	if in.Follows == 0 || in.Failures < crashLoopAfter || in.hasEnded() || in.Stop != NotStopped || isSteady {
		return 0
	}
	return in.Failures
}

// mostCrashes is the longest crash loop among a job's indexes.
func (l *ledger) mostCrashes(j *jobState) (most int) {
	if j.Loop.Count == 0 || !j.isLive() {
		return 0
	}
	for in := range l.newestInstances(j) {
		most = max(most, l.crashes(in))
	}
	return most
}

// newestInstances is where to look for an index that keeps failing, however large the job, as that keeps getting new instances.
func (l *ledger) newestInstances(j *jobState) iter.Seq[*instance] {
	return func(yield func(*instance) bool) {
		left := 1000
		for in := range j.instances.before(0) {
			l.meter.Spend(scanEffort)
			left--
			if !yield(in) || left == 0 {
				return
			}
		}
	}
}

// loopText describes a crash loop. last is nil if the history has let it go.
func loopText(by *Caller, crashes int, last *instance) string {
	text := fmt.Sprintf("crash loop: %d quick ends in a row", crashes)
	if last == nil {
		return text
	}
	return fmt.Sprintf("%s, the last on %s with %s", text, last.Node, last.text(by, last.job())+last.probeWords(by))
}

// withLoop puts an instance's crash loop, if it is in one, after another reason.
func (l *ledger) withLoop(by *Caller, in *instance, reason string) string {
	crashes := l.crashes(in)
	if crashes == 0 {
		return reason
	}
	text := loopText(by, crashes, l.instances.get(in.Follows))
	if reason == "" {
		return text
	}
	return reason + "; " + text
}

// noteLoop records a crash loop as it begins, and then at 10 ends, at 100 and so on.
func (l *ledger) noteLoop(last *instance, crashes int) {
	j, round := last.job(), 10
	for round < crashes {
		round *= 10
	}
	isNews := crashes > j.Loop.Count || j.Loop.At.add(time.Hour) <= l.now
	if !isNews || crashes != crashLoopAfter && crashes != round {
		return
	}
	l.editJob(j, func() { j.Loop = LoopNote{Count: crashes, At: l.now} })
	l.record(report.Event{Actor: "berth", Action: "job.crashloop", Job: j.Name, Detail: fmt.Sprintf("%s is in a %s", last, loopText(&Caller{}, crashes, last))})
}

// text says how something of j's ended, as far as the caller may know.
func (o *Outcome) text(by *Caller, j *jobState) string {
	reason := o.Reason
	if o.cause() == report.CauseCouldNotStart {
		reason = startFailure(by, j, reason)
	}
	switch {
	case !o.Exited:
		return reason
	case reason == "":
		return fmt.Sprintf("exit %d", o.ExitCode)
	}
	return fmt.Sprintf("exit %d, %s", o.ExitCode, reason)
}
