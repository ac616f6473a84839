package supervisor

import (
	"encoding/json"
	"os"
	"strconv"
	"syscall"

	"github.com/opencontainers/runtime-spec/specs-go"
)

// Container makes an instance run in an image.
//
// Its supervisor is started for it alone, as the first process of new PID and mount namespaces. There it
// mounts the overlay, and has runc start the command, detached and in that same PID namespace. runc
// then exits, and leaves the command to be the supervisor's child like any other. It follows that:
//
//   - The command is not process 1, so signals, orphans and exit statuses are as for a plain process.
//   - When the supervisor ends, by whatever death, the kernel kills the container and drops its mounts.
//     runc's state is on one of those mounts, and it is kept from making cgroups. So there is never anything to clean up.
//
// runc in the foreground was rejected: it turns a fatal signal into an exit status, copies all
// output, and leaves its container running if it is killed.
//
// runc creates mount points and enters the working directory before it becomes the job's account. As the
// host's root, it could be led by a link in a mount to do so anywhere. So it always works in a user
// namespace whose root has no rights on the host: under a root agent one of runc's making, and otherwise the supervisor's own.
type Container struct {
	// Runtime is the path of runc.
	Runtime string `json:"runtime"`
	// Rootless is set if the agent is not root. Its account is then id 0 to the supervisor and to the command.
	Rootless bool `json:"rootless,omitempty"`
	// Mounts has those that others are mounted in first.
	Mounts []Mount `json:"mounts,omitempty"`
	// Env is laid over the spec's.
	Env map[string]string `json:"env,omitempty"`
	// Request is kept for the driver, and means nothing here.
	Request json.RawMessage `json:"request,omitempty"`
}

// Mount shows a path of the node in a container.
type Mount struct {
	Source   string `json:"source"`
	Target   string `json:"target"`
	ReadOnly bool   `json:"readOnly,omitempty"`
}

// Image is what a container's supervisor waits for, as it does for an upload.
type Image struct {
	// Layers are directories, the lowest first.
	Layers []string `json:"layers,omitempty"`
	// These are the image's own, and give way to the spec's. User only says which home is the job's.
	Entrypoint []string          `json:"entrypoint,omitempty"`
	Cmd        []string          `json:"cmd,omitempty"`
	Env        map[string]string `json:"env,omitempty"`
	Workdir    string            `json:"workdir,omitempty"`
	User       string            `json:"user,omitempty"`
	// Volumes are directories that its command expects to find, though no layer need have them.
	Volumes []string `json:"volumes,omitempty"`
	// StopSignal is 0 if it names none.
	StopSignal syscall.Signal `json:"stopSignal,omitempty"`

	// Devices, Mounts and Hooks are what its GPUs need.
	Devices []specs.LinuxDevice `json:"devices,omitempty"`
	Mounts  []specs.Mount       `json:"mounts,omitempty"`
	Hooks   *specs.Hooks        `json:"hooks,omitempty"`
}

// stopSignal is what asks the command to end. The image may be nil.
func (i *Image) stopSignal() syscall.Signal {
	if i == nil || i.StopSignal == 0 {
		return syscall.SIGTERM
	}
	return i.StopSignal
}

// Where a container finds its upload and its gang's hosts.
const (
	containerUpload = "/berth/upload"
	containerPeers  = "/berth/peers"
)

// runcExecFailed is the status of a command that runc found, and the kernel then refused to execute.
const runcExecFailed = 1

// nogroup takes the place of root's group in a container.
const nogroup = 65534

// SupplyImage lets the instance start. The layers must stay until it has ended.
func (p *Process) SupplyImage(image Image) error { return writeRecord(p.dir, imageFile, image) }

// FailImage ends an instance that waits for its image. With byNode, it is placed again elsewhere.
func (p *Process) FailImage(why error, byNode bool) error {
	return p.failSupply(noImageFile, why, byNode)
}

// HasImage reports whether SupplyImage has run.
func (p *Process) HasImage() bool { return readRecord(p.dir, imageFile, new(Image)) == nil }

// awaitImage returns the image, or else the instance's outcome.
func awaitImage(dir string, orders <-chan byte) (*Image, Outcome) {
	file, outcome := awaitSupply(dir, imageFile, noImageFile, orders)
	if file == nil {
		return nil, outcome
	}
	defer file.Close()
	image := new(Image)
	if err := json.NewDecoder(file).Decode(image); err != nil {
		return nil, declined(err)
	}
	return image, Outcome{}
}

// ContainerIDs returns the ids on the host that a container of the spec would run as, and so that its files must have.
func (s Spec) ContainerIDs() (uid, gid int, err error) {
	switch {
	case s.Owner != nil:
		return int(s.Owner.ID), int(s.Owner.ID), nil
	case s.Account == "":
		return os.Geteuid(), os.Getegid(), nil
	}
	u, err := findUser(s.Account)
	if err != nil {
		_, err = lookupAccount(s.Account) // which says it better
		return 0, 0, err
	}
	if uid, err = strconv.Atoi(u.Uid); err == nil {
		gid, err = strconv.Atoi(u.Gid)
	}
	if gid == 0 {
		gid = nogroup
	}
	return uid, gid, err
}
