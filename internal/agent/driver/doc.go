// Package driver defines the [Task], which is what an agent hands to a driver.
//
// The agent decides whether an instance runs, as whom, and with which devices and
// variables. A driver decides how. It gets the whole job, so a new job field
// reaches it with no change to the cluster, the hub or the protocol.
//
// Each driver is a package beneath this one, with operations by instance id: Start,
// Stop, Kill, Status, Output, Call, Dial, Pack and Remove. There is only one so far,
// [github.com/berth/berth/internal/agent/driver/process], so the agent uses it
// directly; the interface belongs in the agent once there is a second.
//
// Drivers do not supervise. They turn a task into a command for package
// supervisor, which starts it at most once, keeps its output, and outlives the
// agent. All of a node's drivers share one table of supervisors, and so one budget
// for logs. A supervisor for each driver was rejected, as each would have to get
// restarts, full disks and stray processes right again.
package driver
