package stored

import (
	"cmp"
	"time"
	"unique"

	berthv1 "github.com/berth/berth/api/berth/v1"
	"github.com/berth/berth/fleet"
	storedv1 "github.com/berth/berth/internal/api/berth/stored/v1"
	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/internal/cluster/attribute"
	"github.com/berth/berth/internal/sched/placement"
	"github.com/berth/berth/internal/wire"
	"github.com/berth/berth/internal/wire/protocol"
	"github.com/berth/berth/report"
)

func encodeCounters(r *cluster.Counters) *storedv1.Counters {
	return &storedv1.Counters{
		Job: r.Job, Instance: r.Instance, Event: r.Event, OpenBatch: r.OpenBatch,
		NodeEdit: r.NodeEdit, EditsAccepted: r.EditsAccepted,
	}
}

func decodeCounters(m *storedv1.Counters) *cluster.Counters {
	return &cluster.Counters{
		Job: m.Job, Instance: m.Instance, Event: m.Event, OpenBatch: m.OpenBatch,
		NodeEdit: m.NodeEdit, EditsAccepted: m.EditsAccepted,
	}
}

func encodeNode(r *cluster.NodeRecord) *storedv1.Node {
	return &storedv1.Node{
		Id: r.ID, Host: r.Host, Addresses: r.Addresses, AgentId: r.AgentID, External: r.External,
		Resources: wire.EncodeResources(r.Resources), Devices: wire.EncodeDevices(r.Devices), Enforced: r.Enforced, Warnings: r.Warnings,
		DownSince: int64(r.DownSince), Cordoned: r.Cordoned, Draining: r.Draining, Forced: r.Forced,
		Fault: r.Fault, Accounts: r.Accounts, CordonedDevices: wire.EncodeDevices(r.CordonedDevices),
		UnavailableDevices: wire.Each(r.UnavailableDevices, encodeUnavailable), Protocol: protocol.Version,
		Suspicions: wire.Each(r.Suspicions, encodeSuspicion), DrainedJobs: r.DrainedJobs, DrainBegan: int64(r.DrainBegan),
		Advertised: r.Advertised, TakenPorts: wire.Each(r.TakenPorts, wire.EncodeInt),
		Platform: r.Platform, NoImages: r.NoImages,
	}
}

func encodeUnavailable(d cluster.UnavailableDevice) *storedv1.UnavailableDevice {
	return &storedv1.UnavailableDevice{Resource: d.Resource, Name: d.Name, Reason: d.Reason}
}

func decodeNode(m *storedv1.Node) *cluster.NodeRecord {
	r := &cluster.NodeRecord{
		ID: m.Id, Host: m.Host, Addresses: m.Addresses, AgentID: m.AgentId, External: m.External,
		Resources: wire.DecodeResources(m.Resources), Enforced: m.Enforced, Warnings: m.Warnings,
		DownSince: cluster.Instant(m.DownSince), Cordoned: m.Cordoned, Draining: m.Draining, Forced: m.Forced,
		Platform: m.Platform, NoImages: m.NoImages,
		Suspicions: wire.Each(m.Suspicions, decodeSuspicion), DrainedJobs: m.DrainedJobs, DrainBegan: cluster.Instant(m.DrainBegan),
		Fault: m.Fault, Accounts: m.Accounts, Advertised: m.Advertised, TakenPorts: wire.Each(m.TakenPorts, wire.DecodeInt),
	}
	if len(m.Devices) > 0 {
		r.Devices = wire.DecodeDevices(m.Devices)
	}
	if len(m.CordonedDevices) > 0 {
		r.CordonedDevices = wire.DecodeDevices(m.CordonedDevices)
	}
	for _, d := range m.UnavailableDevices {
		r.UnavailableDevices = append(r.UnavailableDevices, cluster.UnavailableDevice{Resource: d.Resource, Name: d.Name, Reason: d.Reason})
	}
	// Servers are upgraded first. Work that was placed on a node before its old
	// agent had dialled in again would be stuck there until that was upgraded too.
	if r.AgentID != "" && r.DownSince == 0 {
		r.Fault = cmp.Or(protocol.Fault(m.Protocol), r.Fault)
	}
	return r
}

func encodeAttributes(set attribute.Set) *storedv1.AttributeSet {
	return &storedv1.AttributeSet{Holder: set.Holder, Attributes: wire.Each(set.Attributes, wire.EncodeAttribute)}
}

