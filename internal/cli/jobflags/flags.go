package jobflags

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/berth/berth/affinity"
	"github.com/berth/berth/internal/agent/facts"
	"github.com/berth/berth/internal/cli/cmdline"
	"github.com/berth/berth/internal/files/jobfile"
	"github.com/berth/berth/internal/kube"
	"github.com/berth/berth/internal/login/token"
	"github.com/berth/berth/job"
)

// Flags describe a job, or what to change in the jobs of a file.
type Flags struct {
	Files  []string
	mutual bool
	// all are in the order in which they are applied.
	all []*flagValue
	// Manifests are the Kubernetes files among files, once those are read.
	Manifests []*kube.Objects
}

// Add declares the flags on a command.
func Add(cmd *cobra.Command) *Flags {
	s := builder{&Flags{}, cmd.Flags()}
	s.set.StringArrayVarP(&s.Files, "file", "f", nil, "read jobs from a YAML or JSON `FILE`, a directory of such files, or - for standard input; flags override the file")
	s.word("name", "the job's `NAME` (default: made from the command)", func(j *job.Job, text string) { j.Name = text })
	s.one("count", "count", "run `N` instances", func(j *job.Job, text string) (err error) {
		j.Count, err = cmdline.WholeNumber(text, 1)
		return err
	})
	s.addResources()
	s.addSweeps()
	s.addRules()
	s.addGroups()
	s.addImage()
	s.addProcess()
	s.addTimes()
	s.addService()
	cmdline.CompleteWith(cmd, "restart", string(job.RestartNever), string(job.RestartOnFailure), string(job.RestartAlways))
	cmdline.CompleteWith(cmd, "strategy", string(job.StrategySpread), string(job.StrategyPack), string(job.StrategyThrifty))
	return s.Flags
}

func (s builder) addResources() {
	for _, r := range [][2]string{
		{"cpu", "the CPU `CORES` for each instance: 2, 0.5 or 500m"},
		{"memory", "the memory `SIZE` for each instance: 512Mi or 4G"},
		{"gpu", "`N` whole GPUs for each instance, or a share of one: 0.25"},
	} {
		s.one(r[0], "resources", r[1], func(j *job.Job, text string) error { return j.Resources.Set(r[0], text) })
	}
	s.each("resource", "resources", "another resource for each instance, as `NAME=N`: fpga=1", func(j *job.Job, text string) error {
		for item := range strings.SplitSeq(text, ",") {
			name, amount, ok := strings.Cut(item, "=")
			if !ok {
				return fmt.Errorf("%q has no amount; write NAME=N, as in fpga=1", item)
			}
			name = strings.TrimSpace(name)
			if slices.Contains([]string{"cpu", "memory", "gpu"}, name) && s.set.Changed(name) {
				return fmt.Errorf("%s is given twice, here and as --%[1]s; keep one", name)
			}
			if err := j.Resources.Set(name, amount); err != nil {
				return err
			}
		}
		return nil
	})
	s.list("port", "ports", "give each instance a free TCP port in $BERTH_PORT_<NAME>, or the one that `NAME[=PORT]` states; may be repeated", setPorts)
	s.each("label", "labels", "put a `KEY[:VALUE]` label on each instance, for --with and --not-with to match; may be repeated", func(j *job.Job, text string) error {
		_, more, _ := strings.Cut(text, ",")
		if strings.Contains(more, ":") {
			return fmt.Errorf("%q looks like several labels; give --label once for each", text)
		}
		if !slices.Contains(j.Labels, text) {
			j.Labels = append(j.Labels, text)
		}
		return nil
	})
}

// setPorts adds to the file's ports, and overrides those of the same name.
func setPorts(j *job.Job, texts []string) error {
	given := map[string]int{}
	for text := range strings.SplitSeq(strings.Join(texts, ","), ",") {
		name, number, err := job.ParsePort(strings.TrimSpace(text))
		if err != nil {
			return err
		}
		if earlier, isKnown := given[name]; isKnown && earlier != number {
			return fmt.Errorf("%q is given twice; keep one", name)
		}
		given[name] = number
	}
	if j.Ports == nil {
		j.Ports = map[string]int{}
	}
	maps.Copy(j.Ports, given)
	return nil
}

