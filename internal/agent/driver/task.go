package driver

import (
	"cmp"

	"github.com/berth/berth/internal/agent/driver/supervisor"
	"github.com/berth/berth/internal/archive"
	"github.com/berth/berth/job"
)

// Task is one instance of a job, with all that its node has decided for it.
type Task struct {
	// Instance is the id by which the driver is asked about it later.
	Instance string
	// Job is the version that the instance runs, as submitted, without its placement rules.
	Job job.Job
	// Env is the job's variables with Berth's own laid over them. Use it in place of Job.Env.
	Env map[string]string
	// Upload names the archive that the task starts in, if any. The agent supplies that once the task has a record.
	Upload archive.Key
	// Peers has a gang's hosts, by index.
	Peers []string
	// DeviceFiles are the files of the instance's GPUs, which it must be able to open.
	DeviceFiles []string
	// CDIDevices are the names by which a container is given those of its GPUs that need more than their files.
	CDIDevices []string
	// Owner is the user whose work it is.
	Owner string
	User  User
	// Claim must be stored with the instance. Only the agent reads it.
	Claim []byte
}

// Spec is what a supervisor needs to know of any task, whichever driver starts it.
func (t Task) Spec() supervisor.Spec {
	return supervisor.Spec{
		Command:     t.Job.Command,
		Workdir:     t.Job.Workdir,
		SubmitDir:   t.Job.SubmitDir,
		Upload:      t.Upload,
		Stdin:       t.Job.Stdin,
		TTY:         t.Job.TTY,
		CPU:         t.Job.Resources.CPU,
		Memory:      t.Job.Resources.Memory, // as stated, so a job that states none has no limit
		TimeLimit:   t.Job.TimeLimit,
		StopGrace:   cmp.Or(t.Job.StopGrace, job.DefaultStopGrace),
		Env:         t.Env,
		Peers:       t.Peers,
		DeviceFiles: t.DeviceFiles,
		Account:     t.User.Account,
		Owner:       t.User.Owner,
		Note:        t.User.Note,
		Claim:       t.Claim,
	}
}

// User is the Unix identity that a task runs as. The zero User is the agent's own account.
type User struct {
	// Account is a Unix user's name or number.
	Account string
	// Owner, in place of Account, is an id that no account has.
	Owner *supervisor.Owner
	// Note, if any, says why the identity is not the one that was asked for. It opens the task's log.
	Note string
}
