package ask

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/berth/berth/internal/cli/session"
	"github.com/berth/berth/internal/cli/terminal"
	"github.com/berth/berth/internal/files"
	"github.com/berth/berth/internal/sched/replay"
	"github.com/berth/berth/job"
)

var replayStrategies = []string{string(job.StrategyThrifty), string(job.StrategyPack), string(job.StrategySpread)}

type traceFlags struct {
	strategies       []string
	demand           string
	seeds, firstSeed int
}

func (f *traceFlags) add(flags *pflag.FlagSet) {
	flags.StringSliceVar(&f.strategies, "strategy", replayStrategies, "for a trace, the strategies to compare, as a `LIST` or by repeating the flag")
	flags.StringVar(&f.demand, "demand", "", "for a trace, the GPU demand to reach, as a `PERCENT` of capacity (default: the pods as listed)")
	flags.IntVar(&f.seeds, "seeds", 10, "with --demand, take the mean of `N` shuffles")
	flags.IntVar(&f.firstSeed, "first-seed", 1, "with --demand, number the shuffles from `N`")
}

func (c *replayCommand) replayTrace(cmd *cobra.Command, nodesPath, podsPath string) error {
	options, err := c.trace.options(cmd.Flags().Changed("seeds") || cmd.Flags().Changed("first-seed"))
	if err != nil {
		return err
	}
	trace, err := readTrace(c.sess, nodesPath, podsPath)
	if err != nil {
		return err
	}
	progress := c.sess.Stderr.NewProgress()
	options.Progress = func(share float64) { progress.Bar("replaying", share) }
	report, err := trace.Compare(cmd.Context(), options)
	progress.Wipe()
	if err != nil {
		return err
	}
	if c.format.IsJSON() {
		err = c.sess.Stdout.JSON(report)
	} else {
		printPacking(c.sess, &report)
	}
	if err != nil || c.chart == "" {
		return err
	}
	return os.WriteFile(c.chart, report.SVG(filepath.Base(podsPath)), 0o666)
}

func (f *traceFlags) options(seeded bool) (replay.Options, error) {
	const mostSeeds, mostFirst = 1000, 1 << 30
	o := replay.Options{Seeds: f.seeds, FirstSeed: f.firstSeed}
	for _, name := range f.strategies {
		name = strings.TrimSpace(name)
		if !slices.Contains(replayStrategies, name) {
			return o, session.Usagef("--strategy: %q is not a strategy; use spread, pack or thrifty", name)
		}
		if !slices.Contains(o.Strategies, job.Strategy(name)) {
			o.Strategies = append(o.Strategies, job.Strategy(name))
		}
	}
	digits, marked := strings.CutSuffix(f.demand, "%")
	demand, err := strconv.Atoi(digits)
	switch {
	case len(o.Strategies) == 0:
		return o, session.Usagef("--strategy is empty; name spread, pack or thrifty")
	case f.demand == "" && seeded:
		return o, session.Usagef("--seeds and --first-seed apply only with a demand to reach; add one, such as --demand 130%%")
	case f.demand == "":
		return o, nil
	case err != nil || demand < 1 || demand > replay.MostDemand || demand < 10 && !marked:
		return o, session.Usagef("--demand: %q is not a whole percentage from 1%% to %d%%; write it as 130%%", f.demand, replay.MostDemand)
	case f.seeds < 1 || f.seeds > mostSeeds:
		return o, session.Usagef("--seeds: %d is not between 1 and %d", f.seeds, mostSeeds)
	case f.firstSeed < 0 || f.firstSeed > mostFirst:
		return o, session.Usagef("--first-seed: %d is not between 0 and %d", f.firstSeed, mostFirst)
	}
	o.Demand = demand
	return o, nil
}

func readTrace(sess *session.Session, nodesPath, podsPath string) (*replay.Trace, error) {
	nodes, err := files.Open(nodesPath, sess.Stdin)
	if err != nil {
		return nil, err
	}
	pods, err := files.Open(podsPath, sess.Stdin)
	if err != nil {
		return nil, err
	}
	trace, err := replay.Read(nodes, pods)
	if err != nil {
		_, swapped := replay.Read(pods, nodes)
		if swapped == nil {
			return nil, session.Usagef("%s has the pods and %s the nodes; give the nodes first", nodesPath, podsPath)
		}
		return nil, err
	}
	sess.Warn(trace.Notes...)
	return trace, nil
}

func printPacking(sess *session.Session, r *replay.Report) {
	order := "as listed"
	if len(r.Seeds) > 0 {
		order = "shuffled, mean of " + terminal.Plural(len(r.Seeds), "seed")
	}
	demand := strings.TrimSuffix(fmt.Sprintf("%.2f", r.Demand), ".00") + "%"
	sess.Stdout.Linef("%s with %s; %s, %s, to a demand of %s of the GPUs.",
		terminal.Plural(r.Nodes, "node"), terminal.Plural(r.GPUs, "GPU"), terminal.Plural(r.Pods, "pod"), order, demand)
	sess.Stdout.Linef("")
	headers := []string{"STRATEGY", "PLACED", "DROPPED"}
	last := len(r.Results[0].Curve) - 1
	points := []int{last}
	if r.Demand > 100 {
		headers = append(headers, "GPU ALLOCATED AT 100%", "AT "+demand)
		points = []int{100, last}
	} else {
		headers = append(headers, "GPU ALLOCATED")
	}
	table := sess.Stdout.Table(headers...)
	for _, result := range r.Results {
		cells := []any{result.Strategy, fmt.Sprintf("%.0f", result.Placed), fmt.Sprintf("%.0f", result.Dropped)}
		for _, i := range points {
			at := result.Curve[i]
			cell := fmt.Sprintf("%.2f%%", at.Allocated)
			if len(r.Seeds) > 1 {
				cell += fmt.Sprintf(" (%.2f-%.2f)", at.Lowest, at.Highest)
			}
			cells = append(cells, cell)
		}
		table.Row(cells...)
	}
	table.Print()
	sess.Stdout.Linef("")
	names := r.Misfits
	if len(names) > 0 {
		if len(names) > 5 {
			names = append(names[:5:5], "...")
		}
		sess.Stdout.Linef("%s would fit no node even if it were empty: %s", terminal.Plural(len(r.Misfits), "pod"), strings.Join(names, ", "))
	}
	sess.Stdout.Linef("%s no rule broken; no GPU, CPU or memory overcommitted; no pod dropped that had room.", terminal.Green("Checked:"))
}
