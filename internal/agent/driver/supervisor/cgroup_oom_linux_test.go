package supervisor

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
)

func TestOOMReasonNamesWhatRanOut(t *testing.T) {
	const (
		killed = "oom 0\noom_kill 2\n"
		full   = "oom 1\noom_kill 0\n"
		own    = "reached its memory limit of 953.7 MiB; ask for more with --memory"
		node   = "the kernel killed a process of it because the node ran out of memory"
	)
	for _, c := range []struct{ name, events, own, above, want string }{
		{"no files", "", "", "", ""},
		{"another job's trouble", "oom 0\noom_kill 0\n", "oom 0\n", full, ""},
		{"too small to start in", full, full, "", own},
		{"its own limit", killed, full, full, own},
		{"the node", killed, killed, "oom 0\n", node},
		{"a limit above", killed, killed, full, node + ", or a.slice reached the limit that its jobs share"},
	} {
		dir := filepath.Join(t.TempDir(), "a.slice")
		layOut(t, dir, map[string]string{"memory.events.local": c.above, "jobs/1/memory.events": c.events, "jobs/1/memory.events.local": c.own})
		if got := cgroup(filepath.Join(dir, "jobs/1")).oomReason(1e9); got != c.want {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}

func TestJobRanksAboveItsSupervisorForTheOOMKiller(t *testing.T) {
	text, err := os.ReadFile(oomScoreFile)
	if err != nil {
		t.Skip(err)
	}
	own := strings.TrimSpace(string(text))
	// The job ends only once its supervisor has its own score back.
	p := start(t, shell("cat "+oomScoreFile+"; until [ $(cat /proc/$PPID/oom_score_adj) = "+own+" ]; do sleep 0.01; done"))
	wantExit(t, p, 0)
	agent, _ := strconv.Atoi(own)
	job, err := strconv.Atoi(lines(t, p, 1)[0])
	if err != nil || job < 0 || job < min(agent+100, 1000) {
		t.Errorf("the job's score is %d (%v), and the agent's %d", job, err, agent)
	}
}
