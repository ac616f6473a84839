package supervisor

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"io"
	"os"
	"os/exec"
	"time"
)

// packagedSlice holds the packaged unit. An admin's limits on the slice bind
// the agent and its jobs together.
const packagedSlice = "berth.slice"

// sliceOf returns the slice that a unit is set to run in, or nothing if systemd does not say.
// The unit's cgroup would not tell: it stays in an earlier slice for as long as supervisors keep it alive.
func sliceOf(unit string) string {
	slice, _ := exec.Command("systemctl", "show", "--value", "--property=Slice", "--", unit).Output()
	return string(bytes.TrimSpace(slice))
}

// A scope is a transient systemd unit that holds the jobs of one run of the agent, and their supervisors.
//
// Jobs with limits do not belong in the service's own cgroup. Once that has
// controllers for its children the kernel admits no process to it, so systemd
// cannot start the service again. DelegateSubgroup= avoids that, but only from
// systemd 254. A scope is never restarted, and ends with its last process.
//
// So that it does not end between jobs, it has a keeper: a cat that reads a pipe
// from the agent, and so exits when the agent does, by whatever death.
type scope struct {
	unit   string
	keeper *exec.Cmd
	jobs   cgroup
}

// openScope returns the cgroup for jobs in a new scope.
func openScope() (cgroup, error) {
	s := &scope{unit: "berth-jobs-" + rand.Text()[:8] + ".scope"}
	if err := s.start(); err != nil {
		return "", err
	}
	jobs := s.jobs
	go s.keep()
	return jobs, nil
}

func (s *scope) start() error {
	keeper := exec.Command("systemd-run", "--scope", "--quiet", "--collect",
		"--unit="+s.unit, "--slice="+packagedSlice, "--description=Berth jobs",
		"--property=Delegate=yes", "--property=TasksMax=infinity", "cat")
	var complaint bytes.Buffer
	keeper.Env, keeper.Stderr = []string{"PATH=" + os.Getenv("PATH")}, &complaint
	input, err := keeper.StdinPipe()
	if err != nil {
		return err
	}
	echo, err := keeper.StdoutPipe()
	if err != nil {
		return err
	}
	if err := keeper.Start(); err != nil {
		return err
	}
	// systemd-run becomes cat only once it is in the scope. If it fails, the read does too.
	_, _ = io.WriteString(input, "\n")
	if _, err := echo.Read(make([]byte, 1)); err != nil {
		exit := keeper.Wait()
		return fmt.Errorf("systemd-run could not make %s (%w): %s", s.unit, exit, bytes.TrimSpace(complaint.Bytes()))
	}
	group, err := cgroupOf(keeper.Process.Pid)
	if err == nil {
		group, err = group.divide(keeper.Process.Pid)
	}
	if err != nil {
		input.Close()
		_ = keeper.Wait()
		return err
	}
	s.keeper, s.jobs = keeper, group
	return nil
}

// keep makes the scope again if an admin stops it or kills its keeper.
func (s *scope) keep() {
	for {
		_ = s.keeper.Wait()
		// Until its last job ends the scope still serves, and its name is taken.
		for s.jobs.has("cgroup.procs") {
			time.Sleep(50 * time.Millisecond)
		}
		for s.start() != nil {
			time.Sleep(time.Second) // meanwhile, each instance that cannot start says why
		}
	}
}
