package main

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/berth/berth/bench/process"
)

const slurmTuning = "SchedulerParameters=batch_sched_delay=0,sched_min_interval=0,sched_interval=1"

// slurmConfig is one node with no accounting, no cgroups and no binding of tasks.
const slurmConfig = `ClusterName=bench
SlurmctldHost=localhost
SlurmUser=root
AuthInfo=socket={dir}/munge.socket
StateSaveLocation={dir}/state
SlurmdSpoolDir={dir}/spool
SlurmctldPidFile={dir}/slurmctld.pid
SlurmdPidFile={dir}/slurmd.pid
JobCompType=jobcomp/filetxt
JobCompLoc={dir}/completed
MailProg=/bin/true
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
MaxArraySize=100001
MaxJobCount=200000
NodeName=localhost CPUs={slots}
PartitionName=all Nodes=ALL Default=YES
`

// slurm is Debian's munged, slurmctld and slurmd, with all their files in dir.
type slurm struct {
	dir string
	// limit is when a job is cut off.
	limit time.Duration
	// ended counts the tasks of earlier jobs.
	ended int
}

func runSlurm(tuning string, limit time.Duration) func(context.Context, string, func(submitter) error) error {
	return func(ctx context.Context, dir string, use func(submitter) error) error {
		if _, err := exec.LookPath("slurmctld"); err != nil {
			return fmt.Errorf("%w; install slurmctld, slurmd and slurm-client, or give -slurm-tuned 0 -slurm-defaults 0", err)
		}
		s := &slurm{dir: dir, limit: limit}
		config := strings.NewReplacer("{dir}", dir, "{slots}", strconv.Itoa(*slots)).Replace(slurmConfig) + tuning + "\n"
		err := errors.Join(
			os.Setenv("SLURM_CONF", s.path("slurm.conf")),
			os.WriteFile(s.path("slurm.conf"), []byte(config), 0o644),
			os.WriteFile(s.path("munge.key"), []byte(rand.Text()+rand.Text()), 0o600),
		)
		if err != nil {
			return err
		}
		for _, daemon := range s.daemons(ctx) {
			p, err := process.Start(ctx, dir, daemon.command[0], daemon.command[1:]...)
			if err != nil {
				return err
			}
			defer p.Kill()
			if err := p.Await(daemon.ready); err != nil {
				return err
			}
		}
		return use(func(count int) (time.Duration, error) { return s.submit(ctx, count) })
	}
}

func (s *slurm) path(name string) string { return filepath.Join(s.dir, name) }

type slurmDaemon struct {
	command []string
	ready   func() error
}

func (s *slurm) daemons(ctx context.Context) []slurmDaemon {
	prints := func(wanted string, program string, args ...string) func() error {
		return func() error {
			output, err := exec.CommandContext(ctx, program, args...).CombinedOutput()
			if err == nil && !bytes.Contains(output, []byte(wanted)) {
				err = fmt.Errorf("%s printed %q", program, output)
			}
			return err
		}
	}
	socket := "--socket=" + s.path("munge.socket")
	// Without --force, munged refuses a socket that other accounts cannot reach.
	munged := []string{"munged", "--foreground", "--force", socket, "--key-file=" + s.path("munge.key"), "--pid-file=" + s.path("munged.pid"), "--seed-file=" + s.path("munged.seed")}
	return []slurmDaemon{
		{munged, prints("MUNGE:", "munge", "--no-input", socket)},
		{[]string{"slurmctld", "-D"}, prints("is UP", "scontrol", "ping")},
		{[]string{"slurmd", "-D"}, prints("idle\n", "sinfo", "--noheader", "--format=%T")},
	}
}

// submit reads the log of completed jobs, as sbatch --wait polls only every few seconds.
func (s *slurm) submit(ctx context.Context, count int) (time.Duration, error) {
	sbatch := exec.CommandContext(ctx, "sbatch", fmt.Sprint("--array=1-", count), "--output=/dev/null", "--chdir=/", "--wrap=true")
	began := time.Now()
	if output, err := sbatch.CombinedOutput(); err != nil {
		return 0, fmt.Errorf("sbatch: %w\n%s", err, output)
	}
	for ; ctx.Err() == nil; time.Sleep(10 * time.Millisecond) {
		completed, err := os.ReadFile(s.path("completed"))
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return 0, err
		}
		took := time.Since(began)
		completed = completed[:bytes.LastIndexByte(completed, '\n')+1]
		ended := bytes.Count(completed, []byte("\n"))
		switch {
		case bytes.Count(completed, []byte("JobState=COMPLETED")) != ended:
			return 0, fmt.Errorf("a task has failed:\n%s", completed[max(len(completed)-2000, 0):])
		case ended-s.ended == count:
			s.ended = ended
			return took, nil
		case took > s.limit:
			return 0, cutOff{ended - s.ended, took}
		}
	}
	return 0, ctx.Err()
}
