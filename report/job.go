// Package report holds what Berth says about a cluster: its jobs, instances
// and nodes, and its plans and explanations. The JSON of these types is what
// the CLI prints.
package report

import (
	"time"

	"github.com/berth/berth/job"
)

// State is where an instance or a job is in its life.
type State string

// The states. An instance moves only forward, but for Unknown, which it leaves
// when its node returns. A job is never Placed, Unknown or Lost.
const (
	Pending   State = "PENDING"
	Placed    State = "PLACED"
	Running   State = "RUNNING"
	Unknown   State = "UNKNOWN"
	Succeeded State = "SUCCEEDED"
	Failed    State = "FAILED"
	Stopped   State = "STOPPED"
	Lost      State = "LOST"
)

// Final reports whether the state can never change.
func (s State) Final() bool { return s == Succeeded || s == Failed || s == Stopped || s == Lost }

// Instance is one copy of a job on one node. It runs once and never moves.
type Instance struct {
	ID    string `json:"id"`
	Job   string `json:"job"`
	JobID string `json:"jobId"`
	// Version is that of the job when the instance was made.
	Version int                 `json:"version"`
	Index   int                 `json:"index"`
	Node    string              `json:"node"`
	Devices map[string][]string `json:"devices"`
	State   State               `json:"state"`
	// ExitCode is nil unless a process has ended. A signal gives 128 plus its number.
	ExitCode *int `json:"exitCode"`
	// Address is the host name or IP address at which peers reach its node.
	Address string `json:"address"`
	// Ports has its ports by name, from just before it starts.
	Ports map[string]int `json:"ports"`
	// Image and ImageDigest are those of its version of the job, if that has an image.
	Image       string `json:"image,omitempty"`
	ImageDigest string `json:"imageDigest,omitempty"`
	// Pull is set while it waits for its node to fetch that.
	Pull *Pull `json:"pull,omitempty"`
	// NodeShare is the CPU and memory that came with its GPUs, if its job states neither. It is not a limit.
	NodeShare job.Resources `json:"nodeShare,omitzero"`
	// Reason says in one line why the instance waits, is stopping or ended.
	Reason   string `json:"reason"`
	Cause    Cause  `json:"cause"`
	Stopping bool   `json:"stopping"`
	// Ready is set while it serves, and so is among its job's endpoints.
	Ready bool `json:"ready"`
	// Crashes counts the quick ends in a row before a live instance, if its index is in a crash loop.
	Crashes int `json:"crashes,omitempty"`
	// LostOutput counts the bytes of output that its node has not kept. While it runs, there may be more.
	LostOutput int64 `json:"lostOutput"`
	// PeakMemory and CPUTime are what its processes used. They are 0 until it ends, and if nothing was measured.
	PeakMemory int64         `json:"peakMemoryBytes"`
	CPUTime    time.Duration `json:"cpuTimeNanos"`
	// Drift lists the hard rules that held at placement and no longer do.
	Drift   []string  `json:"drift"`
	Created time.Time `json:"created"`
	Started time.Time `json:"started,omitzero"`
	Ended   time.Time `json:"ended,omitzero"`
}

// Job is a submitted job and how it stands.
type Job struct {
	// ID tells apart the runs of one name. After "@", it can stand wherever a job is named.
	ID    string `json:"id"`
	Name  string `json:"name"`
	Owner string `json:"owner"`
	// Spec has the environment, the directories, and more of the command than the
	// program's name only if the caller is the owner or an admin.
	Spec job.Job `json:"-"`
	// Image and ImageDigest are those of Spec, if it has an image.
	Image       string `json:"image,omitempty"`
	ImageDigest string `json:"imageDigest,omitempty"`
	// Version counts from 1. Each change that needs new instances makes another, and a rollback returns to an earlier one.
	Version int   `json:"version"`
	Count   int   `json:"count"`
	State   State `json:"state"`
	// ExitCode is that of the instance that decided a final State, if it had one.
	ExitCode *int `json:"exitCode"`
	// Unschedulable is set when the job failed for want of a node.
	Unschedulable bool `json:"unschedulable"`
	// Reason says in one line why the job waits, has halted or rolled back a rollout, or ended.
	Reason string `json:"reason"`
	Cause  Cause  `json:"cause"`
	// Crashes is the most quick ends in a row of an index that is in a crash loop, if one is.
	Crashes int `json:"crashes,omitempty"`
	// Rollout is its latest, or nil.
	Rollout *Rollout `json:"rollout,omitempty"`
	// Waiting and Active count the live instances without and with a node.
	Waiting  int      `json:"waiting"`
	Active   int      `json:"active"`
	Progress Progress `json:"progress"`
	// Ready counts the instances that serve, of any version. It is 0 for a job that is no service and has no probe or port.
	Ready int `json:"ready"`
	// Forgotten counts finished instances that have aged out of the history.
	Forgotten int       `json:"forgotten"`
	Submitted time.Time `json:"submitted"`
	Ended     time.Time `json:"ended,omitzero"`
}

// Progress counts the indexes of a job that have ended for good. A service or a held job has none.
type Progress struct {
	Succeeded int `json:"succeeded"`
	Failed    int `json:"failed"`
	Stopped   int `json:"stopped"`
	// FailedIndexes and StoppedIndexes are written as "3,7,10-20", once the job has ended.
	FailedIndexes  string `json:"failedIndexes"`
	StoppedIndexes string `json:"stoppedIndexes"`
}

// Retry is the answer to a retry.
type Retry struct {
	// Job keeps its id, and has no Spec here.
	Job Job `json:"job"`
	// Indexes are those that run again.
	Indexes string `json:"indexes"`
	// Reopened is set if the job had ended.
	Reopened bool `json:"reopened"`
	// AfterInstance is an id after which all the new instances come.
	AfterInstance string `json:"afterInstance"`
}

// Outcome is what a submission did.
type Outcome string

// The outcomes of a submission.
const (
	Created  Outcome = "CREATED"  // a new job
	Attached Outcome = "ATTACHED" // the same job is live already
	Updated  Outcome = "UPDATED"  // only its count, priority, maxRunning or parallel changed
	Rolling  Outcome = "ROLLING"  // its instances are replaced a few at a time
	Replaced Outcome = "REPLACED" // its instances are stopped, then new ones start
)

// Submission is the answer for one submitted job.
type Submission struct {
	Job      Job      `json:"job"`
	Outcome  Outcome  `json:"outcome"`
	Warnings []string `json:"warnings"`
	// Difference is the first thing in which a job that is rolled over or replaced differs, such as "other labels".
	Difference string `json:"difference,omitempty"`
}
