package agent

import (
	"cmp"
	"strings"

	"github.com/berth/berth/internal/agent/process"
	agentv1 "github.com/berth/berth/internal/api/berth/agent/v1"
	"github.com/berth/berth/job"
)

func (a *agent) spec(launch *agentv1.Launch) process.Spec {
	spec := process.Spec{
		Command: launch.GetCommand(), Env: environment(a.node, launch, a.facts),
		Workdir: launch.GetWorkdir(), SubmitDir: launch.GetSubmitDir(), Peers: launch.GetPeers(),
		CPU: launch.GetCpuMillis(), Memory: launch.GetMemoryBytes(),
		TimeLimit: launch.GetTimeLimit().AsDuration(), StopGrace: cmp.Or(launch.GetStopGrace().AsDuration(), job.DefaultStopGrace),
	}
	if a.runAs != "" {
		spec.Account = cmp.Or(launch.GetUnixUser(), a.runAs)
	}
	return spec
}

func (a *agent) nodeReport() *agentv1.NodeReport {
	n := a.facts.Node()
	report := &agentv1.NodeReport{
		Host: n.Host, Addresses: n.Addresses, Enforced: a.enforced, Devices: map[string]*agentv1.Names{},
		CpuMillis: n.Resources.CPU, MemoryBytes: n.Resources.Memory, GpuMillis: n.Resources.GPU, Named: n.Resources.Named,
	}
	for resource, names := range n.Devices {
		report.Devices[resource] = &agentv1.Names{Names: names}
	}
	for _, attribute := range n.Attributes {
		report.Attributes = append(report.Attributes, &agentv1.Attribute{Name: attribute.Name, Value: attribute.Value, Type: string(attribute.Type)})
	}
	for _, warning := range append(n.Warnings, a.ledger.warnings()...) {
		report.Warnings = append(report.Warnings, strings.ToValidUTF8(warning, "?"))
	}
	return report
}
