package agent

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	agentv1 "github.com/berth/berth/internal/api/berth/agent/v1"
)

// environment puts Berth's variables last: a job that exports its submitter's
// environment must not bring along another machine's GPUs or another job's index.
func environment(node string, launch *agentv1.Launch) map[string]string {
	env := map[string]string{}
	gpus := launch.GetDevices()["gpu"].GetNames()
	if len(gpus) > 0 {
		env["CUDA_DEVICE_ORDER"] = "PCI_BUS_ID" // or CUDA numbers devices otherwise than nvidia-smi does
	}
	maps.Copy(env, launch.GetEnv())
	maps.DeleteFunc(env, func(name, _ string) bool {
		return name == "BERTH_PEERS_FILE" || strings.HasPrefix(name, "BERTH_DEVICES_")
	})
	env["BERTH_JOB"], env["BERTH_NODE"] = launch.GetJob(), node
	env["BERTH_INDEX"], env["BERTH_COUNT"] = strconv.Itoa(int(launch.GetIndex())), strconv.Itoa(int(launch.GetCount()))
	env["CUDA_VISIBLE_DEVICES"] = strings.Join(gpus, ",")
	for _, resource := range slices.Sorted(maps.Keys(launch.GetDevices())) {
		env["BERTH_DEVICES_"+strings.Map(variableRune, resource)] = strings.Join(launch.GetDevices()[resource].GetNames(), ",")
	}
	return env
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
