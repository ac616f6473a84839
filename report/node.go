package report

import (
	"time"

	"github.com/berth/berth/fleet"
	"github.com/berth/berth/job"
)

// NodeState says whether a node is heard from.
type NodeState string

// The states of a node. An external node is always Up.
const (
	Up   NodeState = "UP"
	Down NodeState = "DOWN"
)

// Node is a node and how it stands.
type Node struct {
	ID       string    `json:"id"`
	Host     string    `json:"host"`
	State    NodeState `json:"state"`
	External bool      `json:"external"`
	Cordoned bool      `json:"cordoned"`
	Draining bool      `json:"draining"`
	// DrainAwaits names the jobs that its drain has moved, and whose new instances have yet to stay ready.
	DrainAwaits []string `json:"drainAwaits,omitempty"`
	// DrainFailure says why its drain has failed to move a job, if it has.
	DrainFailure string `json:"drainFailure,omitempty"`
	// Attributes is the merged view that rules see.
	Attributes map[string]string `json:"attributes"`
	// Owned lists both owners' attributes with their types, by name and then owner.
	Owned     []fleet.Attribute `json:"owned"`
	Capacity  job.Resources     `json:"capacity"`
	Used      job.Resources     `json:"used"`
	Devices   []Device          `json:"devices"`
	Instances int               `json:"instances"`
	// Enforced is set where memory requests are limits, not only reservations.
	Enforced bool     `json:"enforced"`
	Warnings []string `json:"warnings"`
	// Fault says why its agent cannot start processes now, if it cannot.
	Fault string `json:"fault"`
	// Platform is that of the images that it runs, as in "linux/amd64", or empty if it runs none.
	Platform string `json:"platform"`
	// NoImages says why its agent cannot run images and what to install, if it cannot.
	NoImages string `json:"noImages"`
	// Accounts is as in [fleet.Node].
	Accounts []string `json:"accounts"`
	// CordonedDevices is as in [fleet.Node].
	CordonedDevices map[string][]string `json:"cordonedDevices"`
	// Suspicions say where on it work has lately kept failing, while it ran well elsewhere.
	Suspicions []Suspicion `json:"suspicions"`
}

// Suspicion is about a node, or one of its devices, on which work keeps failing fast.
type Suspicion struct {
	// Device is as in "gpu=3", or empty for the whole node.
	Device string `json:"device"`
	// Jobs found it. There is one for each team or lone owner.
	Jobs []string `json:"jobs"`
	// AvoidedUntil is set while all jobs avoid it, and not only those.
	AvoidedUntil time.Time `json:"avoidedUntil,omitzero"`
}

// Device is one GPU, or one named unit of another resource.
type Device struct {
	Resource string `json:"resource"`
	Name     string `json:"name"`
	// Used is in thousandths of the device.
	Used int `json:"usedMillis"`
	// Cordoned is set if it is closed to new work.
	Cordoned bool `json:"cordoned"`
}

// Holder is a name that has attributes: a node, or a name that no node has joined under yet.
type Holder struct {
	Node  string `json:"node"`
	Known bool   `json:"known"`
	// Attributes lists both owners', by name and then owner.
	Attributes []fleet.Attribute `json:"attributes"`
}

// Event records who changed what.
type Event struct {
	// Seq grows with each event.
	Seq   uint64    `json:"seq"`
	Time  time.Time `json:"time"`
	Actor string    `json:"actor"`
	// Action is a noun and a verb, such as "node.cordon", "job.stop" or "attributes.change".
	Action  string            `json:"action"`
	Node    string            `json:"node"`
	Job     string            `json:"job"`
	Detail  string            `json:"detail"`
	Changes []AttributeChange `json:"changes"`
}

// AttributeChange is one attribute before and after. Old is nil for a new
// attribute, and New for a removed one.
type AttributeChange struct {
	Name  string      `json:"name"`
	Owner fleet.Owner `json:"owner"`
	Type  fleet.Type  `json:"type"`
	Old   *string     `json:"old"`
	New   *string     `json:"new"`
	// Reported is the node's own value, which an admin's new attribute hides or a removed one hid.
	Reported *string `json:"reported,omitempty"`
}
