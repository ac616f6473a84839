// Package job describes work: what to run, what it needs and where it may go.
package job

import (
	"path"
	"strings"
	"time"

	"github.com/berth/berth/affinity"
)

// Job is a request for Count like instances. The zero value of each field is
// its default.
type Job struct {
	// Name is unique among live jobs. The server makes one up if it is empty.
	Name string
	// Count is the number of instances; 0 means 1.
	Count int
	// Indexes picks the indexes to run, as in "3,7,10-20". Count is then only what each instance is told.
	Indexes string
	// MaxRunning is the most instances that run at once; 0 is no limit.
	MaxRunning int
	// Retries is how many more times a failed index is tried.
	Retries int
	// After lists jobs that must succeed first, and AfterAny jobs that must end. Each is a name or "@ID".
	After, AfterAny []string

	// Command is the program and its arguments. No shell reads it.
	Command []string
	// Image, if set, is what the command runs in. With no Command, the image's own runs.
	Image *Image
	// Hold makes instances that run nothing, and only hold capacity and labels.
	Hold bool
	Env  map[string]string
	// Workdir must exist on the node, or the instance fails.
	Workdir string
	// SubmitDir is where the job starts if Workdir is empty. A node that lacks
	// it uses a scratch directory. The CLI gives its own working directory.
	// [ScratchDir] says outright what an empty one means, so that the CLI does not fill it in.
	SubmitDir string
	// Upload starts each instance in a private copy of some files, in place of Workdir and SubmitDir.
	// The server takes the digest that an upload gave. The CLI also takes a directory, and uploads it.
	Upload string
	// Stdin keeps standard input open for whoever attaches. Without it, standard input is empty.
	Stdin bool
	// TTY is Stdin, with a terminal for all three streams. LINES and COLUMNS in Env give its first size.
	TTY bool

	// Resources is what each instance asks for; see [Job.Request].
	Resources Resources
	// Labels are "key:value" or "key".
	Labels []string
	// Ports are the TCP ports that each instance needs, by name. [AnyPort] asks for one that is free.
	Ports map[string]int

	Affinities []affinity.Rule
	// RequiredPriority ranks nodes by the first required rule that they match.
	RequiredPriority bool
	// PreferredPriority does so for preferred rules; nil means true.
	PreferredPriority *bool
	// PreferredAntiOtherLabels fails an instance rather than miss a preference.
	PreferredAntiOtherLabels bool

	Limits []Limit
	Spread []Spread
	// Pack lists scopes, in each of which the job prefers the fewest domains.
	Pack []string
	// Gang places all instances or none.
	Gang bool
	// Together is a scope; it makes a gang and puts it in one domain.
	Together string
	// Group names the jobs of one submission that are placed all or none, and fail together. Each is a gang.
	Group string
	// Tolerate lists the values of berth.dedicated that the job may run on.
	Tolerate []string
	// Strategy picks among equally good nodes; see [Job.EffectiveStrategy].
	Strategy Strategy
	// Priority orders waiting work, higher first.
	Priority int
	// Preemptible lets Berth stop an instance, and queue it again, for any job that is not.
	// In return it may use reserved room, and go past its owner's caps.
	Preemptible bool

	// NoWait fails an instance that cannot be placed at once.
	NoWait bool
	// ScheduleTimeout fails an instance that has waited so long; 0 is no limit.
	ScheduleTimeout time.Duration
	// MatchTimeout fails an instance for which no node has qualified for so long. Unlike
	// ScheduleTimeout, it does not run while the instance waits only for room or its turn.
	MatchTimeout time.Duration
	// TimeLimit stops an instance that has run so long; 0 is no limit.
	TimeLimit time.Duration
	// StopGrace is the time from SIGTERM to SIGKILL; 0 means DefaultStopGrace.
	StopGrace time.Duration
	// Restart says when an ended instance is followed by another; empty means never.
	Restart Restart
	// ReplaceAfter is how long a restartable instance's node may be down before
	// the instance is replaced, and a gang member's before the others are stopped.
	// 0 means DefaultReplaceAfter. See [Never].
	ReplaceAfter time.Duration

	// Ready says when an instance serves: "http:PORT/PATH", "tcp:PORT" or "exec:COMMAND", where PORT
	// is a name in Ports. Without it, an instance is ready once it has stayed up for [ReadyWithoutProbe].
	Ready string
	// ReadyTimeout is how long an instance that may be restarted can go without passing its probe.
	// 0 means [DefaultReadyTimeout] from its start, and [DefaultUnreadyTimeout] once it has been ready.
	ReadyTimeout time.Duration
	// Parallel is how many instances a rollover, drain or rebalance replaces at a time; 0 means 1.
	Parallel int
}

