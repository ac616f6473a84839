// Package sched decides who goes next, when, and where.
//
// It takes requests and gives decisions. A caller describes nodes, tells the time, puts
// the members of a [Group] in the queue, and calls [Scheduler.Next] until nothing more
// can be decided. The scheduler knows nothing of restarts, agents or storage, so the
// live cluster, a plan, a replay and the Kubernetes planner can all use it.
//
// Where an instance goes is the placement engine's to say. This package adds the rest:
//
//	order.go        whose turn it is: priority, then long waits, then fair share
//	account.go      what each owner holds and has lately used
//	history.go      how long each owner's work tends to run
//	cap.go          how much an owner may run at once
//	parts.go        jobs that differ, and take one turn
//	reservation.go  the room that is kept for a job, and who may use it meanwhile
//	review.go       which jobs get room kept for them
//	grant.go        on which nodes, and until when
//	preempt.go      what gives way to a job that has no room
//	forecast.go     when each waiting job will probably start
//
// # The queue sleeps
//
// A group with waiting members is awake, or asleep in a class, or both. Awake groups
// are tried in order. One that fails is told its obstacle, and joins an equivalence
// class: one owner's groups for which the failure of the first proves that the rest
// would fail too. A class costs nothing until something happens that could remove its
// obstacle, and then only its first group is tried.
//
// Most classes wait for room. They are kept by pool, which is the nodes and the kinds
// of resource that they can use, and within a pool in a [lane] for each owner. Room
// that is freed is offered to the lanes, and each finds its first class that might fit
// without looking at the others. So an ending costs a look at each pool and at each
// owner who waits there, however many jobs they have.
//
// The invariant is that no sleeping group could be placed, as of the last review.
// Whatever might break it must go through the scheduler, which is why it, and not the
// engine, has the methods that change nodes and free room.
package sched
