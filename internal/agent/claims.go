package agent

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/berth/berth/internal/agent/driver/supervisor"
	agentv1 "github.com/berth/berth/internal/api/berth/agent/v1"
)

// claims lists what runs here, for a server that may have no record of it.
func (l *ledger) claims() (claims []*agentv1.Claim) {
	// Past this, claims go without their labels, so that the message stays within what a server takes.
	budget := 2 << 20
	all := l.table.All()
	for _, id := range slices.Sorted(maps.Keys(all)) {
		if all[id].Status().Outcome != nil {
			continue
		}
		claim := claimOf(all[id].Spec())
		claim.Instance, claim.Ready = id, ""
		budget -= proto.Size(claim)
		if budget < 0 {
			claim.Labels = nil
		}
		claims = append(claims, claim)
	}
	return claims
}

// claimOf recovers what it can for a record of version 1, which has no claim.
func claimOf(spec supervisor.Spec) *agentv1.Claim {
	claim := &agentv1.Claim{}
	if len(spec.Claim) > 0 && proto.Unmarshal(spec.Claim, claim) == nil {
		return claim
	}
	index, _ := strconv.ParseInt(spec.Env["BERTH_INDEX"], 10, 32)
	count, _ := strconv.ParseInt(spec.Env["BERTH_COUNT"], 10, 32)
	claim = &agentv1.Claim{Job: spec.Env["BERTH_JOB"], Index: int32(index), Count: int32(count), CpuMillis: spec.CPU, MemoryBytes: spec.Memory}
	claim.Named, claim.Devices = map[string]int64{}, map[string]*agentv1.Names{}
	for variable, value := range spec.Env {
		resource, ok := strings.CutPrefix(strings.ToLower(variable), "berth_devices_")
		if !ok {
			continue
		}
		names := strings.Split(value, ",")
		claim.Devices[resource] = &agentv1.Names{Names: names}
		if resource == "gpu" {
			claim.GpuMillis = 1000 * int64(len(names))
		} else {
			claim.Named[resource] = int64(len(names))
		}
	}
	return claim
}
