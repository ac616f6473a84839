package ask

import (
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/berth/berth/internal/cli/cmdline"
	"github.com/berth/berth/internal/cli/session"
	"github.com/berth/berth/internal/sched/batchlog"
)

// replayCommand has two forms: one file is a batch log, and two are a GPU trace.
type replayCommand struct {
	sess   *session.Session
	format *cmdline.Format
	chart  string
	log    logFlags
	trace  traceFlags
}

// ReplayCommand makes 'berth replay'.
func ReplayCommand(sess *session.Session) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "replay {LOG | NODES.csv PODS.csv}",
		Short: "Compare waits on a batch log, or packing on a GPU trace",
		Long: `Run recorded work through the scheduler. No server is needed. Each result is checked
independently of the scheduler, and the command fails if a rule was broken or the
machines were overcommitted.

One file is a batch log, in the Standard Workload Format or from sacct --parsable2. It
may be packed with gzip, and - is standard input. Its jobs run on a virtual clock under
each policy: berth, easy (EASY backfilling) and fcfs (first come, first served). A policy
sees users and requested times, and never true run times. For a month of Slurm:
  SLURM_TIME_FORMAT=%s sacct --allusers --allocations --parsable2 --starttime now-30days \
    --format JobID,User,Submit,Start,End,Elapsed,Timelimit,NCPUS > month.txt

Two files are a GPU trace. Its pods are placed on its nodes, one at a time, with each
strategy. Pods never finish, and a pod that does not fit is dropped. The files are CSV
or .xlsx, with the columns of Alibaba's cluster-trace-gpu-v2023:
  nodes  sn, cpu_milli, memory_mib, gpu, model
  pods   name, cpu_milli, memory_mib, num_gpu, gpu_milli, gpu_spec (models split by |)

Pods arrive in the file's order. With --demand, they are shuffled and then followed by
random draws from the file, until they have asked for that share of all GPUs.`,
		Example: `  berth replay KTH-SP2-1996-2.1-cln.swf.gz --policy berth,easy --svg waits.svg
  berth replay month.txt --processors 4096 --schedule starts.csv
  berth replay nodes.csv pods.csv
  berth replay nodes.csv pods.csv --demand 130% --seeds 10 --strategy thrifty,pack --svg packing.svg`,
		Args: cmdline.ArgsBetween(1, 2),
	}
	c := &replayCommand{sess: sess, format: cmdline.AddFormatFlag(cmd)}
	forLog := pflag.NewFlagSet("log", pflag.ContinueOnError)
	forTrace := pflag.NewFlagSet("trace", pflag.ContinueOnError)
	c.log.add(forLog)
	c.trace.add(forTrace)
	cmd.Flags().AddFlagSet(forLog)
	cmd.Flags().AddFlagSet(forTrace)
	cmd.Flags().StringVar(&c.chart, "svg", "", "write a chart of the results to `FILE`")
	cmdline.CompleteWith(cmd, "policy", batchlog.Policies...)
	cmdline.CompleteWith(cmd, "strategy", replayStrategies...)
	cmd.RunE = func(cmd *cobra.Command, paths []string) error {
		if err := checkChartPath(c.chart); err != nil {
			return err
		}
		if len(paths) == 1 {
			if err := refuseFlags(forTrace, "a GPU trace, which is two files; leave it out, or write berth replay NODES.csv PODS.csv"); err != nil {
				return err
			}
			return c.replayLog(cmd, paths[0])
		}
		if err := refuseFlags(forLog, "a batch log, which is one file; leave it out, or write berth replay LOG"); err != nil {
			return err
		}
		return c.replayTrace(cmd, paths[0], paths[1])
	}
	return cmd
}

// refuseFlags fails if a flag of the other form was given.
func refuseFlags(others *pflag.FlagSet, form string) (err error) {
	others.VisitAll(func(flag *pflag.Flag) {
		if flag.Changed && err == nil {
			err = session.Usagef("--%s is for %s", flag.Name, form)
		}
	})
	return err
}

// checkChartPath refuses before the work is done. The suffix keeps --svg from
// swallowing, and then overwriting, a file that was to be replayed.
func checkChartPath(path string) error {
	if path == "" {
		return nil
	}
	if !strings.EqualFold(filepath.Ext(path), ".svg") {
		return session.Usagef("--svg: %q does not end in .svg; name the file to draw into, such as chart.svg", path)
	}
	return checkOutputPath("--svg", path)
}

func checkOutputPath(flag, path string) error {
	if folder, err := os.Stat(filepath.Dir(path)); err != nil || !folder.IsDir() {
		return session.Usagef("%s: there is no folder %s; make it first", flag, filepath.Dir(path))
	}
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		return session.Usagef("%s: %s is a folder; name a file in it", flag, path)
	}
	return nil
}
