package placement

import (
	"slices"

	"github.com/berth/berth/affinity"
	"github.com/berth/berth/job"
)

// Request is one version of a job, as one engine knows it. It must not be copied.
type Request struct {
	job         *job.Job
	submitter   Submitter
	shape       *shape
	labels      []label
	allocations []*Allocation
	// counters has the tally of each limit and then each spread. Those that count
	// the job's own instances cannot be shared through the request.
	counters []*counter
	phrases  *Phrases

	// Most jobs are small, and then need no memory beyond the request's own.
	fewLabels      [2]label
	fewAllocations [1]*Allocation
}

// Init binds req to a valid job, which must not change while req is in use.
func (e *Engine) Init(req *Request, j *job.Job, by Submitter) {
	*req = Request{job: j, submitter: by, shape: e.compile(j, by)}
	req.allocations = req.fewAllocations[:0]
	req.labels = slices.Grow(req.fewLabels[:0], 1+len(j.Labels)+len(req.shape.guards))
	req.labels = append(req.labels, label{key: job.NameLabel, value: j.Name, request: req})
	for _, text := range j.Labels {
		req.addLabel(job.SplitLabel(text))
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

// Device is one GPU, or one named unit of another resource.
type Device struct{ Resource, Name string }

// Allocation is an instance's hold on a node. The caller owns its memory, so that
// placing allocates none; it must not be copied while it has a node.
type Allocation struct {
	request *Request
	node    *node
	devices []Device
	// Its positions in node.allocations and request.allocations.
	onNode, inRequest int32
	// Standing is how its node stood when Place chose it.
	Standing Standing
}

// Placed reports whether alloc holds a node.
func (alloc *Allocation) Placed() bool { return alloc.node != nil }

// Node is the id of alloc's node.
func (alloc *Allocation) Node() string { return alloc.node.spec.ID }

// Devices are those that alloc holds, by resource.
func (alloc *Allocation) Devices() []Device { return alloc.devices }

// Request is alloc's request.
func (alloc *Allocation) Request() *Request { return alloc.request }

// Restore puts alloc on a node that exists, whatever the rules and the room say.
// With nil devices it takes those that a placement would.
func (e *Engine) Restore(alloc *Allocation, req *Request, id string, devices []Device) {
	n := e.byID[id]
	if devices == nil {
		devices = n.pickDevices(req.shape)
	}
	e.add(alloc, req, n, devices)
}

func (e *Engine) add(alloc *Allocation, req *Request, n *node, devices []Device) {
	if e.journal.Recording() {
		e.journal.OnUndo(func() { e.Remove(alloc) })
	}
	if len(req.allocations) == 0 {
		for i, labels := 0, e.indexed(req); i < len(labels); i++ {
			e.labels.link(&labels[i])
		}
		e.holdGuards(req, 1)
	}
	alloc.request, alloc.node, alloc.devices = req, n, devices
	alloc.onNode, alloc.inRequest = int32(len(n.allocations)), int32(len(req.allocations))
	n.allocations, req.allocations = append(n.allocations, alloc), append(req.allocations, alloc)
	e.account(alloc, 1)
}

// Remove takes alloc off its node.
func (e *Engine) Remove(alloc *Allocation) {
	req, n := alloc.request, alloc.node
	if devices, standing := alloc.devices, alloc.Standing; e.journal.Recording() {
		e.journal.OnUndo(func() {
			e.add(alloc, req, n, devices)
			alloc.Standing = standing
		})
	}
	e.account(alloc, -1)
	n.allocations = cut(n.allocations, int(alloc.onNode), func(moved *Allocation, to int) { moved.onNode = int32(to) })
	req.allocations = cut(req.allocations, int(alloc.inRequest), func(moved *Allocation, to int) { moved.inRequest = int32(to) })
	alloc.node = nil
	if len(req.allocations) == 0 {
		for i, labels := 0, e.indexed(req); i < len(labels); i++ {
			e.labels.unlink(&labels[i])
		}
		e.holdGuards(req, -1)
	}
}

func (e *Engine) account(alloc *Allocation, sign int) {
	n := alloc.node
	e.allocations += sign
	e.meter.Spend(400)
	n.take(alloc, int64(sign))
	e.roomChanged(n)
	if len(alloc.request.shape.extras) > 0 {
		e.markSpare(n)
	}
	e.counting.Matching(alloc.request, func(t *tally) { e.count(t, n.value(t.scope), sign) })
}

func (req *Request) ownLabel() affinity.Selector { return labelIs(job.NameLabel, req.job.Name) }

func (req *Request) ownPerNode() *counter {
	return newCounter(req.ownLabel(), affinity.NodeScope, true)
}
