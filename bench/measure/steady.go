package measure

import (
	"flag"
	"fmt"
	"runtime"
	"runtime/metrics"
	"syscall"
	"time"

	"github.com/berth/berth/bench/workload"
)

// Scheduler is one that runs in this process, and takes its steps from a stream.
type Scheduler interface {
	// Work takes a few steps.
	Work() error
	// Finish completes whatever those have set off.
	Finish() error
}

// Span says how long a sample is.
type Span struct {
	AtLeast time.Duration
	// Collections, unless it is 0, is the fewest that a sample may have. The sample then also ends as
	// a collection does. The next starts from there, so each pays for just the garbage that it makes.
	Collections int
}

// patience is how long a sample may go on for the sake of its collections.
var patience = 30 * time.Second

// SpanFlags adds flags for the length of Berth's samples.
func SpanFlags(defaults Span) *Span {
	flag.DurationVar(&defaults.AtLeast, "span", defaults.AtLeast, "the least time of one of Berth's samples")
	flag.IntVar(&defaults.Collections, "collections", defaults.Collections, "the fewest garbage collections in one of Berth's samples")
	return &defaults
}

// Steady is a scheduler that is ready to be sampled. Nothing else may be using the process's heap.
type Steady struct {
	Scheduler Scheduler
	Stream    *workload.Stream
	Checker   *workload.Checker
}

// WarmUp comes before samples of a span. It works for a second, and on to the end of a collection if they do.
func (s *Steady) WarmUp(span Span) error {
	_, err := s.Sample(Span{AtLeast: time.Second, Collections: min(span.Collections, 1)})
	return err
}

// Sample times the scheduler, and then checks what it did. The clock never stops
// in between, so the time includes making each request and logging its fate.
func (s *Steady) Sample(span Span) (Sample, error) {
	// Where work waits, steps are so slow that a collection comes only every ten seconds or more.
	// Such a sample ends with a forced one instead, which costs it more than its share.
	forced := span.Collections > 0 && s.Stream.Workload.Room != workload.Ample
	if forced {
		span.Collections = 0
	}
	before := s.read()
	began := time.Now()
	if err := s.work(span); err != nil {
		return Sample{}, err
	}
	if forced {
		runtime.GC()
	}
	took := time.Since(began)
	after := s.read()
	sample := Sample{
		Steps: after.Steps - before.Steps, Placements: after.Placements - before.Placements, Took: took, CPU: after.CPU - before.CPU,
		Collections: after.Collections - before.Collections, Allocated: after.Allocated - before.Allocated,
	}
	return sample, s.Stream.Drain(s.Checker.Replay)
}

func (s *Steady) work(span Span) error {
	began, first := time.Now(), readMetric(collectionsMetric)
	for collections := 0; ; {
		if err := s.Scheduler.Work(); err != nil {
			return err
		}
		earlier := collections
		collections = int(readMetric(collectionsMetric) - first)
		mayEnd := span.Collections == 0 || collections > earlier && collections >= span.Collections
		took := time.Since(began)
		switch {
		case mayEnd && took >= span.AtLeast:
			return s.Scheduler.Finish()
		case took > span.AtLeast+patience:
			return fmt.Errorf("%s: there were %d garbage collections in %s, and a sample needs %d; unset GOGC, or lower -collections",
				s.Stream.Workload.Name, collections, took.Round(time.Second), span.Collections)
		}
	}
}

// read gives the totals so far.
func (s *Steady) read() Sample {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // it fails only for a wrong argument
	totals := Sample{
		CPU:         time.Duration(usage.Utime.Nano() + usage.Stime.Nano()),
		Collections: int(readMetric(collectionsMetric)),
		Allocated:   readMetric("/gc/heap/allocs:bytes"),
	}
	totals.Steps, totals.Placements = s.Stream.Counts()
	return totals
}

const collectionsMetric = "/gc/cycles/total:gc-cycles"

func readMetric(name string) uint64 {
	sample := []metrics.Sample{{Name: name}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}

// LiveHeap is the bytes that the last collection found in use.
func LiveHeap() int64 { return int64(readMetric("/gc/heap/live:bytes")) }
