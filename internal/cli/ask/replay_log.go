package ask

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/berth/berth/internal/cli/session"
	"github.com/berth/berth/internal/cli/terminal"
	"github.com/berth/berth/internal/files"
	"github.com/berth/berth/internal/sched/batchlog"
)

// statusInterrupted is what a shell reports for a command that Ctrl-C ended.
const statusInterrupted = 130

type logFlags struct {
	policies   []string
	noLimits   bool
	processors int
	schedule   string
}

func (f *logFlags) add(flags *pflag.FlagSet) {
	flags.StringSliceVar(&f.policies, "policy", batchlog.Policies, "for a log, the policies to compare, as a `LIST` or by repeating the flag")
	flags.BoolVar(&f.noLimits, "no-limits", false, "for a log, hide the requested times from every policy")
	flags.IntVar(&f.processors, "processors", 0, "for a log, replay on `N` processors (default: its MaxProcs or MaxNodes; for sacct, the most in use at once)")
	flags.StringVar(&f.schedule, "schedule", "", "for a log, write job,start as CSV to `FILE`, for the first policy named")
}

func (f *logFlags) options(sized bool) (batchlog.Options, error) {
	o := batchlog.Options{NoLimits: f.noLimits}
	for _, name := range f.policies {
		name = strings.ToLower(strings.TrimSpace(name))
		if !slices.Contains(batchlog.Policies, name) {
			return o, session.Usagef("--policy: %q is not a policy; use berth, easy or fcfs", name)
		}
		if !slices.Contains(o.Policies, name) {
			o.Policies = append(o.Policies, name)
		}
	}
	switch {
	case len(o.Policies) == 0:
		return o, session.Usagef("--policy is empty; name berth, easy or fcfs")
	case sized && (f.processors < 1 || f.processors > batchlog.MaxProcessors):
		return o, session.Usagef("--processors: %d is not between 1 and %d", f.processors, batchlog.MaxProcessors)
	}
	return o, nil
}

func (c *replayCommand) replayLog(cmd *cobra.Command, path string) error {
	options, err := c.log.options(cmd.Flags().Changed("processors"))
	if err != nil {
		return err
	}
	if err := c.checkSchedulePath(path); err != nil {
		return err
	}
	log, err := c.readLog(path)
	if err != nil {
		return err
	}
	c.sess.Warn(log.Notes...)

	ctx, stop := session.Interruptible(cmd.Context())
	defer stop()
	progress := c.sess.Stderr.NewProgress()
	options.Progress = func(share float64) { progress.Bar("replaying", share) }
	report, err := log.Compare(ctx, options)
	progress.Wipe()
	if ctx.Err() != nil {
		return session.Exit{Status: statusInterrupted, Cause: errors.New("interrupted; nothing was written")}
	}
	if err != nil {
		return err
	}

	if c.format.IsJSON() {
		err = c.sess.Stdout.JSON(report)
	} else {
		printWaits(c.sess, &report)
	}
	if err == nil && c.log.schedule != "" {
		err = os.WriteFile(c.log.schedule, log.ScheduleCSV(report.Results[0]), 0o666)
	}
	if err == nil && c.chart != "" {
		err = os.WriteFile(c.chart, report.SVG(filepath.Base(logName(path))), 0o666)
	}
	return err
}

func (c *replayCommand) checkSchedulePath(logPath string) error {
	path := c.log.schedule
	switch {
	case path == "":
		return nil
	case path == "-":
		return session.Usagef("--schedule: standard output has the report; name a file, such as starts.csv")
	case isSameFile(path, logPath):
		return session.Usagef("--schedule: %s is the log itself; name another file, such as starts.csv", path)
	case filepath.Clean(path) == filepath.Clean(c.chart):
		return session.Usagef("--schedule and --svg both name %s; give each its own file", path)
	}
	return checkOutputPath("--schedule", path)
}

func isSameFile(a, b string) bool {
	first, firstErr := os.Stat(a)
	second, secondErr := os.Stat(b)
	return firstErr == nil && secondErr == nil && os.SameFile(first, second)
}

func logName(path string) string {
	if path == "-" {
		return "stdin"
	}
	return path
}

func (c *replayCommand) readLog(path string) (*batchlog.Log, error) {
	if path == "-" {
		return batchlog.Read(logName(path), c.sess.Stdin, c.log.processors)
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, &files.Error{File: path, Err: errors.Unwrap(err)}
	}
	defer file.Close()
	return batchlog.Read(path, file, c.log.processors)
}

func printWaits(sess *session.Session, r *batchlog.Report) {
	hidden := ""
	if r.NoLimits {
		hidden = ", with time limits hidden"
	}
	sess.Stdout.Linef("%s of %s on %s%s.",
		terminal.Plural(r.Jobs, "job"), terminal.Plural(r.Users, "user"), terminal.Plural(r.Processors, "processor"), hidden)
	if len(r.Dropped) > 0 {
		sess.Stdout.Linef("Dropped: %s.", batchlog.DescribeDropped(r.Dropped))
	}
	sess.Stdout.Linef("")
	headers := []string{"POLICY"}
	for _, measure := range batchlog.Measures {
		headers = append(headers, strings.ToUpper(measure.Title))
	}
	table := sess.Stdout.Table(headers...)
	for _, result := range r.Results {
		cells := []any{result.Policy}
		for _, measure := range batchlog.Measures {
			_, text := measure.Of(result)
			cells = append(cells, text)
		}
		table.Row(cells...)
	}
	table.Print()
	sess.Stdout.Linef("")
	sess.Stdout.Linef("%s every job ran once, none before its submission, and never on more processors than there are.", terminal.Green("Checked:"))
}
