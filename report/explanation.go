package report

// Verdict says in a word whether a job can run.
type Verdict string

// The verdicts.
const (
	VerdictPlaced     Verdict = "PLACED"     // every instance has a node
	VerdictPlaceable  Verdict = "PLACEABLE"  // the next instance fits now
	VerdictWaiting    Verdict = "WAITING"    // it would fit if running work ended or a node came back
	VerdictImpossible Verdict = "IMPOSSIBLE" // it cannot run on this fleet
)

// Explanation says where a job's next instance can go, and why not elsewhere.
type Explanation struct {
	Job     string  `json:"job"`
	Index   int     `json:"index"`
	Verdict Verdict `json:"verdict"`
	// Summary gives the cause in one line.
	Summary string `json:"summary"`
	// Node is where the instance is, or would go.
	Node string `json:"node"`
	// Why says what made that node win when it was chosen.
	Why []string `json:"why"`
	// Stops are the instances that give way to it, or would.
	Stops []Affected `json:"stops,omitempty"`
	// Total is the number of nodes that enter the funnel.
	Total  int          `json:"total"`
	Funnel []FunnelStep `json:"funnel"`
	// Mends are small changes, each of which alone lets the instance be placed.
	Mends []Mend `json:"mends"`
	// Notes name near misses in spelling, unreadable values and cycles.
	Notes []string `json:"notes"`
	// Nodes has the feasible nodes by rank, then the others by how few conditions they fail.
	Nodes []NodeVerdict `json:"nodes"`
	// Omitted counts the nodes left out of Nodes.
	Omitted int `json:"omitted"`
}

// FunnelStep is one hard condition and the nodes that it removes.
type FunnelStep struct {
	Condition string `json:"condition"`
	// Removed counts the nodes that passed every earlier step and fail this one.
	Removed   int `json:"removed"`
	Remaining int `json:"remaining"`
	// Failing counts all the nodes that fail this step.
	Failing int `json:"failing"`
}

// Mend is a change that Berth has planned with and found to be enough.
type Mend struct {
	// Text says what to do: "free 2 CPU on n7". If that places only some of the waiting instances, it says how many.
	Text string `json:"text"`
	// Node is where the instance then goes.
	Node string `json:"node"`
	// Fits counts the nodes that are then feasible.
	Fits int `json:"fits"`
}

// NodeVerdict is how one node stands for the instance.
type NodeVerdict struct {
	Node     string `json:"node"`
	Feasible bool   `json:"feasible"`
	// AffinityRank is 1 for the best feasible nodes, equal where affinity ties, and 0 if not feasible.
	AffinityRank int `json:"affinityRank"`
	// Failures lists every hard condition that the node fails.
	Failures []string `json:"failures"`
}
