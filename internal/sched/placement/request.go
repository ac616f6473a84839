package placement

import (
	"slices"

	"github.com/berth/berth/affinity"
	"github.com/berth/berth/internal/sched/compact"
	"github.com/berth/berth/job"
)

// Submitter is what placement must know of the person behind a job: some agents
// cannot keep users apart, and so run commands only for some of them. The zero
// value is an admin, for whom every agent does.
type Submitter struct {
	// User is set for anyone who is not an admin.
	User bool
	// Account is the Unix account that a user's token is bound to, if any.
	Account string
	// Avoids is where their work must not start for now; see [Engine.Avoid]. The list is never changed.
	Avoids []Spot
}

func (s Submitter) appendKey(key []byte) []byte {
	key = appendSpots(key, s.Avoids)
	if !s.User {
		return key
	}
	return appendText(append(key, 'u'), s.Account)
}

// Request is one version of a job, as one engine knows it. It must not be copied.
type Request struct {
	job   *compact.Job
	shape shape
	// labels is nil for a lost instance, which lacks even its job's name.
	labels *labelSet
	// name is set while the index has it; see [index.labelled].
	name        *label
	allocations []*Allocation
	*requestExtras
	// inLabels is its position among the carriers of its labels.
	inLabels int32
	// Tag is the caller's, to find its way back from a request or an allocation.
	Tag any

	// Most jobs have one instance, and then need no memory beyond the request's own.
	oneAllocation [1]*Allocation
}

// requestExtras is what few requests have. The others share noExtras, so a write must go through [Request.more].
type requestExtras struct {
	// ownCounters is nil unless the shape has counters of the job's own instances, which cannot be shared.
	ownCounters []*counter
	phrases     *Phrases
	// parts is nil unless it is of a group; see [Engine.Link].
	parts *[]*Request
	// These two are kept only if it is preemptible.
	priority, onDownNodes int32
}

var noExtras requestExtras

func (req *Request) more() *requestExtras {
	if req.requestExtras == &noExtras {
		req.requestExtras = &requestExtras{}
	}
	return req.requestExtras
}

// Init binds req to a valid job.
func (e *Engine) Init(req *Request, j *compact.Job, by Submitter) {
	*req = Request{job: j, shape: e.compiler.compile(j, by, e.allocations), requestExtras: &noExtras}
	req.allocations = req.oneAllocation[:0]
	req.labels = e.compiler.labelsOf(req)
	if !req.shape.countsOwn {
		return
	}
	counters := slices.Clone(req.shape.counters)
	for i, c := range counters {
		if len(c.match) == 0 {
			counters[i] = newCounter(req.ownLabel(), c.scope, true)
		}
	}
	req.more().ownCounters = counters
}

// counters has the tally of each limit, spread and pack.
func (req *Request) counters() []*counter {
	if req.ownCounters != nil {
		return req.ownCounters
	}
	return req.shape.counters
}

// Job is the one that req was made for.
func (req *Request) Job() *compact.Job { return req.job }

// NewRequest makes a request for an admin's job.
func (e *Engine) NewRequest(j *job.Job) *Request { return e.NewRequestFor(j, Submitter{}) }

// NewRequestFor is Init for a request of its own. j must not change while it is in use.
func (e *Engine) NewRequestFor(j *job.Job, by Submitter) *Request {
	req := &Request{}
	e.Init(req, compact.Alone(j), by)
	return req
}

// IsLasting reports whether req's instances are not expected to end by themselves.
func (req *Request) IsLasting() bool { return req.shape.lasting }

// Name is that of req's job.
func (req *Request) Name() string { return req.job.Name }

// Allocations are req's, in no order. The caller must not change or keep the list.
func (req *Request) Allocations() []*Allocation { return req.allocations }

// Submitter is who req's job is placed for.
func (req *Request) Submitter() Submitter { return req.shape.submitter }

// NewUnlabelled makes a request that takes j's room and has no labels: a lost
// instance whose process may still run.
func (e *Engine) NewUnlabelled(j *compact.Job) *Request {
	req := e.NewRequest(&job.Job{Name: j.Name, Resources: j.Resources})
	req.labels = nil
	return req
}

func (req *Request) ownLabel() affinity.Selector { return labelIs(job.NameLabel, req.job.Name) }

func (req *Request) ownPerNode() *counter {
	return newCounter(req.ownLabel(), affinity.NodeScope, true)
}