func decodeAttributes(m *storedv1.AttributeSet) attribute.Set {
	return attribute.Set{Holder: m.Holder, Attributes: wire.Each(m.Attributes, func(m *berthv1.Attribute) fleet.Attribute {
		a := wire.DecodeAttribute(m)
		a.Name = unique.Make(a.Name).Value() // a fleet has few names, on many nodes
		return a
	})}
}

func encodeNodeEdit(e cluster.NodeEdit) *storedv1.NodeEdit {
	m := &storedv1.NodeEdit{
		Number: e.Number, Action: uint32(e.Action), Node: e.Node, Actor: e.Actor, Force: e.Force, Detail: e.Detail,
		Attributes: wire.Each(e.Attributes, wire.EncodeAttribute), Devices: wire.EncodeDevices(e.Devices),
	}
	if e.Record != nil {
		m.Record = encodeNode(e.Record)
	}
	return m
}

func decodeNodeEdit(m *storedv1.NodeEdit) cluster.NodeEdit {
	e := cluster.NodeEdit{
		Number: m.Number, Action: cluster.NodeAction(m.Action), Node: m.Node, Actor: m.Actor, Force: m.Force, Detail: m.Detail,
		Attributes: wire.Each(m.Attributes, wire.DecodeAttribute),
	}
	if m.Record != nil {
		e.Record = decodeNode(m.Record)
	}
	if len(m.Devices) > 0 {
		e.Devices = wire.DecodeDevices(m.Devices)
	}
	return e
}

func encodeOwner(r *cluster.OwnerRecord) *storedv1.Owner {
	return &storedv1.Owner{
		Name: r.Name, UnixId: r.UnixID, StopBy: r.Stop.By, StopKill: r.Stop.Kill, StopAfter: r.Stop.After, StopLast: r.Stop.Last,
		Account: encodeAccount(r.Account), Team: r.Team, Share: int64(r.Share), ResourceCaps: r.Caps.Resources, TimeLimit: (*int64)(r.Caps.TimeLimit),
		MaxPriority: wire.EncodeOptional(r.Caps.MaxPriority), NoMaxPriority: r.Caps.NoMaxPriority,
	}
}

func decodeOwner(m *storedv1.Owner) *cluster.OwnerRecord {
	return &cluster.OwnerRecord{
		Name: m.Name, UnixID: m.UnixId, Stop: cluster.OwnerStop{By: m.StopBy, Kill: m.StopKill, After: m.StopAfter, Last: m.StopLast},
		Account: decodeAccount(m.Account), Team: m.Team, Share: int(m.Share),
		Caps: cluster.OwnerCaps{
			Resources: m.ResourceCaps, TimeLimit: (*time.Duration)(m.TimeLimit),
			MaxPriority: wire.DecodeOptional(m.MaxPriority), NoMaxPriority: m.NoMaxPriority,
		},
	}
}

func encodeUsage(r *cluster.UsageRecord) *storedv1.Usage {
	s := r.Seconds
	return &storedv1.Usage{Owner: r.Owner, Team: r.Team, Start: int64(r.Start), Until: int64(r.Until), Cpu: s.CPU, Memory: s.Memory, Gpu: s.GPU, Named: s.Named}
}

func decodeUsage(m *storedv1.Usage) *cluster.UsageRecord {
	return &cluster.UsageRecord{
		Owner: unique.Make(m.Owner).Value(), Team: unique.Make(m.Team).Value(), Start: cluster.Instant(m.Start), Until: cluster.Instant(m.Until),
		Seconds: cluster.ResourceSeconds{CPU: m.Cpu, Memory: m.Memory, GPU: m.Gpu, Named: m.Named},
	}
}

func encodeSpec(r cluster.SpecRecord) *storedv1.Spec {
	return &storedv1.Spec{Job: r.Job, Version: int64(r.Version), Spec: wire.EncodeJob(*r.Spec.Whole()), UnixUser: r.UnixUser, Admin: r.Admin, Caps: r.Caps, Recovered: r.Recovered, Parents: r.Parents}
}

func encodeOutcome(o cluster.Outcome) *storedv1.Outcome {
	return &storedv1.Outcome{State: wire.EncodeState(o.State), Reason: o.Reason, ExitCode: o.ExitCode, Exited: o.Exited, Unschedulable: o.Unschedulable}
}

