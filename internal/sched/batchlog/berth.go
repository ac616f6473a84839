package batchlog

import (
	"fmt"
	"strconv"
	"time"

	"github.com/berth/berth/fleet"
	"github.com/berth/berth/internal/sched"
	"github.com/berth/berth/internal/sched/compact"
	"github.com/berth/berth/internal/sched/effort"
	"github.com/berth/berth/job"
)

const (
	second = int64(time.Second)
	// An estimate runs the whole queue forward, so only one job in so many is asked about, if it waits.
	mostEstimates, estimateEffort = 1000, 10 * effort.Millisecond
)

var oneProcessor = job.Resources{CPU: 1000}

// gang is a job in the scheduler. Each member's value is the job's position in the log.
type gang struct {
	spec    job.Job
	group   sched.Group[int]
	members []sched.Member[int]
}

// machine is the product's scheduler, with a node of one CPU for each processor.
type machine struct {
	*sched.Scheduler[int]
	clock    *clock
	accounts map[string]*sched.Account[int]
	gangs    []*gang
}

// berth runs the jobs through the product's scheduler, each as a gang.
func berth(jobs []request, processors int, clock *clock) (result schedule) {
	m := machine{sched.New[int](), clock, map[string]*sched.Account[int]{}, make([]*gang, len(jobs))}
	m.SetPatience(sched.DefaultPatience)
	for i := range processors {
		m.SetNode(fleet.Node{ID: fmt.Sprintf("p%06d", i), Resources: oneProcessor, External: true})
	}
	stride := 1 + len(jobs)/mostEstimates
	for clock.advance(m.alarm()) {
		m.SetTime(clock.now * second)
		for _, i := range clock.ended {
			m.end(i)
		}
		for _, i := range clock.arrived {
			m.submit(i, jobs[i])
		}
		m.startAll()
		for _, i := range clock.arrived {
			if i%stride == 0 && clock.starts[i] == never {
				result.estimates = m.appendEstimate(result.estimates, i)
			}
		}
	}
	result.starts = clock.starts
	return result
}

func (m *machine) alarm() int64 { return (m.NextReview() + second - 1) / second }

func (m *machine) submit(position int, r request) {
	if m.accounts[r.user] == nil {
		m.accounts[r.user] = m.NewAccount(r.user)
	}
	g := &gang{members: make([]sched.Member[int], r.size)}
	g.spec = job.Job{
		Name: "job-" + strconv.Itoa(position), Hold: true, Gang: true, Count: r.size,
		Resources: oneProcessor, TimeLimit: time.Duration(r.limit * second),
	}
	m.Init(&g.group, compact.Alone(&g.spec), sched.Terms[int]{Turn: sched.Turn{Job: uint64(position) + 1}, Account: m.accounts[r.user]})
	for i := range g.members {
		g.members[i].Value = position
		m.Enqueue(&g.group, &g.members[i], sched.Ticket{Index: i, Since: r.submit * second})
	}
	m.gangs[position] = g
}

// end is when the scheduler learns how long a job ran, as a server does.
func (m *machine) end(position int) {
	g := m.gangs[position]
	for i := range g.members {
		m.Release(&g.members[i].Allocation)
	}
	m.Learn(&g.group, time.Duration((m.clock.now-m.clock.starts[position])*second))
	m.gangs[position] = nil
}

// startAll gives every job that is due one its turn.
func (m *machine) startAll() {
	for decision, ok := m.Next(); ok; decision, ok = m.Next() {
		if decision.Verdict == sched.Placed {
			m.clock.start(decision.Placed[0].Value)
		}
	}
}

func (m *machine) appendEstimate(estimates []estimate, position int) []estimate {
	g := &m.gangs[position].group
	start, known := m.Forecast(g, estimateEffort)[g]
	if !known {
		return estimates
	}
	return append(estimates, estimate{position, m.clock.now, start.At / second})
}
