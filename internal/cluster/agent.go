package cluster

import (
	"cmp"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/berth/berth/fleet"
	"github.com/berth/berth/internal/cluster/attribute"
	"github.com/berth/berth/internal/input/refusal"
	"github.com/berth/berth/internal/input/scalar"
	"github.com/berth/berth/internal/sched/compact"
	"github.com/berth/berth/internal/sched/placement"
	"github.com/berth/berth/job"
	"github.com/berth/berth/report"
)

// NodeReport is what an agent says of its machine.
type NodeReport struct {
	ID, AgentID, Host  string
	Addresses          []string
	Resources          job.Resources
	Devices            map[string][]string
	Attributes         []fleet.Attribute
	Warnings           []string
	Enforced           bool
	Fault              string
	Accounts           []string
	UnavailableDevices []UnavailableDevice
	// Advertised is the address that peers are to use, if not Host.
	Advertised string
	// TakenPorts, Platform and NoImages are as in [fleet.Node].
	TakenPorts         []int
	Platform, NoImages string
	// Running is given with the first report on each connection.
	Running []Claim
}

// UnavailableDevice is one that an agent knows of but does not offer now, such as a GPU that has failed.
type UnavailableDevice struct{ Resource, Name, Reason string }

func (d UnavailableDevice) device() placement.Device {
	return placement.Device{Resource: d.Resource, Name: d.Name}
}

// checkedUnavailable drops a bad list, as that is no reason to keep a node out.
func checkedUnavailable(given []UnavailableDevice) (kept []UnavailableDevice) {
	names := map[string][]string{}
	for _, d := range given {
		names[d.Resource] = append(names[d.Resource], d.Name)
		d.Reason = clip(d.Reason)
		kept = append(kept, d)
	}
	if checkCordonNames(names) != nil {
		return nil
	}
	return kept
}

// Join takes an agent's report, on first contact, on its return or when its
// facts change, and marks the node up. Another AgentID makes the earlier agent's
// processes LOST, so the caller must first refuse a second live agent.
func (c *Cluster) Join(r NodeReport) error {
	const mostAddresses, mostWarnings, mostAccounts, mostTakenPorts = 64, 32, 8, 256
	capacity, err := checkMachine(r.ID, r.Resources, r.Devices)
	if err = cmp.Or(err, scalar.CheckValue(r.Host), scalar.CheckValue(r.Advertised)); err != nil {
		return refusal.New(refusal.Invalid, "node %.80q: %w", r.ID, err)
	}
	n, actor := c.nodes[r.ID], "node:"+r.ID
	var record NodeRecord
	if n != nil {
		record = n.NodeRecord
	} else if err := c.checkFleetSize(1); err != nil {
		return err
	}
	set, warnings := c.attributes.PlanReport(attribute.Set{Holder: r.ID, Attributes: r.Attributes})
	record.ID, record.AgentID, record.Host, record.External, record.DownSince = r.ID, r.AgentID, r.Host, false, 0
	record.Resources, record.Devices, record.Enforced = capacity, r.Devices, r.Enforced
	record.UnavailableDevices = checkedUnavailable(r.UnavailableDevices)
	record.Addresses = r.Addresses[:min(len(r.Addresses), mostAddresses)]
	record.Warnings = slices.Concat(r.Warnings[:min(len(r.Warnings), mostWarnings)], warnings)
	record.Fault, record.Accounts = clip(r.Fault), r.Accounts[:min(len(r.Accounts), mostAccounts)]
	record.Advertised, record.TakenPorts = r.Advertised, r.TakenPorts[:min(len(r.TakenPorts), mostTakenPorts)]
	record.Platform, record.NoImages = clip(r.Platform), clip(r.NoImages)
	isNew := n == nil
	if c.isFleetChanging() && (isNew || !c.looksTheSame(n, &record, set)) {
		return ErrFleetChanging
	}
	switch {
	case isNew:
		n = c.addNode(record)
		c.record(report.Event{Actor: actor, Action: "node.join", Node: n.ID, Detail: capacity.String()})
	case !reflect.DeepEqual(record, n.NodeRecord):
		if n.AgentID != r.AgentID {
			c.loseAll(n, "its node came back with a new data directory", false)
		}
		if n.DownSince != 0 {
			c.record(report.Event{Actor: actor, Action: "node.up", Node: n.ID})
		}
		if n.Fault == "" && record.Fault != "" {
			c.record(report.Event{Actor: actor, Action: "node.fault", Node: n.ID, Detail: record.Fault})
		} else if n.Fault != "" && n.Fault != awaitingAgent && record.Fault == "" {
			c.record(report.Event{Actor: actor, Action: "node.recover", Node: n.ID})
		}
		c.editNode(n, func() { n.NodeRecord = record })
	}
	c.putAttributes(actor, set)
	// What waits in the middle of a change is for a node that the change is about to add.
	if !c.isFleetChanging() {
		c.adopt(n, isNew)
	}
	for _, in := range n.instancesByAge() {
		if in.Phase == Silent {
			c.edit(in, func() {
				if in.Started == 0 {
					in.enter(Placed, byAgent)
				} else {
					in.enter(Running, byAgent)
				}
				in.SilentSince, in.ReadinessSince = 0, c.now
			})
		}
	}
	for _, claim := range r.Running {
		c.recover(n, claim)
	}
	c.proceed()
	return nil
}

