// Package measure times schedulers in a steady state, in this process or through their APIs.
//
// A scheduler is set up once and warmed up. It is then sampled several times, in turns with
// its rivals, so that a slow spell of the machine falls on all alike.
package measure

import (
	"time"

	"github.com/berth/berth/bench/figures"
)

// Sample is one timed stretch of a stream.
type Sample struct {
	Steps, Placements int
	Took, CPU         time.Duration
	// Collections and Allocated, in bytes, are known only in one process.
	Collections int
	Allocated   uint64
}

// Samples are those of one scheduler on one workload.
type Samples []Sample

// Rate is in placements a second.
func (all Samples) Rate() figures.Range {
	var rates []float64
	for _, s := range all {
		rates = append(rates, float64(s.Placements)/s.Took.Seconds())
	}
	return figures.RangeOf(rates)
}

// Total adds the samples up.
func (all Samples) Total() (total Sample) {
	for _, s := range all {
		total.Steps += s.Steps
		total.Placements += s.Placements
		total.Took += s.Took
		total.CPU += s.CPU
		total.Collections += s.Collections
		total.Allocated += s.Allocated
	}
	return total
}

// CPUEach is the CPU time of one placement, in microseconds.
func (all Samples) CPUEach() float64 {
	total := all.Total()
	return float64(total.CPU.Microseconds()) / float64(total.Placements)
}

// Interleave takes a sample from each in turn, for so many rounds.
func Interleave(rounds int, samplers ...func() (Sample, error)) ([]Samples, error) {
	all := make([]Samples, len(samplers))
	for range max(rounds, 1) {
		for i, take := range samplers {
			sample, err := take()
			if err != nil {
				return nil, err
			}
			all[i] = append(all[i], sample)
		}
	}
	return all, nil
}
