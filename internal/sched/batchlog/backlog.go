package batchlog

import (
	"math"
	"math/bits"
)

// none is the position of no job.
const none = -1

// A backlog holds the jobs that wait under EASY, and finds the oldest that is narrow and
// short enough. Walking a list would make a flood of jobs cost the square of its length.
//
// It is a binary tree in an array. The root is at 1, the children of n are at 2n and 2n+1,
// and the leaves are the log's jobs in order. A node has the least size and the least limit below it.
type backlog []least

type least struct {
	size  int
	limit int64
}

var nobody = least{size: math.MaxInt, limit: never}

func newBacklog(jobs int) backlog {
	b := make(backlog, 2<<bits.Len(uint(jobs)))
	for i := range b {
		b[i] = nobody
	}
	return b
}

func (b backlog) add(job int, r request) { b.set(job, least{r.size, r.limitOrEndless()}) }

func (b backlog) remove(job int) { b.set(job, nobody) }

func (b backlog) set(job int, value least) {
	node := len(b)/2 + job
	b[node] = value
	for node /= 2; node > 0; node /= 2 {
		left, right := b[2*node], b[2*node+1]
		b[node] = least{min(left.size, right.size), min(left.limit, right.limit)}
	}
}

func (b backlog) oldest() int { return b.find(func(int, int64) bool { return true }) }

// find returns the oldest job that fits, or none. Whatever fits must also fit if it is narrower or shorter.
func (b backlog) find(fits func(size int, limit int64) bool) int { return b.findBelow(1, fits) }

func (b backlog) findBelow(node int, fits func(int, int64) bool) int {
	if b[node] == nobody || !fits(b[node].size, b[node].limit) {
		return none
	}
	if node >= len(b)/2 {
		return node - len(b)/2
	}
	job := b.findBelow(2*node, fits)
	if job == none {
		job = b.findBelow(2*node+1, fits)
	}
	return job
}
