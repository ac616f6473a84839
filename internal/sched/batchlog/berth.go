package batchlog

import (
	"fmt"
	"strconv"
	"time"

	"github.com/berth/berth/fleet"
	"github.com/berth/berth/internal/sched"
	"github.com/berth/berth/internal/sched/placement"
	"github.com/berth/berth/job"
)

const (
	// reserveAfter is the server's default.
	reserveAfter = time.Minute
	second       = int64(time.Second)
)

var oneProcessor = job.Resources{CPU: 1000}

// gang is a job in the scheduler. Each member's value is the job's position in the log.
type gang struct {
	group   sched.Group[int]
	members []sched.Member[int]
}

// berth runs the jobs through the product's scheduler. A processor is a node with one CPU, and a job is a gang.
func berth(jobs []request, processors int, clock *clock) schedule {
	scheduler := sched.New[int]()
	for i := range processors {
		scheduler.SetNode(fleet.Node{ID: fmt.Sprintf("p%06d", i), Resources: oneProcessor, External: true})
	}
	gangs := make([]*gang, len(jobs))
	var reviewAt int64
	for clock.advance(reviewAt) {
		for _, i := range clock.ended {
			for m := range gangs[i].members {
				scheduler.Release(&gangs[i].members[m].Allocation)
			}
			gangs[i] = nil
		}
		for _, i := range clock.arrived {
			gangs[i] = submit(scheduler, i, jobs[i])
		}
		// A review may open room, and a start may end the reservation, so the two take turns.
		startAll(scheduler, clock)
		for {
			overdueAt := scheduler.Review(clock.now*second, reserveAfter)
			reviewAt = overdueAt / second
			if !startAll(scheduler, clock) {
				break
			}
		}
	}
	return schedule{starts: clock.starts}
}

func submit(scheduler *sched.Scheduler[int], position int, r request) *gang {
	spec := &job.Job{
		Name: "job-" + strconv.Itoa(position), Hold: true, Gang: true, Count: r.size,
		Resources: oneProcessor, TimeLimit: time.Duration(r.limit * second),
	}
	g := &gang{members: make([]sched.Member[int], r.size)}
	scheduler.Init(&g.group, spec, placement.Submitter{}, sched.Turn{Job: uint64(position) + 1})
	for m := range g.members {
		g.members[m].Value = position
		scheduler.Enqueue(&g.group, &g.members[m], sched.Ticket{Index: m, Since: r.submit * second})
	}
	return g
}

// startAll gives every awake job its turn, and reports whether any started.
func startAll(scheduler *sched.Scheduler[int], clock *clock) (started bool) {
	for {
		decision, ok := scheduler.Next()
		if !ok {
			return started
		}
		if decision.Verdict == sched.Placed {
			clock.start(decision.Placed[0].Value)
			started = true
		}
	}
}
