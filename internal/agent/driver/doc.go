// Package driver defines the [Task], which is what an agent hands to a driver.
//
// The agent decides whether an instance runs, as whom, and with which devices and
// variables. A driver decides how. It gets the whole job, so a new job field
// reaches it with no change to the cluster, the hub or the protocol.
//
// Each driver is a package beneath this one: process, and container for a job with an
// image. They differ only in how they start a task. What has started is a supervised process
// either way, so the operations by instance id, such as Stop, Output, Call and Pack, are in
// [github.com/berth/berth/internal/agent/driver/process] alone.
//
// Drivers do not supervise. They turn a task into a command for package
// supervisor, which starts it at most once, keeps its output, and outlives the
// agent. All of a node's drivers share one table of supervisors, and so one budget
// for logs. A supervisor for each driver was rejected, as each would have to get
// restarts, full disks and stray processes right again.
package driver
