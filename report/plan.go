package report

// Plan is what a change does, or would do, to the work in a cluster.
type Plan struct {
	// Placements are the instances that get a node, in the order that they get it.
	Placements []Placement `json:"placements"`
	// Unplaced are the instances that the change leaves without one.
	Unplaced []Unplaced `json:"unplaced"`
	// Stops are the instances that are preempted, or end with no successor among Placements. One that was waiting has no node.
	Stops []Affected `json:"stops"`
	// Drift are the running instances whose hard rules stop holding.
	Drift    []Affected `json:"drift"`
	Warnings []string   `json:"warnings"`
	// Omitted is set if a real drain or rebalance went ahead without working out its plan.
	Omitted bool `json:"omitted,omitempty"`
	// Promise is set by a dry run. A change that carries it is refused if its effect would now differ.
	Promise string `json:"promise,omitempty"`
	// Nodes are those that a dry run of a change to nodes or attributes would change.
	Nodes []string `json:"nodes,omitempty"`
}

// Placement is an instance and its node.
type Placement struct {
	Job     string              `json:"job"`
	Index   int                 `json:"index"`
	Node    string              `json:"node"`
	Devices map[string][]string `json:"devices"`
	// From is the node of the instance that this one replaces, if any.
	From string `json:"from"`
}

// Unplaced is an instance with no node.
type Unplaced struct {
	Job    string `json:"job"`
	Index  int    `json:"index"`
	Reason string `json:"reason"`
}

// Affected is a live instance that a change touches.
type Affected struct {
	Job    string `json:"job"`
	Index  int    `json:"index"`
	Node   string `json:"node"`
	Reason string `json:"reason"`
}
