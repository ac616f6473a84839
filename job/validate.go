package job

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"path"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/berth/berth/affinity"
	"github.com/berth/berth/internal/input/scalar"
)

// MaxCount is the most instances that a job may have.
const MaxCount = 100_000

const (
	maxLabels  = 256
	maxRules   = 4096
	maxValues  = 8 * maxRules
	maxProcess = 100 << 10
	maxBytes   = 1 << 20
)

// FieldError is a fault in one field of a job.
type FieldError struct {
	// Field is the name that a job file uses, with the index in a list: "affinities[2]".
	Field string
	Err   error
}

func (e *FieldError) Error() string { return e.Field + ": " + e.Err.Error() }
func (e *FieldError) Unwrap() error { return e.Err }

// ErrNoCommand is in the chain of Validate's error when the job's only fault is
// that it neither runs nor holds. Such a job can still be planned and explained.
var ErrNoCommand = errors.New("there is nothing to run; give a command, or set hold to take only capacity and labels")

func fault(field, format string, args ...any) error {
	return &FieldError{field, fmt.Errorf(format, args...)}
}

func faultAt(field string, index int, err error) error {
	return &FieldError{fmt.Sprintf("%s[%d]", field, index), err}
}

// Validate returns the job's first fault as a [*FieldError], or nil.
func (j *Job) Validate() error {
	// These come first, as they bound the cost of the rest.
	if err := cmp.Or(j.checkName(), j.checkNumbers(), j.checkWords(), j.checkSize()); err != nil {
		return err
	}
	return cmp.Or(
		j.checkIndexes(), j.checkMaxRunning(), j.checkRetries(), j.checkParents(), j.checkReady(), j.checkParallel(),
		j.checkLabels(), j.checkRules(), j.checkScopes(), j.checkPorts(), j.checkGroup(), j.checkInput(), j.checkImage(), j.checkProcess(),
	)
}

func (j *Job) checkName() error {
	if len(j.Name) > scalar.MaxName {
		return fault("name", "it has %d bytes; the limit is %d", len(j.Name), scalar.MaxName)
	}
	for i, r := range j.Name {
		if !scalar.NameRune(r) || r == '/' || i == 0 && (r == '-' || r == '.') {
			return fault("name", "%q has %q; use letters, digits and _ - . and start with a letter or digit", j.Name, r)
		}
	}
	return nil
}

func (j *Job) checkNumbers() error {
	switch {
	case j.Count < 0 || j.Count > MaxCount:
		return fault("count", "%d is not between 1 and the limit of %d", j.Count, MaxCount)
	case j.Priority < math.MinInt32 || j.Priority > math.MaxInt32:
		return fault("priority", "%d is not between %d and %d", j.Priority, math.MinInt32, math.MaxInt32)
	case j.ScheduleTimeout < 0:
		return fault("scheduleTimeout", "%s is negative; write a time such as 30s", j.ScheduleTimeout)
	case j.NoWait && j.ScheduleTimeout > 0:
		return fault("scheduleTimeout", "noWait leaves no time to wait; drop one of the two")
	case j.MatchTimeout < 0:
		return fault("matchTimeout", "%s is negative; write a time such as 30s", j.MatchTimeout)
	case j.TimeLimit < 0:
		return fault("timeLimit", "%s is negative; write a time such as 2h", j.TimeLimit)
	case j.StopGrace < 0:
		return fault("stopGrace", "%s is negative; write a time such as 30s", j.StopGrace)
	case j.ReplaceAfter < 0 && j.ReplaceAfter != Never:
		return fault("replaceAfter", "%s is negative; write a time such as 2m, or never", j.ReplaceAfter)
	}
	if err := j.Resources.Check(); err != nil {
		return &FieldError{"resources", err}
	}
	return nil
}

func (j *Job) checkWords() error {
	switch j.Strategy {
	case "", StrategySpread, StrategyPack, StrategyThrifty:
	default:
		return fault("strategy", "%q is not a strategy; use spread, pack or thrifty", j.Strategy)
	}
	switch j.Restart {
	case "", RestartNever, RestartOnFailure, RestartAlways:
	default:
		return fault("restart", "%q is not a policy; use never, on-failure or always", j.Restart)
	}
	return nil
}

