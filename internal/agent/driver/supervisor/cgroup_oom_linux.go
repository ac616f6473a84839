package supervisor

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
)

const (
	oomScoreFile = "/proc/self/oom_score_adj"
	// oomMargin makes the OOM killer count a job as larger than it is, by a tenth of the node's memory.
	oomMargin   = 100
	oomScoreMax = 1000
)

// withJobOOMScore has the process that start forks rank above its supervisor
// and the agent, when the OOM killer looks for a victim. A job thus never
// inherits the protection that the agent's unit gives those two.
//
// The score is the supervisor's own until start returns. Setting the child's
// after the fork would miss whatever the child had forked by then.
func withJobOOMScore(start func() error) error {
	own, _ := os.ReadFile(oomScoreFile)
	score, err := strconv.Atoi(strings.TrimSpace(string(own)))
	if err != nil {
		return start() // a sandbox that hides the score has none to inherit
	}
	// Any process may raise its score, and lower it again to where it was.
	jobScore := min(max(score+oomMargin, 0), oomScoreMax)
	_ = os.WriteFile(oomScoreFile, []byte(strconv.Itoa(jobScore)), 0)
	defer func() { _ = os.WriteFile(oomScoreFile, own, 0) }()
	return start()
}

// oomReason says how an instance ran out of memory, or nothing if it did not.
//
// The kernel counts "oom_kill" where the victim was, and "oom" only in the
// cgroup whose limit was reached. When the whole machine runs out, it counts
// no "oom" anywhere. A limit too small for the command to start in counts no kill.
func (c cgroup) oomReason(limit int64) string {
	switch {
	case c == "":
		return ""
	case c.counted("memory.events.local", "oom"):
		return fmt.Sprintf("reached its memory limit of %s; ask for more with --memory", formatSize(limit))
	case !c.counted("memory.events", "oom_kill"):
		return ""
	}
	const reason = "the kernel killed a process of it because the node ran out of memory"
	for above := c.parent(); above != above.parent(); above = above.parent() {
		// This count may be older than the instance, so it does not rule out the machine.
		if above.counted("memory.events.local", "oom") {
			return fmt.Sprintf("%s, or %s reached the limit that its jobs share", reason, above.name())
		}
	}
	return reason
}

// counted reports whether a file of events has counted the event at least once.
func (c cgroup) counted(file, event string) bool {
	fields := c.read(file)
	at := slices.Index(fields, event) + 1
	return at > 0 && at < len(fields) && fields[at] != "0"
}

func formatSize(bytes int64) string {
	if bytes < 1<<20 {
		return fmt.Sprintf("%d bytes", bytes)
	}
	mebibytes := fmt.Sprintf("%.1f", float64(bytes)/(1<<20))
	return strings.TrimSuffix(mebibytes, ".0") + " MiB"
}
