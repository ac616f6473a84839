package batchlog

import (
	"cmp"
	"container/heap"
	"context"
	"math"

	"github.com/berth/berth/internal/input/refusal"
)

// never is later than any time in a replay.
const never = math.MaxInt64

// A clock is the world outside a policy. It jumps from one event to the next, and says
// which jobs have ended and which have arrived. It alone reads the true run times.
// Jobs go by their positions in the log, and times are the log's seconds.
type clock struct {
	now int64
	// ended and arrived are the jobs that did so at this moment.
	ended, arrived []int
	// starts has the start of each job, or never.
	starts []int64
	// err says why the clock stopped before the log's end.
	err error

	ctx         context.Context
	jobs        []record
	nextArrival int
	endings     endings
	// onStart is called for each job that starts.
	onStart func()
}

func newClock(ctx context.Context, jobs []record, onStart func()) *clock {
	c := &clock{ctx: ctx, jobs: jobs, onStart: onStart, now: -1, starts: make([]int64, len(jobs))}
	for i := range c.starts {
		c.starts[i] = never
	}
	return c
}

// advance moves to the next ending or arrival, or to alarm if that is sooner and still
// to come. It reports false when no job runs or is yet to arrive, or the replay must stop.
func (c *clock) advance(alarm int64) bool {
	next := int64(never)
	if len(c.endings) > 0 {
		next = c.endings[0].at
	}
	if c.nextArrival < len(c.jobs) {
		next = min(next, c.jobs[c.nextArrival].submit)
	}
	c.err = c.ctx.Err()
	if next == never || c.err != nil {
		return false
	}
	if alarm > c.now {
		next = min(next, alarm)
	}
	if next > maxSeconds {
		c.err = refusal.New(refusal.TooLarge, "the schedule runs past the limit of %d seconds; replay fewer jobs, or give more --processors", maxSeconds)
		return false
	}
	c.now = next
	c.ended, c.arrived = c.ended[:0], c.arrived[:0]
	for len(c.endings) > 0 && c.endings[0].at == c.now {
		c.ended = append(c.ended, heap.Pop(&c.endings).(ending).job)
	}
	for c.nextArrival < len(c.jobs) && c.jobs[c.nextArrival].submit == c.now {
		c.arrived = append(c.arrived, c.nextArrival)
		c.nextArrival++
	}
	return true
}

// start has a job begin now.
func (c *clock) start(job int) {
	if c.starts[job] != never {
		panic("batchlog: job " + c.jobs[job].id + " is started twice")
	}
	c.starts[job] = c.now
	heap.Push(&c.endings, ending{at: c.now + c.jobs[job].run, job: job})
	c.onStart()
}

type ending struct {
	at  int64
	job int
}

func compareEndings(a, b ending) int { return cmp.Or(cmp.Compare(a.at, b.at), a.job-b.job) }

// endings is a heap, with the soonest first.
type endings []ending

func (e endings) Len() int           { return len(e) }
func (e endings) Less(i, j int) bool { return compareEndings(e[i], e[j]) < 0 }
func (e endings) Swap(i, j int)      { e[i], e[j] = e[j], e[i] }
func (e *endings) Push(x any)        { *e = append(*e, x.(ending)) }

func (e *endings) Pop() any {
	last := (*e)[len(*e)-1]
	*e = (*e)[:len(*e)-1]
	return last
}
