package agent

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/berth/berth/internal/agent/facts"
	agentv1 "github.com/berth/berth/internal/api/berth/agent/v1"
)

// environment puts Berth's variables last: a job that exports its submitter's
// environment must not bring along another machine's devices or another job's index.
func environment(jobEnv map[string]string, node string, claim *agentv1.Claim, gpuEnv map[string]string) map[string]string {
	env := map[string]string{}
	maps.Copy(env, jobEnv)
	maps.DeleteFunc(env, func(name, _ string) bool {
		return name == "BERTH_PEERS_FILE" || name == "BERTH_GPU_INDEXES" || strings.HasPrefix(name, "BERTH_DEVICES_") || facts.SelectsDevices(name)
	})
	env["BERTH_JOB"] = claim.GetJob()
	env["BERTH_NODE"] = node
	env["BERTH_INDEX"] = strconv.Itoa(int(claim.GetIndex()))
	env["BERTH_COUNT"] = strconv.Itoa(int(claim.GetCount()))
	maps.Copy(env, gpuEnv)
	devices := claim.GetDevices()
	for _, resource := range slices.Sorted(maps.Keys(devices)) {
		variable := "BERTH_DEVICES_" + strings.Map(variableRune, resource)
		env[variable] = strings.Join(devices[resource].GetNames(), ",")
	}
	return env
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

// variableRune keeps a name to what a shell can expand.
func variableRune(r rune) rune {
	switch {
	case 'a' <= r && r <= 'z':
		return r - 'a' + 'A'
	case 'A' <= r && r <= 'Z' || '0' <= r && r <= '9':
		return r
	default:
		return '_'
	}
}
