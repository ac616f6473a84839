package cluster

import (
	"maps"
	"strconv"
	"strings"

	"github.com/berth/berth/internal/input/scalar"
	"github.com/berth/berth/job"
)

// Only its node can know whether a port is free, so an instance with ports starts in two steps.
// Its agent is first told what it wants, and keeps and reports the numbers. Once those are
// stored, it is told to start. A gang takes the second step only when all its members have
// taken the first, so a port that turns out to be in use never finds a member running.

// needsMasterPort reports whether an instance is where its gang meets, at a port of Berth's choosing.
func (in *instance) needsMasterPort() bool {
	spec := in.version.spec
	if in.Index != 0 || !spec.IsGang() {
		return false
	}
	_, isSet := spec.Env["MASTER_PORT"]
	return !isSet
}

// lacksPorts reports whether an instance waits for its agent to choose them.
func (in *instance) lacksPorts() bool {
	spec := in.version.spec
	isStarting := in.isActive() && in.Started == 0 && in.Stop == NotStopped && !spec.Hold
	return isStarting && in.Ports == nil && (len(spec.Ports) > 0 || in.needsMasterPort())
}

func (in *instance) wantedPorts() map[string]int {
	wanted := map[string]int{}
	if in.needsMasterPort() {
		wanted[job.MasterPort] = job.AnyPort
	}
	maps.Copy(wanted, in.version.spec.Ports)
	return wanted
}

func (in *instance) heldPorts() map[string]int {
	if in.version.spec.Hold {
		return in.version.spec.Ports
	}
	return in.Ports
}

func (in *instance) hasPort(port int) bool {
	for _, number := range in.heldPorts() {
		if number == port {
			return true
		}
	}
	return false
}

// holderOf finds the oldest instance that has been given a port. n may be nil.
func (n *node) holderOf(port int) *instance {
	if n == nil || port == 0 {
		return nil
	}
	for _, in := range n.instancesByAge() {
		if in.hasPort(port) {
			return in
		}
	}
	return nil
}

func isPort(number int) bool { return 1 <= number && number <= 65535 }

// ports is nil unless the claim's are such as a job could have had.
func (c *Claim) ports() map[string]int {
	for name, number := range c.Ports {
		if len(c.Ports) > job.MaxPorts+1 || scalar.CheckName(name) != nil || !isPort(number) {
			return nil
		}
	}
	return c.Ports
}

// observePorts records the first answer that gives an instance what it wants. An agent that
// has restarted may give a second, and is then told to keep the first.
func (l *lifecycle) observePorts(in *instance, chosen map[string]int) {
	isAnswer := func(wanted, number int) bool { return isPort(number) && (wanted == job.AnyPort || wanted == number) }
	if !in.lacksPorts() || !maps.EqualFunc(in.wantedPorts(), chosen, isAnswer) {
		return
	}
	l.edit(in, func() { in.Ports = chosen })
	if in.version.spec.IsGang() {
		l.introduce(in.version)
	}
}

// introduce lets a gang that has been placed start, with its group, if all their ports are known.
func (l *lifecycle) introduce(v *version) {
	parts := v.withGroup()
	for _, part := range parts {
		if part.job.portless > 0 {
			return
		}
	}
	shared, members := map[string]string{}, make([][]*instance, len(parts))
	for i, part := range parts {
		var isWhole bool
		members[i], isWhole = l.placedMembers(part)
		if !isWhole {
			return // the rest will be stopped too
		}
		if part.spec.Group != "" {
			l.describePeers(shared, part, members[i])
		}
	}
	for i, part := range parts {
		if part.spec.Hold || len(members[i]) == 0 {
			continue
		}
		variables, first := maps.Clone(shared), members[i][0]
		variables["MASTER_ADDR"], variables["WORLD_SIZE"] = l.nodes[first.Node].address(), strconv.Itoa(part.spec.Count)
		if port, ok := first.Ports[job.MasterPort]; ok {
			variables["MASTER_PORT"] = strconv.Itoa(port)
		}
		l.editJob(part.job, func() { part.job.Rendezvous = variables })
		for _, in := range members[i] {
			n := l.nodes[in.Node]
			note(&l.ledger, &l.changed.nodes, n, &n.mark, touched) // its agent is told to start it
		}
	}
}

// placedMembers lists a gang's members by index, which is the order in which they were made. It is not whole if one is stopping.
func (l *lifecycle) placedMembers(v *version) (members []*instance, isWhole bool) {
	l.meter.Spend(scanEffort * v.job.instances.len())
	for in := range v.job.live() {
		switch {
		case in.version != v || !in.isActive():
		case in.Stop != NotStopped:
			return nil, false
		default:
			members = append(members, in)
		}
	}
	return members, true
}

// describePeers adds the variables that tell a group of one of its jobs. Each is a list by index.
func (l *lifecycle) describePeers(variables map[string]string, v *version, members []*instance) {
	prefix, lists := "BERTH_PEER_"+scalar.Variable(v.job.Name), map[string][]string{}
	for _, in := range members {
		lists["_ADDR"] = append(lists["_ADDR"], l.nodes[in.Node].address())
		for name, number := range in.heldPorts() {
			suffix := "_PORT_" + scalar.Variable(name)
			lists[suffix] = append(lists[suffix], strconv.Itoa(number))
		}
	}
	for suffix, list := range lists {
		variables[prefix+suffix] = strings.Join(list, ",")
	}
}
