package agent

import (
	"fmt"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/berth/berth/internal/agent/driver"
	agentv1 "github.com/berth/berth/internal/api/berth/agent/v1"
	"github.com/berth/berth/internal/archive"
	"github.com/berth/berth/internal/wire"
	"github.com/berth/berth/internal/wire/protocol"
	"github.com/berth/berth/job"
)

// prepare adds this node's decisions to a task from the server. It fails if the
// node cannot start the instance as it was placed, which is then placed again.
func (a *agent) prepare(id string, sent *agentv1.Task) (driver.Task, error) {
	spec, err := wire.DecodeJob(sent.GetJob())
	if err != nil {
		return driver.Task{}, fmt.Errorf("its agent cannot read the job: %w", err)
	}
	gpus := sent.GetClaim().GetDevices()["gpu"].GetNames()
	deviceFiles, err := a.facts.GPUFiles(gpus)
	if err != nil {
		return driver.Task{}, err
	}
	user, err := a.accounts.choose(sent)
	if err != nil {
		return driver.Task{}, err
	}
	kept := &agentv1.Claim{Ready: spec.Ready}
	proto.Merge(kept, sent.GetClaim())
	claim, err := proto.Marshal(kept)
	if err != nil {
		return driver.Task{}, err
	}
	env := environment(spec.Env, a.node, sent.GetClaim(), a.facts.GPUVariables(gpus))
	addRendezvous(env, sent)
	var upload archive.Key
	if spec.Upload != "" {
		upload = archive.KeyOf(sent.GetClaim().GetOwner(), spec.Upload)
	}
	return driver.Task{
		Instance: id, Job: spec, Upload: upload, Env: env, Peers: sent.GetPeers(), DeviceFiles: deviceFiles, CDIDevices: a.facts.CDIDevices(gpus),
		Owner: sent.GetClaim().GetOwner(), User: user, Claim: claim,
	}, nil
}

// trialTask is what [health] starts. It needs all that a job can need of a node,
// which is a scratch directory and a file of peers.
func (a *agent) trialTask() (driver.Task, error) {
	return a.prepare("", &agentv1.Task{
		Job:    wire.EncodeJob(job.Job{Command: []string{"true"}, TimeLimit: time.Minute}),
		Claim:  &agentv1.Claim{Owner: "trial"},
		Peers:  []string{"trial"},
		UnixId: trialID,
		Admin:  true,
	})
}

func (a *agent) nodeReport() *agentv1.NodeReport {
	n := a.facts.Node()
	report := &agentv1.NodeReport{
		Host: n.Host, Addresses: n.Addresses, Enforced: a.enforced,
		CpuMillis: n.Resources.CPU, MemoryBytes: n.Resources.Memory, GpuMillis: n.Resources.GPU, Named: n.Resources.Named,
		Devices: encodeDevices(n.Devices),
		Fault:   a.health.Fault(), Accounts: a.accounts.only, Protocol: protocol.Version,
		Advertised: a.advertised, TakenPorts: wire.Each(a.ledger.ports.Taken(), wire.EncodeInt),
	}
	a.imageSupport.describe(report)
	for _, attribute := range n.Attributes {
		report.Attributes = append(report.Attributes, &agentv1.Attribute{Name: attribute.Name, Value: attribute.Value, Type: string(attribute.Type)})
	}
	for _, gpu := range n.UnavailableGPUs {
		report.UnavailableDevices = append(report.UnavailableDevices, &agentv1.UnavailableDevice{Resource: "gpu", Name: gpu.Name, Reason: strings.ToValidUTF8(gpu.Reason, "?")})
	}
	for _, warning := range n.Warnings {
		report.Warnings = append(report.Warnings, strings.ToValidUTF8(warning, "?"))
	}
	return report
}

func encodeDevices(devices map[string][]string) map[string]*agentv1.Names {
	encoded := map[string]*agentv1.Names{}
	for resource, names := range devices {
		encoded[resource] = &agentv1.Names{Names: names}
	}
	return encoded
}
