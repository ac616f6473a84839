package simulation

import (
	"cmp"
	"maps"
	"slices"
	"strconv"

	"github.com/berth/berth/internal/agent/driver/supervisor"
	agentv1 "github.com/berth/berth/internal/api/berth/agent/v1"
	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/job"
)

const portsAgree invariant = "a process starts with ports of its own, and knows its master's"

const fixedPort = 5432

// askForPorts gives some jobs a port of either kind.
func (w *world) askForPorts(j *job.Job) {
	if !j.Hold && w.chance(0.3) {
		j.Ports = map[string]int{"p": pick(w, []int{job.AnyPort, fixedPort})}
	}
}

// submitGroup asks for a head and two workers that may not be repeated.
func (w *world) submitGroup(name string) {
	w.ask("submit group "+name, func(c *cluster.Cluster) (string, error) {
		_, err := c.Submit(admin, []job.Job{
			{Name: name + "-head", Group: name, Command: []string{once}, Resources: job.Resources{CPU: 1000}, Ports: map[string]int{"p": fixedPort}},
			{Name: name + "-workers", Group: name, Count: 2, Command: []string{once}, Resources: job.Resources{CPU: 1000, GPU: 1000}},
		}, false)
		return "", err
	}, nil)
}

// KeepPorts chooses afresh after each restart of the agent. In a storm, strangers take the fixed port now and then.
func (n *node) KeepPorts(id string, wanted map[string]int32) (kept map[string]int32, taken bool) {
	serves := func(have, want int32) bool { return want == job.AnyPort || want == have }
	if maps.EqualFunc(n.ports[id], wanted, serves) {
		return n.ports[id], false
	}
	kept = map[string]int32{}
	for _, name := range slices.Sorted(maps.Keys(wanted)) {
		if wanted[name] == fixedPort && n.stormy && n.chance(0.2) {
			n.note("port is taken", n.name, id)
			n.records[id] = &supervisor.Status{Outcome: &supervisor.Outcome{Declined: true, Reason: "the port is in use"}}
			return nil, true
		}
		n.lastPort++
		kept[name] = cmp.Or(wanted[name], 20000+n.lastPort)
	}
	n.ports[id] = kept
	return kept, false
}

func (n *node) ReleasePorts(id string) { delete(n.ports, id) }

func (n *node) checkPorts(id string, task *agentv1.Task) {
	ports := task.GetClaim().GetPorts()
	if !maps.Equal(ports, n.ports[id]) || len(ports) < len(task.GetJob().GetPorts()) {
		n.violate(portsAgree, "%s starts with %v, and its agent keeps %v", id, ports, n.ports[id])
	}
	isGang, master := task.GetJob().GetGang() || task.GetJob().GetGroup() != "", task.GetRendezvous()["MASTER_PORT"]
	isMaster := task.GetClaim().GetIndex() == 0
	if isGang && (master == "" || isMaster && master != strconv.Itoa(int(ports[job.MasterPort]))) {
		n.violate(portsAgree, "%s starts with %v and the MASTER_PORT %q", id, ports, master)
	}
}
