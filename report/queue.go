package report

import "time"

// Queue is the waiting jobs, in order.
type Queue struct {
	Jobs []Queued `json:"queue"`
	// Omitted counts those past the limit that was asked for.
	Omitted int `json:"omitted"`
}

// Queued is a job with waiting instances. Its times and its reason are those of the next one.
type Queued struct {
	Job   string `json:"job"`
	ID    string `json:"id"`
	Owner string `json:"owner"`
	// Position counts from 1, among all owners' jobs.
	Position int       `json:"position"`
	Priority int       `json:"priority"`
	Waiting  int       `json:"waiting"`
	Since    time.Time `json:"since,omitzero"`
	Reason   string    `json:"reason"`
	Cause    Cause     `json:"cause"`
	// Reserved lists the nodes on which room is kept for it.
	Reserved []string `json:"reserved"`
	// StartsBy is nil unless it has a reservation, and all the work in its way has a time limit.
	StartsBy *time.Time `json:"startsBy"`
	// StartsAbout is an estimate, and nil if there is none.
	StartsAbout *time.Time `json:"startsAbout"`
	// Blind is set if StartsAbout is little more than a default: it waits for work that has no time limit and has never run before.
	Blind bool `json:"blind"`
}