// Defaults for the durations of a [Job].
const (
	DefaultStopGrace    = 10 * time.Second
	DefaultReplaceAfter = 2 * time.Minute
	// Never, as ReplaceAfter, is for work that must not run twice.
	Never time.Duration = -1
)

// NameLabel is the key of the label that holds each instance's job name.
const NameLabel = "berth.job"

// Limit bounds the number of matching instances in a domain.
type Limit struct {
	// Match is tested on each instance's own labels; empty means this job's instances.
	Match affinity.Selector
	// Per is the scope; empty means each node.
	Per string
	// Min instances must be in the domain already.
	Min int
	// Max instances may be there afterwards, the newcomer included if it matches; nil is no bound.
	Max *int
	// Mutual keeps Max holding against later instances while this one runs.
	Mutual bool
}

// Spread evens the job's instances over the domains of a scope.
type Spread struct {
	Over string
	// Match counts the instances whose own labels match; empty means this job's instances.
	Match affinity.Selector
	// MaxSkew is the most that a domain may exceed the emptiest by; 0 makes the spread a preference.
	MaxSkew int
}

// Strategy picks among the nodes that the rules leave equal.
type Strategy string

// The strategies.
const (
	StrategySpread  Strategy = "spread"  // the most free CPU and memory
	StrategyPack    Strategy = "pack"    // the least free GPU, and then the least free CPU and memory
	StrategyThrifty Strategy = "thrifty" // the least loss to the work that this cluster usually gets
)

// Restart is a restart policy.
type Restart string

// The restart policies.
const (
	RestartNever     Restart = "never"
	RestartOnFailure Restart = "on-failure"
	RestartAlways    Restart = "always"
)

// Request is what each instance takes from its node: Resources, or 100m of CPU
// and 64Mi of memory if the job states nothing.
func (j *Job) Request() Resources {
	if j.Resources.IsZero() {
		return Resources{CPU: 100, Memory: 64 << 20}
	}
	return j.Resources
}

// EffectiveStrategy is Strategy, or else thrifty with GPUs and spread without.
func (j *Job) EffectiveStrategy() Strategy {
	switch {
	case j.Strategy != "":
		return j.Strategy
	case j.Resources.GPU > 0:
		return StrategyThrifty
	default:
		return StrategySpread
	}
}

// Program is the name of what the job runs, without its directory or any argument.
// It is all that other users may see of the command.
func (j *Job) Program() string {
	if len(j.Command) == 0 && j.Image != nil {
		return path.Base(j.Image.Repository())
	}
	if len(j.Command) == 0 {
		return ""
	}
	// A whole command line may have been given as one word.
	for word := range strings.FieldsSeq(j.Command[0]) {
		name, _, _ := strings.Cut(word, "=")
		return path.Base(name)
	}
	return "?"
}

// TakesInput reports whether anything can be written to an instance's standard input.
func (j *Job) TakesInput() bool { return j.Stdin || j.TTY }

// IsGang reports whether the instances are placed all or none.
func (j *Job) IsGang() bool { return j.Gang || j.Together != "" || j.Group != "" }

// SplitLabel splits a label at its first colon.
func SplitLabel(label string) (key, value string) {
	key, value, _ = strings.Cut(label, ":")
	return key, value
}

// ScratchDir is the SubmitDir that starts each instance in an empty directory of its own.
const ScratchDir = "scratch"
