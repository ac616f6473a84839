package report

import "time"

// UsageBy says what a row of usage is for.
type UsageBy string

// The ways to group usage.
const (
	ByOwner UsageBy = "owner"
	ByTeam  UsageBy = "team"
	ByJob   UsageBy = "job"
)

// UsageReport says who used what in a period.
type UsageReport struct {
	// Usage is in order of Start, and then has the largest share first. What used nothing has no row.
	Usage []Usage `json:"usage"`
	// Since, Until and Step are those that the rows are for, after rounding.
	Since time.Time     `json:"since"`
	Until time.Time     `json:"until"`
	Step  time.Duration `json:"stepNanos,omitempty"`
	// Notes say what was rounded, and what is no longer kept.
	Notes []string `json:"notes"`
}

// Usage is what instances held, from their placement to their end or to now.
type Usage struct {
	// Owner, by team, is set only for an owner who was in none.
	Owner string `json:"owner"`
	// Team is the one at the time of the use. By job, it is the owner's present one.
	Team  string `json:"team"`
	Job   string `json:"job,omitempty"`
	JobID string `json:"jobId,omitempty"`
	// Start is that of the row's step, if there are steps.
	Start time.Time `json:"start,omitzero"`
	// Hours are times cores for "cpu", GiB for "memory" and devices for "gpu", which
	// are always there, and times units for any other resource.
	Hours map[string]float64 `json:"hours"`
	// Share is the row's fraction of all use in the period or the step, in the resource where that is largest.
	Share float64 `json:"share"`
}
