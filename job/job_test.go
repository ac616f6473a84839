package job

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/berth/berth/affinity"
)

func TestDefaults(t *testing.T) {
	var j Job
	if got := j.Request().String(); got != "cpu=0.1,memory=64Mi" || j.EffectiveStrategy() != StrategySpread || j.IsGang() {
		t.Errorf("a job that states nothing asks for %s by %s", got, j.EffectiveStrategy())
	}
	j = Job{Resources: Resources{GPU: 500}, Together: "rack"}
	if got := j.Request().String(); got != "gpu=0.5" || j.EffectiveStrategy() != StrategyThrifty || !j.IsGang() {
		t.Errorf("a job with a GPU asks for %s by %s", got, j.EffectiveStrategy())
	}
	if j.Strategy = StrategyPack; j.EffectiveStrategy() != StrategyPack {
		t.Error("a stated strategy does not win")
	}
	if key, value := SplitLabel("a:b:c"); key != "a" || value != "b:c" {
		t.Errorf("a:b:c splits into %s and %s", key, value)
	}
}

func withValues(n int, value string) []affinity.Rule {
	selector := affinity.Selector{{Op: affinity.In, Key: "k", Values: slices.Repeat([]string{value}, n)}}
	return []affinity.Rule{{Kind: affinity.Resource, Type: affinity.Required, Selector: selector}}
}

func TestAJobAtEveryLimitIsValid(t *testing.T) {
	for _, j := range []Job{
		{Name: "été_1.a-b", Count: MaxCount, Labels: slices.Repeat([]string{"a:b:c"}, maxLabels), ReplaceAfter: Never},
		{Affinities: slices.Repeat(withValues(1, "v"), maxRules)},
		{Affinities: withValues(maxValues, "v"), Limits: []Limit{{Max: new(0)}}},
	} {
		j.Hold = true
		if err := j.Validate(); err != nil {
			t.Error(err)
		}
	}
}

func TestAFaultNamesItsField(t *testing.T) {
	compares := affinity.Selector{{Op: affinity.GT, Key: "k", Values: []string{"1"}}}
	for _, c := range []struct {
		field, cause string
		job          Job
	}{
		{"name", "'/'", Job{Name: "a/1"}},
		{"name", "start with", Job{Name: "-a"}},
		{"count", "limit", Job{Count: MaxCount + 1}},
		{"count", "between", Job{Count: -1}},
		{"priority", "between", Job{Priority: 1 << 31}},
		{"scheduleTimeout", "noWait", Job{NoWait: true, ScheduleTimeout: time.Second}},
		{"timeLimit", "negative", Job{TimeLimit: -1}},
		{"stopGrace", "negative", Job{StopGrace: -1}},
		{"replaceAfter", "never", Job{ReplaceAfter: -2}},
		{"resources", "share of one", Job{Resources: Resources{GPU: 1500}}},
		{"resources", "between", Job{Resources: Resources{Memory: -1}}},
		{"resources", "built-in", Job{Resources: Resources{Named: map[string]int64{"cpu": 1}}}},
		{"strategy", "thrifty", Job{Strategy: "best"}},
		{"restart", "on-failure", Job{Restart: "yes"}},
		{"labels", "limit is 256", Job{Labels: make([]string, maxLabels+1)}},
		{"labels[1]", "write app:db", Job{Labels: []string{"a", "app=db"}}},
		{"labels[0]", "only Berth", Job{Labels: []string{"berth.job:x"}}},
		{"labels[0]", "empty", Job{Labels: []string{":x"}}},
		{"pack[0]", "such as rack", Job{Pack: []string{""}}},
		{"pack[0]", "opposite", Job{Pack: []string{"rack"}, Spread: []Spread{{Over: "rack"}}}},
		{"tolerate[0]", "control", Job{Tolerate: []string{"\n"}}},
		{"affinities", "limit is 4096", Job{Affinities: slices.Repeat(withValues(1, "v"), maxRules+1)}},
		{"affinities", "limit is 32768", Job{Affinities: withValues(maxValues+1, "v")}},
		{"affinities", "1 MiB", Job{Affinities: withValues(2000, strings.Repeat("v", 1000))}},
		{"affinities[0]", "no value", Job{Affinities: withValues(0, "")}},
		{"limits[0]", "bounds nothing", Job{Limits: []Limit{{}}}},
		{"limits[0]", "above max", Job{Limits: []Limit{{Min: 2, Max: new(1)}}}},
		{"limits[0]", "mutual", Job{Limits: []Limit{{Min: 1, Mutual: true}}}},
		{"limits[0]", "no order", Job{Limits: []Limit{{Min: 1, Match: compares}}}},
		{"spread[0]", "over takes", Job{Spread: []Spread{{}}}},
		{"spread[0]", "maxSkew", Job{Spread: []Spread{{Over: "rack", MaxSkew: -1}}}},
		{"spread[0]", "no order", Job{Spread: []Spread{{Over: "rack", Match: compares}}}},
		{"together", "' '", Job{Together: "a b"}},
		{"command", "100 KiB", Job{Env: map[string]string{"A": strings.Repeat("v", maxProcess)}}},
		{"command[1]", "NUL", Job{Command: []string{"a", "\x00"}}},
		{"command", "empty", Job{Command: []string{""}}},
		{"env", "without =", Job{Env: map[string]string{"A=B": ""}}},
		{"workdir", "absolute", Job{Workdir: "src"}},
		{"submitDir", "absolute", Job{SubmitDir: "src"}},
		{"hold", "runs nothing", Job{Hold: true, Command: []string{"a"}}},
	} {
		// Most of these lack a command too, which must not hide the fault from a plan.
		err := c.job.Validate()
		if fault, ok := errors.AsType[*FieldError](err); !ok || fault.Field != c.field || !strings.Contains(err.Error(), c.cause) || errors.Is(err, ErrNoCommand) {
			t.Errorf("got %v; want %s: %s", err, c.field, c.cause)
		}
	}
	if err := new(Job).Validate(); !errors.Is(err, ErrNoCommand) {
		t.Errorf("a job with nothing to run gives %v", err)
	}
}