func (j *Job) checkSize() error {
	if len(j.Labels) > maxLabels {
		return fault("labels", "there are %d; the limit is %d", len(j.Labels), maxLabels)
	}
	if rules := len(j.Affinities) + len(j.Limits) + len(j.Spread) + len(j.Pack); rules > maxRules {
		return fault("affinities", "there are %d rules, limits and spreads; the limit is %d", rules, maxRules)
	}
	values, size := len(j.Tolerate), textSize(j.Tolerate)+textSize(j.Pack)+textSize(j.Labels)+j.processSize()
	count := func(s affinity.Selector, scope string) {
		size += len(scope)
		for _, o := range s {
			values += max(1, len(o.Values)) // an operator with none costs as much
			size += len(o.Key) + textSize(o.Values)
		}
	}
	for _, rule := range j.Affinities {
		count(rule.Selector, rule.Scope)
	}
	for _, limit := range j.Limits {
		count(limit.Match, limit.Per)
	}
	for _, spread := range j.Spread {
		count(spread.Match, spread.Over)
	}
	switch {
	case j.processSize() > maxProcess:
		return fault("command", "with the environment it has %d bytes; the limit is 100 KiB, so put long input in a file", j.processSize())
	case values > maxValues:
		return fault("affinities", "the rules list %d values; the limit is %d", values, maxValues)
	case size > maxBytes:
		return fault("affinities", "the job has %d bytes in all; the limit is 1 MiB", size)
	}
	return nil
}

func textSize(texts []string) int {
	size := len(texts)
	for _, text := range texts {
		size += len(text)
	}
	return size
}

func (j *Job) processSize() int {
	size := textSize(j.Command) + len(j.Workdir) + len(j.SubmitDir) + len(j.Upload)
	if j.Image != nil {
		size += len(j.Image.Name) + textSize(j.Image.Mounts)
	}
	for name, value := range j.Env {
		size += len(name) + len(value) + 2
	}
	return size
}

func (j *Job) checkLabels() error {
	for i, label := range j.Labels {
		key, value := SplitLabel(label)
		err := cmp.Or(scalar.CheckName(key), scalar.CheckValue(value))
		switch {
		case err != nil && strings.Contains(key, "="):
			err = fmt.Errorf("a label takes a colon; write %s", strings.Replace(label, "=", ":", 1))
		case strings.HasPrefix(key, "berth."):
			err = fmt.Errorf("%q: only Berth sets berth.* labels; choose another key", label)
		}
		if err != nil {
			return faultAt("labels", i, err)
		}
	}
	for i, value := range j.Tolerate {
		if err := scalar.CheckValue(value); err != nil {
			return faultAt("tolerate", i, err)
		}
	}
	return nil
}

func (j *Job) checkRules() error {
	for i, rule := range j.Affinities {
		if err := rule.Check(); err != nil {
			return faultAt("affinities", i, err)
		}
	}
	for i, limit := range j.Limits {
		if err := limit.check(); err != nil {
			return faultAt("limits", i, err)
		}
	}
	return nil
}

func (l Limit) check() error {
	switch {
	case l.Min < 0 || l.Min > math.MaxInt32 || l.Max != nil && (*l.Max < 0 || *l.Max > math.MaxInt32):
		return fmt.Errorf("min and max count instances; keep them between 0 and %d", math.MaxInt32)
	case l.Min == 0 && l.Max == nil:
		return errors.New("it bounds nothing; give min or max")
	case l.Max != nil && l.Min > *l.Max:
		return fmt.Errorf("min %d is above max %d, so no domain could pass; lower min or raise max", l.Min, *l.Max)
	case l.Mutual && l.Max == nil:
		return errors.New("mutual keeps a max holding, and there is none; give max, or drop mutual")
	}
	if l.Per != "" {
		if err := scalar.CheckName(l.Per); err != nil {
			return fmt.Errorf("per: %w", err)
		}
	}
	if len(l.Match) == 0 {
		return nil
	}
	return l.Match.Check(affinity.Instance)
}