// looksTheSame reports whether a report leaves all that the plan of a [FleetChange] reads of a node as it is.
func (r *registry) looksTheSame(n *node, record *NodeRecord, set attribute.Set) bool {
	hasSameNames := n.Host == record.Host && slices.Equal(n.Addresses, record.Addresses)
	hasSameDevices := maps.EqualFunc(n.Devices, record.Devices, slices.Equal)
	return !n.External && hasSameNames && hasSameDevices && slices.Equal(r.attributes.Of(n.ID), set.Attributes)
}

// clip bounds a text that an agent has sent.
func clip(text string) string {
	if len(text) <= scalar.MaxValue {
		return text
	}
	return strings.ToValidUTF8(text[:scalar.MaxValue], "")
}

// AgentOf returns the id of a node's agent, if it has one, and whether the node is up.
func (l *ledger) AgentOf(id string) (agentID string, up bool) {
	if n := l.nodes[id]; n != nil {
		return n.AgentID, n.DownSince == 0
	}
	return "", false
}

// AgentNodes lists the nodes that are up and have agents.
func (l *ledger) AgentNodes() []string {
	return slices.DeleteFunc(slices.Clone(l.nodeIDs()), func(id string) bool { return l.nodes[id].External || l.nodes[id].DownSince != 0 })
}

// Assignment is an instance that an agent should run, or stop.
type Assignment struct {
	Claim
	// Spec is the version of the job that the instance runs, as it was submitted.
	// The job's present name and count are in the Claim.
	Spec *compact.Job
	// NodeShare is what the instance holds beyond Spec's resources.
	NodeShare placement.NodeShare
	// UnixUser is the account that the submitter's token is bound to, if any.
	UnixUser string
	// UnixID is the owner's own, and Admin says that an admin submitted it.
	UnixID uint32
	Admin  bool
	// Peers has a gang's addresses, by index, and Rendezvous the variables by which its members find each other.
	Peers      []string
	Rendezvous map[string]string
	// KeepPorts are those to keep for it until it starts. The agent chooses any that is [job.AnyPort].
	KeepPorts map[string]int
	// Waits is set while it may not start, as its ports or those of its peers have yet to be chosen.
	Waits bool
	// Started is set once the server has seen it run: it must never start again.
	Started bool
	// Kill comes with Stop, and ends the grace period.
	Stop, Kill bool
}

// Assignments lists all that a node's agent should run or stop. An instance
// leaves the list once its end is recorded. The specs, slices and maps in it never change.
func (l *ledger) Assignments(id string) (list []Assignment) {
	n := l.nodes[id]
	if n == nil {
		return nil
	}
	for _, in := range n.instancesByAge() {
		j, spec, stop := in.job(), in.version.spec, in.mustStop()
		if spec.Hold || in.Phase == Waiting || j.isPlacing(&in.InstanceRecord) || j.isPaused() && in.Started == 0 && !stop {
			continue
		}
		a := Assignment{
			NodeShare: in.NodeShare,
			Claim:     in.claim(), Spec: spec,
			UnixUser: in.version.unixUser, UnixID: j.owner.UnixID, Admin: in.version.admin,
			Started: in.Started != 0, Stop: stop, Kill: in.Kill,
		}
		if spec.IsGang() && !a.Started && !stop {
			a.Peers, a.Count, a.Rendezvous, a.Waits = j.Peers, spec.Count, j.Rendezvous, j.Rendezvous == nil
		}
		if in.lacksPorts() {
			a.KeepPorts, a.Waits = in.wantedPorts(), true
		} else if !a.Started && !stop {
			a.KeepPorts = in.Ports
		}
		list = append(list, a)
	}
	return list
}

