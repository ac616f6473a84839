package placement

import (
	"slices"

	"github.com/berth/berth/affinity"
	"github.com/berth/berth/job"
)

// Request is one version of a job, as one engine knows it. It must not be copied.
type Request struct {
	job       *job.Job
	submitter Submitter
	request   *request
	labels    []label
	residents []*Allocation
	// counters has the tally of each limit and then each spread. Those that count
	// the job's own instances cannot be shared through the request.
	counters []*counter
	phrases  *Phrases

	// Most jobs are small, and then need no memory beyond the tenant's own.
	fewLabels    [2]label
	fewResidents [1]*Allocation
}

// Init binds t to a valid job, which must not change while t is in use.
func (e *Engine) Init(t *Request, j *job.Job, by Submitter) {
	*t = Request{job: j, submitter: by, request: e.compile(j, by)}
	t.residents = t.fewResidents[:0]
	t.labels = slices.Grow(t.fewLabels[:0], 1+len(j.Labels)+len(t.request.guards))
	t.labels = append(t.labels, label{key: job.NameLabel, value: j.Name, tenant: t})
	for _, text := range j.Labels {
		t.addLabel(job.SplitLabel(text))
	}
	t.counters = t.request.counters
	if t.request.countsOwn {
		t.counters = slices.Clone(t.counters)
		for i, c := range t.counters {
			if len(c.match) == 0 {
				t.counters[i] = newCounter(t.ownLabel(), c.scope, true)
			}
		}
	}
	if len(t.request.guards) > 0 {
		t.addGuardLabels()
	}
}

// NewRequest makes a tenant for an admin's job.
func (e *Engine) NewRequest(j *job.Job) *Request { return e.NewRequestFor(j, Submitter{}) }

// NewRequestFor is Init for a tenant of its own.
func (e *Engine) NewRequestFor(j *job.Job, by Submitter) *Request {
	t := &Request{}
	e.Init(t, j, by)
	return t
}

// Submitter is who t's job is placed for.
func (t *Request) Submitter() Submitter { return t.submitter }

// NewUnlabelled makes a tenant that takes j's room and has no labels: a lost
// instance whose process may still run.
func (e *Engine) NewUnlabelled(j *job.Job) *Request {
	t := e.NewRequest(&job.Job{Name: j.Name, Resources: j.Resources})
	t.labels = nil
	return t
}

func (t *Request) addLabel(key, value string) {
	for i := range t.labels {
		if t.labels[i].key == key && t.labels[i].value == value {
			return
		}
	}
	t.labels = append(t.labels, label{key: key, value: value, tenant: t})
}

// addGuardLabels puts them last and in order, where [Request.firstLabel] need not
// walk through them: a job may have thousands.
func (t *Request) addGuardLabels() {
	var keys []string
	for _, g := range t.request.guards {
		keys = append(keys, g.bind(t).key)
	}
	slices.Sort(keys)
	for _, key := range slices.Compact(keys) {
		t.labels = append(t.labels, label{key: guardKey, value: key, tenant: t})
	}
}

// Device is one GPU, or one named unit of another resource.
type Device struct{ Resource, Name string }

// Allocation is an instance's hold on a node. The caller owns its memory, so that
// placing allocates none; it must not be copied while it has a node.
type Allocation struct {
	tenant  *Request
	node    *node
	devices []Device
	// Its positions in node.residents and tenant.residents.
	onNode, inTenant int32
	// Standing is how its node stood when Place chose it.
	Standing Standing
}

// Placed reports whether r holds a node.
func (r *Allocation) Placed() bool { return r.node != nil }

// Node is the id of r's node.
func (r *Allocation) Node() string { return r.node.spec.ID }

// Devices are those that r holds, by resource.
func (r *Allocation) Devices() []Device { return r.devices }

// Request is r's tenant.
func (r *Allocation) Request() *Request { return r.tenant }

// Restore puts r on a node that exists, whatever the rules and the room say.
// With nil devices it takes those that a placement would.
func (e *Engine) Restore(r *Allocation, t *Request, id string, devices []Device) {
	n := e.byID[id]
	if devices == nil {
		devices = n.pickDevices(t.request)
	}
	e.add(r, t, n, devices)
}

func (e *Engine) add(r *Allocation, t *Request, n *node, devices []Device) {
	if e.journal.Recording() {
		e.journal.OnUndo(func() { e.Remove(r) })
	}
	if len(t.residents) == 0 {
		for i, labels := 0, e.indexed(t); i < len(labels); i++ {
			e.labels.link(&labels[i])
		}
		e.holdGuards(t, 1)
	}
	r.tenant, r.node, r.devices = t, n, devices
	r.onNode, r.inTenant = int32(len(n.residents)), int32(len(t.residents))
	n.residents, t.residents = append(n.residents, r), append(t.residents, r)
	e.account(r, 1)
}

// Remove takes r off its node.
func (e *Engine) Remove(r *Allocation) {
	t, n := r.tenant, r.node
	if devices, standing := r.devices, r.Standing; e.journal.Recording() {
		e.journal.OnUndo(func() {
			e.add(r, t, n, devices)
			r.Standing = standing
		})
	}
	e.account(r, -1)
	n.residents = cut(n.residents, int(r.onNode), func(moved *Allocation, to int) { moved.onNode = int32(to) })
	t.residents = cut(t.residents, int(r.inTenant), func(moved *Allocation, to int) { moved.inTenant = int32(to) })
	r.node = nil
	if len(t.residents) == 0 {
		for i, labels := 0, e.indexed(t); i < len(labels); i++ {
			e.labels.unlink(&labels[i])
		}
		e.holdGuards(t, -1)
	}
}

func (e *Engine) account(r *Allocation, sign int) {
	n := r.node
	e.residents += sign
	e.meter.Spend(400)
	n.take(r, int64(sign))
	e.roomChanged(n)
	if len(r.tenant.request.extras) > 0 {
		e.markSpare(n)
	}
	e.counting.Matching(r.tenant, func(t *tally) { e.count(t, n.value(t.scope), sign) })
}

func (t *Request) ownLabel() affinity.Selector { return labelIs(job.NameLabel, t.job.Name) }

func (t *Request) ownPerNode() *counter { return newCounter(t.ownLabel(), affinity.NodeScope, true) }