func decodeOutcome(m *storedv1.Outcome) cluster.Outcome {
	return cluster.Outcome{State: wire.DecodeState(m.GetState()), Reason: m.GetReason(), ExitCode: m.GetExitCode(), Exited: m.GetExited(), Unschedulable: m.GetUnschedulable()}
}

func encodeJob(r *cluster.JobRecord) *storedv1.Job {
	return &storedv1.Job{
		Id: r.ID, Name: r.Name, Owner: r.Owner, Version: int64(r.Version), Count: int64(r.Count), Priority: int64(r.Priority),
		NextIndex: int64(r.NextIndex), Forgotten: int64(r.Forgotten), Submitted: int64(r.Submitted), Ended: int64(r.Ended),
		Result: encodeOutcome(r.Result), Stopped: r.Stopped, Paused: r.Paused,
		Revoked: r.Revoked, Unseen: int64(r.Unseen), Surplus: int64(r.Surplus), Batch: r.Batch, Peers: r.Peers, Rendezvous: r.Rendezvous,
		DismissalCause: uint32(r.Dismissal.Cause), DismissalReason: r.Dismissal.Reason, DismissalKill: r.Dismissal.Kill,
		Renewing: r.Renewing, Missing: int64(r.Missing), GrowFrom: int64(r.GrowFrom), Gated: r.Gated, OwnPriority: r.OwnPriority, PlacingFrom: r.PlacingFrom,
		Suspects: wire.Each(r.Suspects, encodeSuspect), LoopCount: int64(r.Loop.Count), LoopAt: int64(r.Loop.At), TimeoutFrom: int64(r.TimeoutFrom),
		MaxRunning: int64(r.MaxRunning), Succeeded: int64(r.Succeeded), FailedIndexes: r.FailedIndexes, StoppedIndexes: r.StoppedIndexes,
		PickedIndexes: r.Picked, AwaitingParents: r.AwaitsParents, ParentFailed: r.ParentFailed, Reviving: r.Reviving,
		Moving: r.Rollout.State == report.RolloutRunning, Halted: r.Rollout.Reason, RebalanceTo: r.Rollout.RebalanceTo,
		RolloutKind: string(r.Rollout.Kind), RolloutMoved: int64(r.Rollout.Moved), RolloutStarted: int64(r.Rollout.Started), RolloutEnded: int64(r.Rollout.Ended),
		RolloutFailedInstance: r.Rollout.Failed, RolloutFromVersion: int64(r.Rollout.FromVersion),
		Parallel: int64(r.Parallel), LastVersion: int64(r.LastVersion), Previous: encodePrevious(r.Previous), Rejection: encodeRejection(r.Rejection),
	}
}

func decodeJob(m *storedv1.Job) *cluster.JobRecord {
	endings := cluster.JobEndings{
		Ended: cluster.Instant(m.Ended), Result: decodeOutcome(m.Result), Forgotten: int(m.Forgotten),
		Succeeded: int(m.Succeeded), FailedIndexes: m.FailedIndexes, StoppedIndexes: m.StoppedIndexes,
		Stopped: m.Stopped, ParentFailed: m.ParentFailed, Reviving: m.Reviving,
		Dismissal: cluster.Dismissal{Cause: cluster.StopCause(m.DismissalCause), Reason: m.DismissalReason, Kill: m.DismissalKill},
	}
	extras := cluster.JobExtras{
		TimeoutFrom: cluster.Instant(m.TimeoutFrom), MaxRunning: int(m.MaxRunning), Picked: m.PickedIndexes, Surplus: int(m.Surplus),
		Rollout: decodeRollout(m), Parallel: int(m.Parallel), LastVersion: int(m.LastVersion),
		Previous: decodePrevious(m.Previous), Rejection: decodeRejection(m.Rejection),
		Peers: m.Peers, Rendezvous: m.Rendezvous, PlacingFrom: m.PlacingFrom, Unseen: int(m.Unseen),
		Suspects: wire.Each(m.Suspects, decodeSuspect), Loop: cluster.LoopNote{Count: int(m.LoopCount), At: cluster.Instant(m.LoopAt)},
	}
	return new(cluster.JobRecord{
		ID: m.Id, Name: m.Name, Owner: m.Owner, Version: int(m.Version), Count: int(m.Count), Priority: int(m.Priority), OwnPriority: m.OwnPriority,
		NextIndex: int(m.NextIndex), Batch: m.Batch, Submitted: cluster.Instant(m.Submitted), Paused: m.Paused, Revoked: m.Revoked,
		Renewing: m.Renewing, Missing: int(m.Missing), GrowFrom: int(m.GrowFrom), Gated: m.Gated, AwaitsParents: m.AwaitingParents,
	}.With(&endings, &extras))
}