// Fact is what an agent has seen of an instance.
type Fact struct {
	Instance string
	// State is Running or a final one, or Placed for an instance whose Ports the agent has chosen.
	State    report.State
	ExitCode *int
	Reason   string
	// TimedOut is set if the instance's time limit stopped it.
	TimedOut bool
	// Declined is set if the node, through a fault of its own, never started it.
	Declined   bool
	LostOutput int64
	// PeakMemory and CPUTime come with a final State.
	PeakMemory int64
	CPUTime    time.Duration
	Ports      map[string]int
	// PortTaken says why it was Declined.
	PortTaken bool
	// Ready comes with Running, and is the verdict of its probe, or nil for none. Reason then says how it fails.
	Ready *bool
}

// Observe records an agent's facts; repeating one changes nothing. It returns
// the instances that the cluster knows nothing of on that node.
func (c *Cluster) Observe(id, agentID string, facts []Fact) (unknown []string) {
	n := c.nodes[id]
	for _, fact := range facts {
		in := c.instanceByID(fact.Instance)
		switch {
		case n == nil || n.AgentID != agentID || in == nil || in.Node != id || in.Phase == Waiting || in.version.spec.Hold:
			unknown = append(unknown, fact.Instance)
		case fact.State.Final():
			c.observeEnd(in, fact)
		case !in.holdsNode():
			unknown = append(unknown, fact.Instance)
		case fact.State == report.Running:
			c.observeRunning(in, fact)
		case fact.State == report.Placed:
			c.observePorts(in, fact.Ports)
		}
	}
	c.proceed()
	return unknown
}

func (c *Cluster) observeRunning(in *instance, fact Fact) {
	if in.Phase == Placed {
		wasAwaited := in.lacksPorts() && in.version.spec.IsGang() // as after a restore
		c.edit(in, func() {
			in.enter(Running, byAgent)
			in.Started = c.now
		})
		if wasAwaited {
			c.introduce(in.version)
		}
		c.engine.SetSince(in.allocation(), int64(c.now)) // its time limit runs from now
	}
	if fact.LostOutput > in.LostOutput {
		c.edit(in, func() { in.LostOutput = fact.LostOutput })
	}
	if fact.Ready != nil {
		c.observeProbe(in, *fact.Ready, clip(fact.Reason))
	}
}

func (c *Cluster) observeEnd(in *instance, fact Fact) {
	if in.hasEnded() {
		c.confirmEnd(in, byAgent)
		return
	}
	if fact.Declined && in.Started == 0 {
		c.observeDeclined(in, clip(fact.Reason), fact.PortTaken)
		return
	}
	outcome := Outcome{State: fact.State, Reason: clip(fact.Reason), Exited: fact.ExitCode != nil}
	if in.Kill && fact.State == report.Lost {
		outcome.State = report.Stopped // a supervisor of version 1 is killed with its command
	}
	if outcome.Exited {
		outcome.ExitCode = int32(*fact.ExitCode)
	}
	if in.endsByItself(fact) {
		c.edit(in, func() { in.Stop, in.Reason = NotStopped, "" })
	}
	if in.Stop != NotStopped && outcome.State == report.Stopped || in.Stop == ByPreemption {
		outcome.Reason = in.Reason
	}
	if in.Stop == ByNotReady && outcome.State == report.Stopped {
		outcome.State = report.Failed
	}
	c.edit(in, func() {
		if in.Stop == NotStopped && fact.TimedOut {
			in.Stop = ByTimeLimit
		}
		if in.Started == 0 && outcome.Exited {
			in.Started = c.now
		}
		in.LostOutput = max(in.LostOutput, fact.LostOutput)
		in.PeakMemory, in.CPUTime = max(fact.PeakMemory, 0), max(fact.CPUTime, 0)
	})
	c.end(in, outcome, byAgent)
}

func formatID(id uint64) string { return strconv.FormatUint(id, 10) }

// parseID gives 0, which nothing has, for a text that is no id.
func parseID(text string) uint64 {
	id, _ := strconv.ParseUint(text, 10, 63)
	return id
}

func (l *ledger) instanceByID(id string) *instance { return l.instances.get(parseID(id)) }
