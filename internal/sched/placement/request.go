package placement

import (
	"slices"
	"strconv"

	"github.com/berth/berth/affinity"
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
	job         *job.Job
	submitter   Submitter
	shape       *shape
	labels      []label
	allocations []*Allocation
	// counters has the tally of each limit, spread and pack. Those that count
	// the job's own instances cannot be shared through the shape.
	counters []*counter
	phrases  *Phrases
	// parts is nil unless it is of a group; see [Engine.Link].
	parts *[]*Request
	// These two are kept only if it is preemptible.
	priority, onDownNodes int
	// Tag is the caller's, to find its way back from a request or an allocation.
	Tag any

	// Most jobs are small, and then need no memory beyond the request's own.
	fewLabels      [2]label
	fewAllocations [1]*Allocation
}

// Init binds req to a valid job, which must not change while req is in use.
func (e *Engine) Init(req *Request, j *job.Job, by Submitter) {
	*req = Request{job: j, submitter: by, shape: e.compiler.compile(j, by, e.allocations)}
	e.meter.Spend(100 + len(j.Labels)*(50+len(j.Labels)) + 300*len(req.shape.guards))
	req.allocations = req.fewAllocations[:0]
	req.labels = slices.Grow(req.fewLabels[:0], 1+len(j.Labels)+len(req.shape.guards))
	req.labels = append(req.labels, label{key: job.NameLabel, value: j.Name, request: req})
	for _, text := range j.Labels {
		req.addLabel(job.SplitLabel(text))
	}
	for _, number := range j.FixedPorts() {
		req.addLabel(portKey, strconv.Itoa(number))
	}
	req.counters = req.shape.counters
	if req.shape.countsOwn {
		req.counters = slices.Clone(req.counters)
		for i, c := range req.counters {
			if len(c.match) == 0 {
				req.counters[i] = newCounter(req.ownLabel(), c.scope, true)
			}
		}
	}
	if len(req.shape.guards) > 0 {
		req.addGuardLabels()
	}
}

// NewRequest makes a request for an admin's job.
func (e *Engine) NewRequest(j *job.Job) *Request { return e.NewRequestFor(j, Submitter{}) }

// NewRequestFor is Init for a request of its own.
func (e *Engine) NewRequestFor(j *job.Job, by Submitter) *Request {
	req := &Request{}
	e.Init(req, j, by)
	return req
}

// IsLasting reports whether req's instances are not expected to end by themselves.
func (req *Request) IsLasting() bool { return req.shape.lasting }

// Name is that of req's job.
func (req *Request) Name() string { return req.job.Name }

// Allocations are req's, in no order. The caller must not change or keep the list.
func (req *Request) Allocations() []*Allocation { return req.allocations }

// Submitter is who req's job is placed for.
func (req *Request) Submitter() Submitter { return req.submitter }

// NewUnlabelled makes a request that takes j's room and has no labels: a lost
// instance whose process may still run.
func (e *Engine) NewUnlabelled(j *job.Job) *Request {
	req := e.NewRequest(&job.Job{Name: j.Name, Resources: j.Resources})
	req.labels = nil
	return req
}

func (req *Request) addLabel(key, value string) {
	for i := range req.labels {
		if req.labels[i].key == key && req.labels[i].value == value {
			return
		}
	}
	req.labels = append(req.labels, label{key: key, value: value, request: req})
}

// addGuardLabels puts them last and in order, where [Request.firstLabel] need not
// walk through them: a job may have thousands.
func (req *Request) addGuardLabels() {
	var keys []string
	for _, g := range req.shape.guards {
		keys = append(keys, g.bind(req).key)
	}
	slices.Sort(keys)
	for _, key := range slices.Compact(keys) {
		req.labels = append(req.labels, label{key: guardKey, value: key, request: req})
	}
}

func (req *Request) ownLabel() affinity.Selector { return labelIs(job.NameLabel, req.job.Name) }

func (req *Request) ownPerNode() *counter {
	return newCounter(req.ownLabel(), affinity.NodeScope, true)
}
