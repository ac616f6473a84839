// Package fleet describes nodes and their attributes, and changes to those.
package fleet

import (
	"slices"
	"strings"

	"github.com/berth/berth/job"
)

// Attributes that Berth gives a meaning.
const (
	// NodeID always holds the node's id, and cannot be set.
	NodeID = "NODE_ID"
	// Dedicated keeps a node for the jobs that tolerate its value.
	Dedicated = "berth.dedicated"
)

// Node is a machine as a cluster file describes it.
type Node struct {
	ID string
	// Host is the machine's name on the network; empty means ID.
	Host string
	// Resources is the capacity. A resource in Devices needs no amount here.
	Resources job.Resources
	// Devices names the units of a resource: {"board": {"rpi-a", "rpi-b"}}.
	// GPUs without names are "0", "1" and so on.
	Devices    map[string][]string
	Attributes []Attribute

	// The rest is state, which only a snapshot carries.
	Down     bool
	Cordoned bool
	// CordonedDevices are closed to new work. They may be missing from Devices, as a card can leave and return.
	CordonedDevices map[string][]string
	// External nodes have no agent, and take no job with a command.
	External bool
	// Fault says why the node's agent cannot start processes now, if it cannot.
	Fault string
	// Accounts is set where the agent cannot keep users apart. It then runs commands
	// only for admins, and for tokens that are bound to one of these Unix accounts.
	Accounts []string
	// TakenPorts are ports that jobs have asked for, and that its agent has found in use.
	TakenPorts []int
	// Platform is that of the images that it runs, as in "linux/amd64". If it is empty, any will do.
	Platform string
	// NoImages says why it cannot run images and what to install, if it cannot.
	NoImages string
	// Images has the digests of those that it holds.
	Images []string
}

// AnyAccount among a node's Accounts admits every token that is bound to an account.
const AnyAccount = "*"

// RunsFor reports whether a node with these Accounts runs commands for a user
// whose token is bound to the account; "" is a token that is bound to none.
func RunsFor(accounts []string, account string) bool {
	if len(accounts) == 0 {
		return true
	}
	return account != "" && (slices.Contains(accounts, account) || slices.Contains(accounts, AnyAccount))
}

// GPUUUIDPrefix begins the attributes in which an agent reports each GPU's UUID.
// The device's name follows, with a dot for a MIG slice's colon: gpu.uuid.3, gpu.uuid.0.1.
const GPUUUIDPrefix = "gpu.uuid."

// NamesDevice reports whether a name in a cordon means a device of a resource.
// A GPU's name also means its MIG slices: "0" stands for "0:0" and "0:1".
func NamesDevice(resource, name, device string) bool {
	return device == name || resource == "gpu" && strings.HasPrefix(device, name+":")
}

// IsCordoned reports whether a node with these CordonedDevices has closed a device.
func IsCordoned(cordoned map[string][]string, resource, device string) bool {
	return slices.ContainsFunc(cordoned[resource], func(name string) bool { return NamesDevice(resource, name, device) })
}
