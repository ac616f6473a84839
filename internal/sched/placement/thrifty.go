package placement

import (
	"slices"

	"github.com/berth/berth/internal/sched/gpupack"
	"github.com/berth/berth/internal/sched/placement/nodeset"
)

// thrifty is the strategy that places work where it strands the least for the usual
// work. It learns what is usual, and keeps a [gpupack.Model] in step with the index.
//
// The model is brought up to date only when it is about to be read, so work that
// never meets this strategy pays nothing for it.
type thrifty struct {
	engine *Engine
	mix    mix

	// model is of the priced demands, and nil until it is needed.
	model *gpupack.Model
	// filtered has a request for each of the model's filters, and epoch is when they were last read.
	filtered []*Request
	epoch    uint64

	vacancy gpupack.Vacancy
	key     []byte
}

// currentModel returns the model of the priced demands, with every node in its group.
func (th *thrifty) currentModel() *gpupack.Model {
	e := th.engine
	described, ok := e.changes.since(th.epoch)
	if th.model == nil || !ok {
		priced := slices.DeleteFunc(slices.Clone(th.mix.demands), func(d Demand) bool { return d.Price == 0 })
		th.model, th.filtered = th.newModel(priced)
	} else {
		th.update(described)
	}
	th.epoch = e.changes.epoch
	clear(e.roomTouched)
	return th.model
}

// update tells the model of the nodes whose descriptions have changed, and of those whose room has.
func (th *thrifty) update(described []int) {
	e := th.engine
	if len(described) > 0 {
		filters := th.filters(th.filtered)
		for _, number := range described {
			th.model.SetFilters(number, filters)
		}
	}
	for number := range e.roomTouched.All() {
		e.meter.Checkpoint()
		if e.nodes[number] == nil {
			th.model.Remove(number)
		} else {
			th.model.SetVacancy(number, th.vacancyOf(e.nodes[number]))
		}
	}
}

// newModel also returns a request for each distinct filter among the demands.
func (th *thrifty) newModel(demands []Demand) (model *gpupack.Model, filtered []*Request) {
	e := th.engine
	filterAt, list := map[string]int{}, make([]gpupack.Demand, len(demands))
	for i, d := range demands {
		at, known := filterAt[d.Request.Reach()]
		if !known {
			at = len(filtered)
			filterAt[d.Request.Reach()] = at
			filtered = append(filtered, d.Request)
		}
		list[i] = gpupack.Demand{Need: d.Request.shape.packingNeed(), Filter: at, Count: d.Count, Price: d.Price}
	}
	filters := th.filters(filtered)
	model = gpupack.NewModel(list, 64*len(e.all), &e.meter)
	for number := range e.all.All() {
		e.meter.Checkpoint()
		model.SetFilters(number, filters)
		model.SetVacancy(number, th.vacancyOf(e.nodes[number]))
	}
	return model, filtered
}

func (th *thrifty) filters(requests []*Request) []nodeset.Dense {
	filters := make([]nodeset.Dense, len(requests))
	for i, req := range requests {
		filters[i] = th.engine.filter(req)
	}
	return filters
}

// vacancyOf reads what is free on n. The next call reuses the result.
func (th *thrifty) vacancyOf(n *node) *gpupack.Vacancy {
	v := &th.vacancy
	v.Free = gpupack.Size{CPU: n.free.cpu, Memory: n.free.memory}
	v.Gaps, v.Extras = v.Gaps[:0], v.Extras[:0]
	for i := range n.stocks {
		s := &n.stocks[i]
		left := s.capacity - s.used
		if s.name == gpu {
			for _, load := range s.load {
				if load < s.unit() {
					v.Gaps = append(v.Gaps, s.unit()-load)
				}
			}
		} else {
			left = min(left, s.open(amount{s.name, 1}))
		}
		if left > 0 {
			v.Extras = append(v.Extras, gpupack.Amount{Name: s.name, Units: left})
		}
	}
	return v
}

