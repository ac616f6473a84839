package agents

import (
	"cmp"
	"fmt"
	"time"

	"github.com/berth/berth/fleet"
	agentv1 "github.com/berth/berth/internal/api/berth/agent/v1"
	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/internal/wire"
	"github.com/berth/berth/internal/wire/protocol"
	"github.com/berth/berth/job"
	"github.com/berth/berth/report"
)

func decodeReport(agent *agentv1.Agent, r *agentv1.NodeReport) cluster.NodeReport {
	out := cluster.NodeReport{
		ID: agent.GetNode(), AgentID: agent.GetId(), Host: r.GetHost(), Addresses: r.GetAddresses(),
		Resources: job.Resources{CPU: r.GetCpuMillis(), Memory: r.GetMemoryBytes(), GPU: r.GetGpuMillis(), Named: r.GetNamed()},
		Warnings:  r.GetWarnings(), Enforced: r.GetEnforced(),
		Devices: decodeDevices(r.GetDevices()),
		Fault:   cmp.Or(protocol.Fault(r.GetProtocol()), r.GetFault()), Accounts: r.GetAccounts(),
		Advertised: r.GetAdvertised(), TakenPorts: wire.Each(r.GetTakenPorts(), wire.DecodeInt),
		Platform: r.GetPlatform(),
	}
	if out.Platform == "" {
		out.NoImages = cmp.Or(r.GetNoImages(), "its agent is too old; upgrade it")
	}
	for _, d := range r.GetUnavailableDevices() {
		out.UnavailableDevices = append(out.UnavailableDevices, cluster.UnavailableDevice{Resource: d.GetResource(), Name: d.GetName(), Reason: d.GetReason()})
	}
	for _, a := range r.GetAttributes() {
		t, _ := fleet.ParseType(a.GetType()) // any other word inherits, as a report never blocks joining
		out.Attributes = append(out.Attributes, fleet.Attribute{Name: a.GetName(), Value: a.GetValue(), Type: t, Owner: fleet.OwnerNode})
	}
	return out
}

func decodeHello(hello *agentv1.Hello) cluster.NodeReport {
	report := decodeReport(hello.GetAgent(), hello.GetReport())
	for _, c := range hello.GetRunning() {
		report.Running = append(report.Running, decodeClaim(c))
	}
	return report
}

func decodeDevices(m map[string]*agentv1.Names) (devices map[string][]string) {
	for resource, names := range m {
		if devices == nil {
			devices = map[string][]string{}
		}
		devices[resource] = names.GetNames()
	}
	return devices
}

func encodeDevices(devices map[string][]string) map[string]*agentv1.Names {
	m := map[string]*agentv1.Names{}
	for resource, names := range devices {
		m[resource] = &agentv1.Names{Names: names}
	}
	return m
}

func decodeClaim(c *agentv1.Claim) cluster.Claim {
	return cluster.Claim{
		Instance: c.GetInstance(), Job: c.GetJob(), JobID: c.GetJobId(), Version: int(c.GetVersion()), Index: int(c.GetIndex()), Count: int(c.GetCount()),
		Owner: fmt.Sprintf("%.128s", c.GetOwner()), Program: c.GetProgram(), Labels: c.GetLabels(), Devices: decodeDevices(c.GetDevices()),
		Request: job.Resources{CPU: c.GetCpuMillis(), Memory: c.GetMemoryBytes(), GPU: c.GetGpuMillis(), Named: c.GetNamed()},
		Ports:   wire.DecodePorts(c.GetPorts()),
	}
}

func encodeClaim(c cluster.Claim) *agentv1.Claim {
	return &agentv1.Claim{
		Instance: c.Instance, Job: c.Job, JobId: c.JobID, Version: int32(c.Version), Index: int32(c.Index), Count: int32(c.Count),
		Owner: c.Owner, Program: fmt.Sprintf("%.64s", c.Program), Labels: c.Labels, Devices: encodeDevices(c.Devices),
		CpuMillis: c.Request.CPU, MemoryBytes: c.Request.Memory, GpuMillis: c.Request.GPU, Named: c.Request.Named, Ports: wire.EncodePorts(c.Ports),
	}
}

var states = map[agentv1.State]report.State{
	agentv1.State_RUNNING:    report.Running,
	agentv1.State_SUCCEEDED:  report.Succeeded,
	agentv1.State_FAILED:     report.Failed,
	agentv1.State_STOPPED:    report.Stopped,
	agentv1.State_LOST:       report.Lost,
	agentv1.State_PORTS_KEPT: report.Placed,
}

// decodeFact reports false for a state that only a later version knows.
func decodeFact(f *agentv1.Fact) (cluster.Fact, bool) {
	state, known := states[f.GetState()]
	fact := cluster.Fact{
		Instance: f.GetInstance(), State: state, Reason: fmt.Sprintf("%.1000s", f.GetReason()),
		TimedOut: f.GetTimedOut(), Declined: f.GetDeclined(), LostOutput: f.GetLostOutput(),
		PeakMemory: f.GetPeakMemoryBytes(), CPUTime: time.Duration(f.GetCpuTimeNanos()),
		Ports: wire.DecodePorts(f.GetPorts()), PortTaken: f.GetPortTaken(), Ready: f.Ready,
	}
	if f.ExitCode != nil {
		fact.ExitCode = new(int(f.GetExitCode()))
	}
	return fact, known
}

// encodeTask sends the job whole, so that a new field needs no change here. Only
// the placement rules stay behind: they can be large, and no agent reads them.
func encodeTask(a cluster.Assignment) *agentv1.Task {
	spec := *a.Spec.Whole()
	spec.Affinities, spec.Limits, spec.Spread, spec.Pack = nil, nil, nil, nil
	// A share of CPU sets the weight, as a request does. One of memory stays behind, or it would be a limit.
	spec.Resources.CPU += a.NodeShare.CPU
	return &agentv1.Task{
		Job: wire.EncodeJob(spec), Claim: encodeClaim(a.Claim), Peers: a.Peers, Rendezvous: a.Rendezvous,
		UnixUser: a.UnixUser, UnixId: a.UnixID, Admin: a.Admin,
	}
}
