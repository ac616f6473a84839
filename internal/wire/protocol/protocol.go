// Package protocol numbers the versions of the protocol between an agent and the server, which agent.proto defines.
package protocol

// Version is the version of the agents' protocol that this Berth speaks.
//
// Raise it when an agent that ignored a change would run a job wrongly, as with
// a new job field that a driver must obey. A field that only the server reads
// needs no new version.
const Version = 3

// Fault returns the fault of a node whose agent speaks the given version,
// or "" if that agent can be given work. An older agent stays connected all the
// same, so its running instances are still followed and can be stopped.
func Fault(version uint32) string {
	if version >= Version {
		return ""
	}
	return "its agent is older than the server; upgrade the agent, which leaves its jobs running"
}