var ruleUsage = map[string]string{
	"on":              "run only on nodes whose attributes match `SELECTOR`",
	"not-on":          "never run on nodes that match `SELECTOR`",
	"prefer-on":       "prefer nodes that match `SELECTOR`",
	"prefer-not-on":   "prefer to avoid nodes that match `SELECTOR`",
	"with":            "run only on a node with an instance whose labels match `SELECTOR`; end it with @SCOPE to mean the same domain",
	"not-with":        "never run beside instances that match `SELECTOR`",
	"prefer-with":     "prefer to run beside instances that match `SELECTOR`",
	"prefer-not-with": "prefer not to run beside instances that match `SELECTOR`",
}

func (s builder) addRules() {
	for _, word := range affinity.Words() {
		s.list(word, "", ruleUsage[word]+"; repeat for OR", func(j *job.Job, texts []string) error {
			// Added to the file's rules, these would be ORed with them and so loosen them.
			j.Affinities = slices.DeleteFunc(j.Affinities, func(r affinity.Rule) bool { return r.Word() == word })
			for _, text := range texts {
				rule, err := affinity.ParseRule(word, text)
				if err != nil {
					return err
				}
				rule.Mutual = s.mutual && word == "not-with"
				j.Affinities = append(j.Affinities, rule)
			}
			return nil
		})
	}
	s.toggle("required-priority", "", "prefer nodes that match an earlier --on or --with to those that match only a later one",
		func(j *job.Job, on bool) { j.RequiredPriority = on })
	s.toggle("preferred-priority", "", "let an earlier preference outrank a later one (on by default; =false turns it off)",
		func(j *job.Job, on bool) { j.PreferredPriority = &on })
	s.toggle("preferred-anti-other-labels", "", "treat preferences as required, and fail at once if they leave no node",
		func(j *job.Job, on bool) { j.PreferredAntiOtherLabels = on })
}

func (s builder) addGroups() {
	s.each("max-per", "limits", "run at most N instances in each domain, as `SCOPE=N`: node=1, rack=2", func(j *job.Job, text string) error {
		scope, number, ok := strings.Cut(text, "=")
		scope = strings.TrimSpace(scope)
		if !ok || scope == "" {
			return fmt.Errorf("%q is not SCOPE=N; write node=1, or rack=2", text)
		}
		most, err := cmdline.WholeNumber(number, 1)
		j.Limits = slices.DeleteFunc(j.Limits, func(l job.Limit) bool {
			return len(l.Match) == 0 && l.Min == 0 && (l.Per == scope || l.Per == "" && scope == affinity.NodeScope)
		})
		j.Limits = append(j.Limits, job.Limit{Per: scope, Max: &most})
		return err
	})
	s.set.BoolVar(&s.mutual, "mutual", false, "apply --not-with both ways, so that matching instances placed later also avoid this job")
	s.list("spread", "spread", "spread instances evenly over the domains of `SCOPE[=MAXSKEW]`; MAXSKEW is a hard limit on the difference between domains", func(j *job.Job, texts []string) (err error) {
		j.Spread = nil
		for text := range strings.SplitSeq(strings.Join(texts, ","), ",") {
			scope, skew, hard := strings.Cut(text, "=")
			spread := job.Spread{Over: strings.TrimSpace(scope)}
			if hard {
				spread.MaxSkew, err = cmdline.WholeNumber(skew, 1)
				if err != nil {
					return err
				}
			}
			j.Spread = append(j.Spread, spread)
		}
		return nil
	})
	s.list("pack", "pack", "prefer the fewest domains of `SCOPE`, such as rack or node", func(j *job.Job, texts []string) error {
		j.Pack = nil
		for scope := range strings.SplitSeq(strings.Join(texts, ","), ",") {
			j.Pack = append(j.Pack, strings.TrimSpace(scope))
		}
		return nil
	})
	s.toggle("gang", "", "place all instances at once, or none (gang scheduling)", func(j *job.Job, on bool) { j.Gang = on })
	s.word("together", "place all instances in one domain of `SCOPE`, or none", func(j *job.Job, text string) { j.Together = text })
	s.word("group", "place the file's jobs all or none, as the group `NAME`", func(j *job.Job, text string) { j.Group = text })
	s.each("tolerate", "tolerate", "also allow dedicated nodes whose berth.dedicated attribute is `VALUE`", func(j *job.Job, text string) error {
		j.Tolerate = append(j.Tolerate, strings.Split(text, ",")...)
		return nil
	})
	s.word("strategy", "the `STRATEGY` that picks among equally good nodes: spread (the default), pack, or thrifty (the default with GPUs)",
		func(j *job.Job, text string) { j.Strategy = job.Strategy(strings.ToLower(text)) })
	s.one("priority", "priority", "the job's priority `N`; higher goes first, but above 0 only among your own jobs unless your token has a --max-priority", func(j *job.Job, text string) (err error) {
		j.Priority, err = cmdline.WholeNumber(text, -1<<31)
		return err
	})
}

