// Package sched decides who goes next, and where.
//
// It takes requests and gives decisions. A caller describes nodes, puts the members
// of a [Group] in the queue, and calls [Scheduler.Next] until nothing more can be
// decided. The scheduler knows nothing of restarts, agents or history, so the live
// cluster, a plan, a replay and the Kubernetes planner can all use it.
//
// Where an instance goes is the placement engine's to say. This package adds time:
// the order in which groups are tried, when one that failed is worth trying again,
// and the reservation that keeps small jobs from starving a large one.
//
// # The queue sleeps
//
// A group with waiting members is awake, or asleep in a class, or both. Awake groups
// are tried in order of [Turn]. One that fails is told its obstacle, and joins an
// equivalence class: the groups for which the failure of the first proves that the
// rest would fail too. A class costs nothing until something happens that could
// remove its obstacle, and then only its first group wakes.
//
// The invariant is that no sleeping group could be placed. Whatever might break it
// must go through the scheduler, which is why it, and not the engine, has the
// methods that change nodes and free room. Trying every waiting job after every
// change would need no such care, but then each ending would cost as much as the
// queue is long.
package sched
