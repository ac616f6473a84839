package batchlog

import (
	"cmp"
	"slices"
)

// endless is the limit that EASY assumes for a job with none. It is longer than any replay, and the
// same for all, so such jobs are expected to end in the order in which they started.
const endless = 4 * maxSeconds

func (r request) limitOrEndless() int64 { return cmp.Or(r.limit, endless) }

// fcfs starts jobs in order of submission, and lets none pass another.
func fcfs(jobs []request, processors int, clock *clock) schedule {
	free := processors
	first, arrived := 0, 0
	for clock.advance(never) {
		for _, i := range clock.ended {
			free += jobs[i].size
		}
		arrived += len(clock.arrived)
		for first < arrived && jobs[first].size <= free {
			free -= jobs[first].size
			clock.start(first)
			first++
		}
	}
	return schedule{starts: clock.starts}
}

// easy is EASY backfilling. Jobs start in order until one does not fit. That one has a
// reservation at the shadow time, when limits will have freed enough processors. A later
// job may start if it ends by then, or uses only the extra processors that will be left over.
func easy(jobs []request, processors int, clock *clock) schedule {
	m := easyMachine{jobs: jobs, clock: clock, free: processors, waiting: newBacklog(len(jobs))}
	for clock.advance(never) {
		for _, i := range clock.ended {
			m.end(i)
		}
		for _, i := range clock.arrived {
			m.waiting.add(i, jobs[i])
		}
		head := m.waiting.oldest()
		for head != none && jobs[head].size <= m.free {
			m.start(head)
			head = m.waiting.oldest()
		}
		if head != none {
			m.backfill(head)
		}
	}
	return schedule{starts: clock.starts}
}

type easyMachine struct {
	jobs    []request
	clock   *clock
	free    int
	waiting backlog
	// running is in the order in which the jobs reach their limits.
	running []ending
}

// deadline is when a job that has started must have ended.
func (m *easyMachine) deadline(job int) ending {
	return ending{at: m.clock.starts[job] + m.jobs[job].limitOrEndless(), job: job}
}

func (m *easyMachine) start(job int) {
	m.clock.start(job)
	m.waiting.remove(job)
	m.free -= m.jobs[job].size
	at, _ := slices.BinarySearchFunc(m.running, m.deadline(job), compareEndings)
	m.running = slices.Insert(m.running, at, m.deadline(job))
}

func (m *easyMachine) end(job int) {
	m.free += m.jobs[job].size
	at, _ := slices.BinarySearchFunc(m.running, m.deadline(job), compareEndings)
	m.running = slices.Delete(m.running, at, at+1)
}

func (m *easyMachine) backfill(head int) {
	shadow, extra := m.reserve(m.jobs[head].size)
	window := shadow - m.clock.now
	for {
		job := m.waiting.find(func(size int, limit int64) bool {
			return size <= m.free && (limit <= window || size <= extra)
		})
		if job == none {
			return
		}
		m.start(job)
		if m.deadline(job).at > shadow {
			extra -= m.jobs[job].size
		}
	}
}

// reserve returns when size processors will be free, and how many more will be free then.
func (m *easyMachine) reserve(size int) (shadow int64, extra int) {
	free := m.free
	for _, e := range m.running {
		if free >= size && e.at > shadow {
			break
		}
		free += m.jobs[e.job].size
		shadow = e.at
	}
	return shadow, free - size
}