func (s builder) addProcess() {
	s.toggle("hold", "hold", "run no command; only hold the resources and labels until the job is stopped", func(j *job.Job, on bool) { j.Hold = on })
	s.toggle("export-env", "env", "pass this shell's environment to the job, except Berth's variables, tokens and GPU selections", func(j *job.Job, on bool) {
		if on {
			stated := j.Env
			j.Env = exportable(os.Environ())
			maps.Copy(j.Env, stated)
		}
	})
	s.each("env", "env", "set an environment variable, as `NAME=VALUE`; NAME alone takes its value from this shell", func(j *job.Job, text string) error {
		name, value, ok := strings.Cut(text, "=")
		if !ok {
			if value, ok = os.LookupEnv(name); !ok {
				return fmt.Errorf("%s is not set here; export it, or write %[1]s=VALUE", name)
			}
		}
		if j.Env == nil {
			j.Env = map[string]string{}
		}
		j.Env[name] = value
		return nil
	})
	s.word("workdir", "start in `DIR`, which must exist on the node (default: the current directory, if the node has it)", func(j *job.Job, text string) { j.Workdir = text })
	s.toggle("scratch", "submitDir", "start in an empty scratch directory, and not in the current one", func(j *job.Job, on bool) {
		if on {
			j.SubmitDir = job.ScratchDir
		}
	})
	s.word("upload", "start in a private copy of `DIR`, without what git ignores; up to 1 GiB", func(j *job.Job, text string) { j.Upload = text })
	s.shortToggle("interactive", "i", "stdin", "pass standard input to the job", func(j *job.Job, on bool) { j.Stdin = on })
	s.shortToggle("tty", "t", "tty", "give the job a terminal, and connect this one to it", func(j *job.Job, on bool) { j.TTY = on })
	s.word("restart", "the restart `POLICY`: never (the default), on-failure or always",
		func(j *job.Job, text string) { j.Restart = job.Restart(strings.ToLower(text)) })
}

func (s builder) addTimes() {
	s.toggle("preemptible", "", "let the job use reserved room and go past your caps; it is stopped and queued again when other work needs its room",
		func(j *job.Job, on bool) { j.Preemptible = on })
	s.toggle("no-wait", "", "fail instead of waiting if the job cannot be placed now", func(j *job.Job, on bool) {
		j.NoWait = on
		if on {
			j.ScheduleTimeout = 0
		}
	})
	s.time("schedule-timeout", "scheduleTimeout", "fail if the job is not placed within this `TIME`",
		func(j *job.Job) *time.Duration { return &j.ScheduleTimeout })
	s.time("match-timeout", "matchTimeout", "fail if no node qualifies for this `TIME`; waiting for room does not count",
		func(j *job.Job) *time.Duration { return &j.MatchTimeout })
	s.time("time-limit", "timeLimit", "stop an instance that has run for this `TIME`: 90s, 2h, 3d",
		func(j *job.Job) *time.Duration { return &j.TimeLimit })
	s.time("stop-grace", "stopGrace", "the `TIME` between SIGTERM and SIGKILL when an instance is stopped (default 10s)",
		func(j *job.Job) *time.Duration { return &j.StopGrace })
	s.one("replace-after", "replaceAfter", "replace a restartable instance, or let the rest of a gang go, once its node has been unreachable for this `TIME`, or never (default 2m)",
		func(j *job.Job, text string) (err error) {
			j.ReplaceAfter, err = jobfile.ParseReplaceAfter(text)
			return err
		})
}

// exportable leaves out what Berth sets for each instance, this machine's devices, and a token under any name.
func exportable(environment []string) map[string]string {
	env := map[string]string{}
	isInJob := slices.ContainsFunc(environment, func(entry string) bool { return strings.HasPrefix(entry, "BERTH_JOB=") })
	for _, entry := range environment {
		name, value, _ := strings.Cut(entry, "=")
		_, notToken := token.Parse(value)
		own := strings.HasPrefix(name, "BERTH_") || slices.Contains([]string{"", "_", "PWD", "OLDPWD", "SHLVL"}, name)
		own = own || isInJob && slices.Contains([]string{"MASTER_ADDR", "MASTER_PORT", "RANK", "WORLD_SIZE"}, name)
		if notToken != nil && !own && !facts.SelectsDevices(name) && utf8.ValidString(entry) {
			env[name] = value
		}
	}
	return env
}