func decodeRollout(m *storedv1.Job) cluster.Rollout {
	r := cluster.Rollout{
		Kind: report.RolloutKind(m.RolloutKind), Moved: int(m.RolloutMoved), Reason: m.Halted, RebalanceTo: m.RebalanceTo,
		Started: cluster.Instant(m.RolloutStarted), Ended: cluster.Instant(m.RolloutEnded),
		Failed: m.RolloutFailedInstance, FromVersion: int(m.RolloutFromVersion),
	}
	switch {
	case m.Halted != "":
		r.State = report.RolloutHalted
	case m.Moving:
		r.State = report.RolloutRunning
	case m.RolloutKind != "":
		r.State = report.RolloutDone
	default:
		return r
	}
	r.Kind = cmp.Or(r.Kind, report.Rollover) // format 1 did not keep it
	return r
}

func decodeInstance(m *storedv1.Instance) *cluster.InstanceRecord {
	ending := cluster.InstanceEnding{Outcome: decodeOutcome(m.Outcome), Ended: cluster.Instant(m.Ended), PeakMemory: m.PeakMemory, CPUTime: time.Duration(m.CpuTime)}
	if !ending.State.Final() {
		ending.State = ""
	}
	extras := cluster.InstanceExtras{
		Devices: decodeDevices(m.Devices), NodeShare: placement.NodeShare{CPU: m.ShareCpu, Memory: m.ShareMemory}, Ports: wire.DecodePorts(m.Ports),
		ProbeSays: m.ProbeSays, SilentSince: cluster.Instant(m.Silent), KillAt: cluster.Instant(m.KillAt), LostOutput: m.LostOutput,
		Replaces: m.Replaces, Awaits: m.Awaits, Failures: int(m.Failures), Retried: int32(m.Retried), Avoid: m.Avoid, Follows: m.Follows,
	}
	if m.AvoidDevicesOn != "" {
		extras.AvoidDevices = &placement.NodeDevices{Node: m.AvoidDevicesOn, Devices: decodeDevices(m.AvoidDevices)}
	}
	return new(cluster.InstanceRecord{
		ID: m.Id, Job: m.Job, Version: int(m.Version), Index: int(m.Index), Node: m.Node, Standing: decodeStanding(m.Standing),
		Created: cluster.Instant(m.Created), Queued: cluster.Instant(m.Queued), PlacedAt: cluster.Instant(m.Placed), Started: cluster.Instant(m.Started),
		Phase: decodePhase(m), Wait: decodeWait(m), Role: decodeRole(m), Stop: cluster.StopCause(m.Stop), Kill: m.Kill,
		Requeued: m.Requeued, Readiness: cluster.Readiness(m.Readiness), Declines: uint8(m.Declines),
	}.With(&ending, &extras))
}

func decodeDevices(list []*storedv1.Instance_Device) (devices []placement.Device) {
	for _, d := range list {
		devices = append(devices, placement.Device{Resource: d.Resource, Name: d.Name})
	}
	return devices
}

func decodePhase(m *storedv1.Instance) cluster.Phase {
	switch m.GetOutcome().GetState() {
	case berthv1.State_PENDING:
		return cluster.Waiting
	case berthv1.State_PLACED:
		return cluster.Placed
	case berthv1.State_RUNNING:
		return cluster.Running
	case berthv1.State_UNKNOWN:
		return cluster.Silent
	}
	if m.Lingering {
		return cluster.Abandoned
	}
	return cluster.Ended
}

func decodeWait(m *storedv1.Instance) cluster.Wait {
	switch {
	case decodePhase(m) != cluster.Waiting:
	case m.Preempting:
		return cluster.ForVictims
	case m.HeldBack:
		return cluster.ForRelease
	case m.Unadmitted:
		return cluster.ForAdmission
	case m.Gated:
		return cluster.ForPredecessors
	case m.BackingOff:
		return cluster.ForBackoff
	case m.Paused:
		return cluster.ForResume
	}
	return cluster.ForNode
}

func decodeRole(m *storedv1.Instance) cluster.Role {
	switch {
	case m.Replaced:
		return cluster.Predecessor
	case m.Unproven:
		return cluster.Successor
	case m.Newcomer:
		return cluster.Newcomer
	}
	return cluster.Sole
}
