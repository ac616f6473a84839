package batchlog

import (
	"bytes"
	"context"
	"encoding/csv"
	"fmt"
	"slices"
	"strconv"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/berth/berth/internal/input/refusal"
	"github.com/berth/berth/job"
)

// Policies are the names of those that can be compared.
var Policies = []string{"berth", "easy", "fcfs"}

// A policy decides when each job starts. It advances the clock until that stops, and tells it of each start.
type policy func(jobs []request, processors int, clock *clock) schedule

var policies = map[string]policy{"berth": berth, "easy": easy, "fcfs": fcfs}

// schedule is what a policy decided.
type schedule struct {
	starts []int64
	// estimates are a sample of the start times that it would have told users.
	estimates []estimate
}

// estimate says that at one time, a waiting job was expected to start at another.
type estimate struct {
	job             int
	at, startsAbout int64
}

// Options say what to compare.
type Options struct {
	// Policies are some of [Policies].
	Policies []string
	// NoLimits hides the requested times from every policy.
	NoLimits bool
	// Progress is told the share that is done, by one goroutine at a time. It may be nil.
	Progress func(done float64)
}

// Report compares the policies. Every schedule in it has passed the audit.
type Report struct {
	Processors int `json:"processors"`
	// Jobs and Users count those that were replayed.
	Jobs  int `json:"jobs"`
	Users int `json:"users"`
	// Dropped counts the other jobs, by reason.
	Dropped  map[string]int `json:"dropped"`
	NoLimits bool           `json:"noLimits"`
	Results  []Result       `json:"results"`
}

// Result is what one policy did.
type Result struct {
	Policy              string  `json:"policy"`
	MeanBoundedSlowdown float64 `json:"meanBoundedSlowdown"`
	MeanWait            float64 `json:"meanWaitSeconds"`
	LongestWait         int64   `json:"longestWaitSeconds"`
	// Use is the percentage of the machine that was busy, from the first submission to the last ending.
	Use float64 `json:"use"`
	// StartsAboutError is nil if the policy made no estimates.
	StartsAboutError *EstimateError `json:"startsAboutError"`

	starts []int64
}

// EstimateError is how far estimated starts were from the real ones, early or late.
type EstimateError struct {
	Samples int     `json:"samples"`
	Mean    float64 `json:"meanSeconds"`
	Median  int64   `json:"medianSeconds"`
}

// Compare replays the log under each policy.
func (l *Log) Compare(ctx context.Context, o Options) (Report, error) {
	if l.processors > job.MaxCount && slices.Contains(o.Policies, "berth") {
		return Report{}, refusal.New(refusal.TooLarge, "the machine has %d processors, and the limit for the policy berth is %d; replay one partition, or use --policy easy,fcfs", l.processors, job.MaxCount)
	}
	requests := make([]request, len(l.jobs))
	users := map[string]bool{}
	for i, j := range l.jobs {
		users[j.user] = true
		requests[i] = j.request
		if o.NoLimits {
			requests[i].limit = 0
		}
	}
	report := Report{
		Processors: l.processors, Jobs: len(l.jobs), Users: len(users), Dropped: l.dropped,
		NoLimits: o.NoLimits, Results: make([]Result, len(o.Policies)),
	}
	onStart := countStarts(o.Progress, len(o.Policies)*len(l.jobs))
	group, ctx := errgroup.WithContext(ctx)
	for i, name := range o.Policies {
		group.Go(func() error {
			clock := newClock(ctx, l.jobs, onStart)
			decided := policies[name](requests, l.processors, clock)
			if clock.err != nil {
				return clock.err
			}
			if err := l.audit(decided.starts); err != nil {
				return fmt.Errorf("%s failed the audit: %w; this is a fault in Berth, so please report it", name, err)
			}
			report.Results[i] = l.measure(name, decided)
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		return Report{}, err
	}
	return report, nil
}

// countStarts turns the starts of all the policies into the share of them that is done.
func countStarts(progress func(float64), total int) (onStart func()) {
	var mu sync.Mutex
	started := 0
	step := max(total/1000, 1)
	return func() {
		mu.Lock()
		defer mu.Unlock()
		started++
		if progress != nil && started%step == 0 {
			progress(float64(started) / float64(total))
		}
	}
}

// slowdownBound, in seconds, keeps the shortest jobs from deciding the mean slowdown.
const slowdownBound = 10

func (l *Log) measure(name string, s schedule) Result {
	result := Result{Policy: name, starts: s.starts, StartsAboutError: s.estimateError()}
	var slowdowns, waits, work float64
	var lastEnd int64
	for i, j := range l.jobs {
		wait := s.starts[i] - j.submit
		slowdowns += max(1, float64(wait+j.run)/float64(max(j.run, slowdownBound)))
		waits += float64(wait)
		work += float64(j.run) * float64(j.size)
		lastEnd = max(lastEnd, s.starts[i]+j.run)
		result.LongestWait = max(result.LongestWait, wait)
	}
	capacity := float64(l.processors) * float64(lastEnd-l.jobs[0].submit)
	result.MeanBoundedSlowdown = slowdowns / float64(len(l.jobs))
	result.MeanWait = waits / float64(len(l.jobs))
	result.Use = 100 * work / capacity
	return result
}

func (s schedule) estimateError() *EstimateError {
	if len(s.estimates) == 0 {
		return nil
	}
	misses := make([]int64, len(s.estimates))
	var sum float64
	for i, e := range s.estimates {
		late := s.starts[e.job] - e.startsAbout
		misses[i] = max(late, -late)
		sum += float64(misses[i])
	}
	slices.Sort(misses)
	return &EstimateError{Samples: len(misses), Mean: sum / float64(len(misses)), Median: misses[len(misses)/2]}
}

// ScheduleCSV lists when each job started in one result of this log, in order of submission.
func (l *Log) ScheduleCSV(r Result) []byte {
	rows := [][]string{{"job", "start"}}
	for i, j := range l.jobs {
		rows = append(rows, []string{j.id, strconv.FormatInt(r.starts[i], 10)})
	}
	var text bytes.Buffer
	_ = csv.NewWriter(&text).WriteAll(rows) // a buffer takes every write
	return text.Bytes()
}
