package agent

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/berth/berth/internal/agent/facts"
	agentv1 "github.com/berth/berth/internal/api/berth/agent/v1"
	"github.com/berth/berth/internal/input/scalar"
)

// environment puts Berth's variables last: a job that exports its submitter's
// environment must not bring along another machine's devices or another job's index.
func environment(jobEnv map[string]string, node string, claim *agentv1.Claim, gpuEnv map[string]string) map[string]string {
	env := map[string]string{}
	maps.Copy(env, jobEnv)
	maps.DeleteFunc(env, func(name, _ string) bool {
		isListed := strings.HasPrefix(name, "BERTH_DEVICES_") || strings.HasPrefix(name, "BERTH_PORT_") || strings.HasPrefix(name, "BERTH_PEER_")
		return name == "BERTH_PEERS_FILE" || name == "BERTH_GPU_INDEXES" || isListed || facts.SelectsDevices(name)
	})
	env["BERTH_JOB"] = claim.GetJob()
	env["BERTH_NODE"] = node
	env["BERTH_INDEX"] = strconv.Itoa(int(claim.GetIndex()))
	env["BERTH_COUNT"] = strconv.Itoa(int(claim.GetCount()))
	maps.Copy(env, gpuEnv)
	devices := claim.GetDevices()
	for _, resource := range slices.Sorted(maps.Keys(devices)) {
		variable := "BERTH_DEVICES_" + scalar.Variable(resource)
		env[variable] = strings.Join(devices[resource].GetNames(), ",")
	}
	for name, number := range claim.GetPorts() {
		env["BERTH_PORT_"+scalar.Variable(name)] = strconv.Itoa(int(number))
	}
	return env
}

// addRendezvous gives a member of a gang the variables by which it finds the others, but for those that its job sets.
func addRendezvous(env map[string]string, task *agentv1.Task) {
	if len(task.GetRendezvous()) == 0 {
		return
	}
	variables := maps.Clone(task.GetRendezvous())
	variables["RANK"] = env["BERTH_INDEX"]
	for name, value := range variables {
		if _, isSet := env[name]; !isSet {
			env[name] = value
		}
	}
}

// environments returns the variables of each instance that has not ended.
func (l *ledger) environments() []map[string]string {
	var all []map[string]string
	for _, p := range l.table.All() {
		if p.Status().Outcome == nil {
			all = append(all, p.Spec().Env)
		}
	}
	return all
}
