package report

// Endpoint is where a ready instance serves. While an index is being replaced, it may have two.
type Endpoint struct {
	Index int    `json:"index"`
	Node  string `json:"node"`
	// Address is the host name or IP address at which peers reach the node.
	Address string         `json:"address"`
	Ports   map[string]int `json:"ports"`
	// Job and Owner are the job's, and Instance is the instance's id.
	Job      string `json:"-"`
	Owner    string `json:"-"`
	Instance string `json:"-"`
}

// Rollback is the answer to a rollback by hand.
type Rollback struct {
	// Job has the version that it goes back to, and no Spec here.
	Job Job `json:"job"`
	// FromVersion is the one that it leaves.
	FromVersion int `json:"fromVersion"`
}
