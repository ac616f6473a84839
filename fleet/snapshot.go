package fleet

import (
	"time"

	"github.com/berth/berth/affinity"
	"github.com/berth/berth/job"
)

// Snapshot is a cluster file: everything that decides a placement. It holds no
// secret, no environment and no real command.
type Snapshot struct {
	// Types gives the type of each name whose attributes state none.
	Types map[string]Type
	Nodes []Node
	// Jobs are the live jobs, oldest first. Those of a job's Count instances that
	// Running does not list are waiting. A job that has a command shows ["true"].
	Jobs []job.Job
	// Users has the jobs that users and not admins submitted, by name, each with the
	// Unix account that its token is bound to, or "". It is empty unless a node has Accounts.
	Users        map[string]string
	Running      []Running
	Reservations []Reservation
	Mix          Mix
}

// Running is an instance that holds room on a node.
type Running struct {
	Node string
	// Job is a name. It may be empty, and need not be in [Snapshot.Jobs].
	Job string
	// Index is nil for the job's lowest unused index.
	Index *int
	// Spec gives the labels, resources and rules of an instance whose job is not
	// in Jobs, or differs from what Jobs shows.
	Spec *job.Job
	// Devices may be left out; the instance then takes those that a placement would.
	Devices map[string][]string
	// NodeShare is the CPU and memory that it holds beyond what its job asks for.
	NodeShare job.Resources
	// Lost instances hold room, and have no labels.
	Lost bool
	// Age is how long a preemptible instance has run, as the youngest gives way first.
	Age time.Duration
	// Stopping is set if a preemptible instance has been told to stop, so that its room costs no eviction.
	Stopping bool
}

// Reservation is the room kept for a waiting job.
type Reservation struct {
	Job string
	// Nodes has one entry for each instance that room is kept for.
	Nodes []string
	// FreeFor is how long other work may use that room.
	FreeFor time.Duration
}

// Mix is what the thrifty strategy has learned about the work that a cluster gets.
type Mix struct {
	// Seen counts the requests learned from.
	Seen    int64
	Demands []Demand
}

// Demand is one shape of request in a [Mix].
type Demand struct {
	Resources job.Resources
	// Rules are its on and not-on rules.
	Rules    []affinity.Rule
	Tolerate []string
	Count    int64
	Price    int64
}

// WhatIf alters a cluster for the length of one question.
type WhatIf struct {
	// Without holds selector texts. Nodes that match any are gone, and their work needs a home.
	Without []string
	// Changes are made first, in order.
	Changes []Change
}