// packingNeed is what q asks for, as gpupack takes it.
func (q shape) packingNeed() *gpupack.Need {
	if q.packing == nil {
		q.packing = &gpupack.Need{Size: gpupack.Size{CPU: q.need.cpu, Memory: q.need.memory}}
		for _, a := range q.extras {
			q.packing.Extras = append(q.packing.Extras, gpupack.Amount{Name: a.name, Units: a.units})
		}
	}
	return q.packing
}

// pick finds the candidate with the least loss, and the devices to take there.
func (th *thrifty) pick(q shape, candidates nodeset.Dense, pass Pass) (*node, []Device) {
	n, devices := th.pickByLoss(q, candidates, pass)
	e := th.engine
	if n == nil || !th.guardsWholeNodes() || q.extra(gpu).units == 0 || e.usingGPUs.Has(n.number) {
		return n, devices
	}
	// So short a mix cannot show that nobody will ask for a whole node. It is
	// trusted for the kind of node, but opens one only if none in use will do.
	defer e.end(e.lent)
	inUse := e.borrow(candidates)
	inUse.And(e.usingGPUs)
	for i := range inUse.All() {
		e.step(3)
		inUse.Put(i, th.model.PassSameFilters(i, n.number))
	}
	other, otherDevices := th.pickByLoss(q, inUse, pass)
	if other == nil {
		return n, devices
	}
	return other, otherDevices
}

func (th *thrifty) guardsWholeNodes() bool {
	return th.mix.seen < fewRequests && th.engine.withGPUs.Count() <= manyGPUNodes
}

func (th *thrifty) pickByLoss(q shape, candidates nodeset.Dense, pass Pass) (*node, []Device) {
	e := th.engine
	count := candidates.Count()
	if count == 0 {
		return nil, nil
	}
	model := th.currentModel()
	s := lossSearch{index: &e.index, shape: q, pass: pass, losses: model.Losses(q.packingNeed()), least: gpupack.NoRoom - 1}
	unseen := 0
	if count > model.Groups() {
		s.walkGroups(candidates)
		unseen = e.sorted
	}
	for i := range candidates.From(unseen) {
		s.offer(e.nodes[i])
	}
	if s.best == nil || len(q.extras) == 0 {
		return s.best, nil
	}
	devices := s.best.pickDevices(q)
	loss := s.losses.Known(s.best.number)
	if loss.Least < loss.Fullest && !s.mustLeaveRoom(s.best) {
		// Only a share of one GPU has a choice, and GPUs come first among the devices.
		gpus := s.best.stock(gpu)
		devices[0].Name = gpus.devices[slices.Index(gpus.load, gpus.unit()-loss.Gap)]
	}
	return s.best, devices
}

// lossSearch keeps the best of the nodes that it is offered.
type lossSearch struct {
	index  *index
	shape  shape
	pass   Pass
	losses gpupack.Losses

	best  *node
	least int64
}

// walkGroups offers the first candidate of each group that could win. Reserved room
// sets a node apart from its group, so those up to the first without any are offered too.
func (s *lossSearch) walkGroups(candidates nodeset.Dense) {
	for nodes := range s.losses.Groups(&s.least) {
		s.index.meter.Spend(nodes.Words())
		for i := range nodes.Among(candidates) {
			n := s.index.nodes[i]
			loss := s.offer(n)
			if !s.mustLeaveRoom(n) || loss.Least > s.least {
				break
			}
		}
	}
}

// mustLeaveRoom reports whether n has reserved room that the request must leave. That is
// the least loaded devices, which pickDevices' choice keeps clear of.
func (s *lossSearch) mustLeaveRoom(n *node) bool { return n.isKeptFrom(s.pass) }

// offer returns the loss in n's group.
func (s *lossSearch) offer(n *node) *gpupack.Loss {
	s.index.meter.Spend(10)
	loss := s.losses.Known(n.number)
	if loss == nil {
		s.index.step(30)
		loss = s.losses.Evaluate(n.number, s.index.fits(n, s.shape, PassAll))
	}
	own := loss.Least
	if own <= s.least && s.mustLeaveRoom(n) {
		if !s.index.fits(n, s.shape, nil) {
			return loss
		}
		own = loss.Fullest
	}
	if own < s.least || own == s.least && n.spec.ID < s.best.spec.ID {
		s.best, s.least = n, own
	}
	return loss
}