func (j *Job) checkScopes() error {
	for i, spread := range j.Spread {
		if err := scalar.CheckName(spread.Over); err != nil {
			return faultAt("spread", i, fmt.Errorf("over takes node or an attribute such as rack: %w", err))
		}
		if spread.MaxSkew < 0 || spread.MaxSkew > MaxCount {
			return faultAt("spread", i, fmt.Errorf("maxSkew %d is not between 1 and %d", spread.MaxSkew, MaxCount))
		}
		if len(spread.Match) > 0 {
			if err := spread.Match.Check(affinity.Instance); err != nil {
				return faultAt("spread", i, err)
			}
		}
	}
	for i, scope := range j.Pack {
		if err := scalar.CheckName(scope); err != nil {
			return faultAt("pack", i, fmt.Errorf("it takes node or an attribute such as rack: %w", err))
		}
		isOpposite := func(s Spread) bool { return s.Over == scope && len(s.Match) == 0 }
		if slices.ContainsFunc(j.Spread, isOpposite) {
			return faultAt("pack", i, fmt.Errorf("the job is also spread over %s, which is the opposite; drop one of the two", scope))
		}
	}
	if j.Together != "" {
		if err := scalar.CheckName(j.Together); err != nil {
			return &FieldError{"together", err}
		}
	}
	return nil
}

func (j *Job) checkInput() error {
	field := "stdin"
	if j.TTY {
		field = "tty"
	}
	repeats := j.Preemptible || j.Restart == RestartAlways || j.Restart == RestartOnFailure
	switch {
	case !j.TakesInput():
	case j.Hold:
		return fault(field, "a held job runs nothing that could read input; drop hold or %s", field)
	case repeats:
		return fault(field, "input can be read only once, and this job may be started again; drop restart and preemptible, or put the input in a file")
	}
	return nil
}

func (j *Job) checkProcess() error {
	unfit := func(text string) bool { return strings.ContainsRune(text, 0) || !utf8.ValidString(text) }
	if i := slices.IndexFunc(j.Command, unfit); i >= 0 {
		return faultAt("command", i, errors.New("it has a NUL byte or is not UTF-8; pass such data in a file"))
	}
	if len(j.Env) > 0 {
		for _, name := range slices.Sorted(maps.Keys(j.Env)) {
			if name == "" || strings.Contains(name, "=") || unfit(name) || unfit(j.Env[name]) {
				return fault("env", "%q needs a name without =, and UTF-8 text without NUL bytes", name)
			}
		}
	}
	switch {
	case j.Workdir != "" && (!path.IsAbs(j.Workdir) || unfit(j.Workdir)):
		return fault("workdir", "%q is not an absolute path; give the path on the node, from /", j.Workdir)
	case j.SubmitDir != "" && j.SubmitDir != ScratchDir && (!path.IsAbs(j.SubmitDir) || unfit(j.SubmitDir)):
		return fault("submitDir", "%q is not an absolute path; give it from /, or write %s", j.SubmitDir, ScratchDir)
	case j.Upload != "" && j.Workdir != "":
		return fault("upload", "the job starts in its copy of the upload, so it cannot have a workdir too; drop one of the two")
	case j.Upload != "" && j.Hold:
		return fault("upload", "a held job runs nothing that could use files; drop hold or upload")
	case j.Hold && len(j.Command) > 0:
		return fault("hold", "a held job runs nothing; drop hold or the command")
	case len(j.Command) > 0 && j.Command[0] == "":
		return fault("command", "the program's name is empty; give one")
	case !j.Hold && !j.Runs():
		return &FieldError{"command", ErrNoCommand}
	}
	return nil
}

func (j *Job) checkGroup() error {
	switch {
	case j.Group == "":
		return nil
	case j.Restart == RestartAlways:
		return fault("group", "a group is never moved or rolled over, so it cannot have restart: always; use on-failure")
	case j.Retries > 0:
		return fault("group", "a group starts again only as a whole, so it takes no retries; use restart: on-failure")
	case j.Preemptible:
		return fault("group", "a group cannot be preemptible; drop one of the two")
	}
	if err := scalar.CheckName(j.Group); err != nil {
		return &FieldError{"group", err}
	}
	return nil
}
