package agent

import (
	"cmp"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/berth/berth/internal/agent/driver/supervisor"
	agentv1 "github.com/berth/berth/internal/api/berth/agent/v1"
	"github.com/berth/berth/job"
)

// spec fails if this node cannot start the instance as it was placed. It is then declined, and placed again.
// protocol lets a server warn of an agent that lacks what it relies on.
const protocol = 2

func (a *agent) spec(launch *agentv1.Launch) (supervisor.Spec, error) {
	spec := supervisor.Spec{
		Command: launch.GetCommand(), Env: environment(a.node, launch, a.facts),
		Workdir: launch.GetWorkdir(), SubmitDir: launch.GetSubmitDir(), Peers: launch.GetPeers(),
		CPU: launch.GetCpuMillis(), Memory: launch.GetMemoryBytes(),
		TimeLimit: launch.GetTimeLimit().AsDuration(), StopGrace: cmp.Or(launch.GetStopGrace().AsDuration(), job.DefaultStopGrace),
	}
	var err error
	if spec.DeviceFiles, err = a.facts.GPUFiles(launch.GetDevices()["gpu"].GetNames()); err != nil {
		return spec, err
	}
	if spec.Claim, err = proto.Marshal(launch.GetClaim()); err != nil {
		return spec, err
	}
	err = a.accounts.choose(launch, &spec)
	return spec, err
}

// trialSpec is for [health]: a job like any other, that needs all that one can: a scratch directory and a file of peers.
func (a *agent) trialSpec() (supervisor.Spec, error) {
	return a.spec(&agentv1.Launch{
		Command: []string{"true"}, Peers: []string{"trial"}, TimeLimit: durationpb.New(time.Minute), Admin: true, UnixId: trialID, Claim: &agentv1.Claim{Owner: "trial"},
	})
}

func (a *agent) nodeReport() *agentv1.NodeReport {
	n := a.facts.Node()
	report := &agentv1.NodeReport{
		Host: n.Host, Addresses: n.Addresses, Enforced: a.enforced, Devices: map[string]*agentv1.Names{},
		CpuMillis: n.Resources.CPU, MemoryBytes: n.Resources.Memory, GpuMillis: n.Resources.GPU, Named: n.Resources.Named,
		Fault: a.health.Fault(), Accounts: a.accounts.only, Protocol: protocol,
	}
	for resource, names := range n.Devices {
		report.Devices[resource] = &agentv1.Names{Names: names}
	}
	for _, attribute := range n.Attributes {
		report.Attributes = append(report.Attributes, &agentv1.Attribute{Name: attribute.Name, Value: attribute.Value, Type: string(attribute.Type)})
	}
	for _, warning := range n.Warnings {
		report.Warnings = append(report.Warnings, strings.ToValidUTF8(warning, "?"))
	}
	return report
}
