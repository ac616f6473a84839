package supervisor

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/berth/berth/internal/archive"
)

// recordVersion covers every file of an instance's directory. Running
// supervisors outlive upgrades, so later agents must go on reading each one.
// A supervisor of version 1 takes any order for a stop, and keeps no file "lost".
const recordVersion = 2

const (
	intentFile   = "intent.json"
	lockFile     = "lock"
	controlFile  = "control"
	eventsFile   = "events"
	startedFile  = "started.json"
	outcomeFile  = "outcome.json"
	lostFile     = "lost"
	crashFile    = "crash"
	socketFile   = "socket"
	uploadFile   = "upload"
	noUploadFile = "no-upload.json"
	imageFile    = "image.json"
	noImageFile  = "no-image.json"
	draftSuffix  = ".new"
)

// Spec says what to run, and how.
type Spec struct {
	Command []string `json:"command"`
	// Container, if any, is what it runs in. Command may then be empty, Workdir is in the image, and SubmitDir is not used.
	Container *Container `json:"container,omitempty"`
	// Env is laid over HOME, USER, LOGNAME and the few variables that are inherited.
	Env map[string]string `json:"env,omitempty"`
	// Workdir must be usable. SubmitDir gives way to a scratch directory if it is not.
	Workdir   string `json:"workdir,omitempty"`
	SubmitDir string `json:"submitDir,omitempty"`
	// Upload, in place of both, names the archive that a scratch directory is filled from.
	Upload archive.Key `json:"upload,omitempty"`
	// Stdin gives the command a pipe that callers write to, and TTY a terminal in place of all three pipes.
	Stdin bool `json:"stdin,omitempty"`
	TTY   bool `json:"tty,omitempty"`
	// Account is a Unix user's name or number; empty means the agent's own.
	Account string `json:"account,omitempty"`
	// Owner, in place of Account, is an id that no account has.
	Owner *Owner `json:"owner,omitempty"`
	// DeviceFiles are those of its GPUs. It gets the groups that may open them.
	DeviceFiles []string `json:"deviceFiles,omitempty"`
	// Note, if any, is put at the start of the log.
	Note string `json:"note,omitempty"`
	// Claim is kept for the agent, and means nothing here.
	Claim []byte `json:"claim,omitempty"`
	// Peers, if any, are written to the file that BERTH_PEERS_FILE names.
	Peers []string `json:"peers,omitempty"`
	// CPU, in thousandths of a core, and Memory apply under a cgroup; zero is no limit.
	CPU       int64         `json:"cpuMillis,omitempty"`
	Memory    int64         `json:"memoryBytes,omitempty"`
	TimeLimit time.Duration `json:"timeLimitNanos,omitempty"`
	StopGrace time.Duration `json:"stopGraceNanos,omitempty"`
}

type intent struct {
	Version int  `json:"version"`
	Spec    Spec `json:"spec"`
	// Mark is a random number that all of the instance's processes inherit.
	Mark   uint64 `json:"mark"`
	Cgroup string `json:"cgroup,omitempty"`
	// Segment is the size at which an output file is followed by the next.
	Segment int64 `json:"segmentBytes"`
	// LogLimit is the most output to keep, until the agent says otherwise.
	LogLimit int64 `json:"logLimitBytes"`
}

type started struct {
	Scratch   string `json:"scratch,omitempty"`
	PeersFile string `json:"peersFile,omitempty"`
	// Workdir is where a container's command starts.
	Workdir string `json:"workdir,omitempty"`
	// Unpacked is the size of the uploaded files in Scratch.
	Unpacked int64 `json:"unpackedBytes,omitempty"`
}

// cleanUp removes what only a running process needs. Files left in the scratch
// directory may be results, so they stay for as long as the logs do.
func (s started) cleanUp() {
	for _, path := range []string{s.PeersFile, s.Scratch} {
		if path != "" {
			_ = os.Remove(path)
		}
	}
}

// Outcome is how an instance ended.
type Outcome struct {
	// ExitCode is 128 plus the number of a fatal signal, 127 for a command that
	// was not found and 126 for one that could not start. It is nil only if the
	// instance was declined, or is lost: its supervisor died without saying.
	ExitCode *int `json:"exitCode,omitempty"`
	// Declined means that the command never ran, through the node's fault.
	Declined bool `json:"declined,omitempty"`
	// Stopped means that Berth ended it; TimedOut, that the time limit was why.
	Stopped  bool      `json:"stopped,omitempty"`
	TimedOut bool      `json:"timedOut,omitempty"`
	Reason   string    `json:"reason,omitempty"`
	Ended    time.Time `json:"ended"`
	// PeakMemory and CPUTime are what its processes used, or 0 if the command never ran or is lost.
	PeakMemory int64         `json:"peakMemoryBytes,omitempty"`
	CPUTime    time.Duration `json:"cpuTimeNanos,omitempty"`
}

func readRecord(dir, name string, into any) error {
	data, err := os.ReadFile(filepath.Join(dir, name))
	if err != nil {
		return err
	}
	return json.Unmarshal(data, into)
}

// mayPass reports whether a failure to read is the agent's own want of descriptors or memory, which says nothing of the record.
func mayPass(err error) bool {
	return errors.Is(err, syscall.EMFILE) || errors.Is(err, syscall.ENFILE) || errors.Is(err, syscall.ENOMEM)
}

// reserveRecord takes the disk space for a later writeRecord, so that a job
// that fills the disk can still be reported. JSON may end in spaces.
func reserveRecord(dir, name string) error {
	blank := make([]byte, 4096)
	for i := range blank {
		blank[i] = ' '
	}
	return os.WriteFile(filepath.Join(dir, name+draftSuffix), blank, 0o600)
}

// writeRecord makes a record appear whole. It does not wait for the disk: after
// a power cut no process is left, and a missing record reads as a lost instance.
func writeRecord(dir, name string, record any) error {
	data, err := json.Marshal(record)
	if err != nil {
		return err
	}
	path := filepath.Join(dir, name)
	draft, err := os.OpenFile(path+draftSuffix, os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	defer draft.Close()
	if _, err := draft.Write(data); err != nil {
		return err
	}
	return os.Rename(draft.Name(), path)
}

func syncPath(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	return file.Sync()
}
