package facts

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// nvidiaSMI reads NVIDIA's cards. Its exit status speaks of the worst card, so
// what it prints of the others counts whatever the status.
type nvidiaSMI struct {
	timeout time.Duration
	// expected is set on a machine that has had cards, where the absence of the program is a failure.
	expected bool
	// stuck is closed when the last run that passed its time has really ended.
	stuck <-chan struct{}
}

// The name goes last, as the output quotes nothing. A card that needs a reset
// says so in pstate, and still gives the rest.
var (
	nvidiaFields = []string{"index", "uuid", "memory.total", "driver_version", "pstate", "mig.mode.current", "name"}
	// Drivers before 450 know no MIG, and refuse a query with a field that they do not know.
	oldNvidiaFields = []string{"index", "uuid", "memory.total", "driver_version", "name"}
)

const badArgumentStatus = 2

// nvidiaFaults stand in place of a value. [N/A] and [Not Supported] are no faults.
var nvidiaFaults = []string{"[GPU is lost]", "[GPU requires reset]", "[Unknown Error]"}

// The lines of nvidia-smi -L.
var (
	listedCard  = regexp.MustCompile(`^GPU \d+: .*\(UUID: (GPU-[^)]+)\)`)
	listedSlice = regexp.MustCompile(`^\s+MIG (\S*?(\d+)gb\S*)\s+Device\s+(\d+): \(UUID: (MIG-[^)]+)\)`)
)

// run starts nothing while an earlier run is stuck in the driver, where
// SIGKILL does not reach it, or such processes would pile up for ever.
func (n *nvidiaSMI) run(ctx context.Context, args ...string) (string, error) {
	if n.stuck != nil {
		select {
		case <-n.stuck:
			n.stuck = nil
		default:
			return "", &overdueError{timeout: n.timeout, ended: n.stuck}
		}
	}
	output, err := capture(ctx, n.timeout, "nvidia-smi", args...)
	if overdue, ok := errors.AsType[*overdueError](err); ok {
		n.stuck = overdue.ended
	}
	return output, err
}

func (n *nvidiaSMI) read(ctx context.Context) reading {
	var r reading
	gpus, err := n.query(ctx)
	if errors.Is(err, exec.ErrNotFound) && !n.expected {
		return r
	}
	n.expected = n.expected || len(gpus) > 0
	r.gpus = gpus
	if err != nil {
		r.problems = append(r.problems, fmt.Sprintf("nvidia-smi failed: %v", err))
	}
	_, exited := errors.AsType[*exec.ExitError](err)
	if !exited && !slices.ContainsFunc(gpus, func(g gpu) bool { return g.mig }) {
		return r
	}

	// Only the list has MIG slices. It also goes on past a lost card, at which
	// the query of many drivers gives up without a row for any.
	list, err := n.run(ctx, "-L")
	if err != nil && !exited {
		r.problems = append(r.problems, fmt.Sprintf("nvidia-smi -L failed: %v", err))
	}
	var card *gpu
	for line := range strings.Lines(list) {
		cardLine := listedCard.FindStringSubmatch(line)
		sliceLine := listedSlice.FindStringSubmatch(line)
		if cardLine != nil {
			uuid := cardLine[1]
			if r.find(uuid) == nil {
				alone, _ := n.query(ctx, "-i", uuid) // the failure is among the problems already
				r.gpus = append(r.gpus, slices.DeleteFunc(alone, func(g gpu) bool { return g.uuid != uuid })...)
			}
			card = r.find(uuid)
		} else if sliceLine != nil && card != nil {
			gigabytes, _ := strconv.ParseInt(sliceLine[2], 10, 16)
			index, _ := strconv.Atoi(sliceLine[3])
			card.slices = append(card.slices, migSlice{index: index, uuid: sliceLine[4], profile: sliceLine[1], memory: gigabytes * 1e9})
		}
	}
	for i, g := range r.gpus {
		if g.mig && g.fault == "" && !strings.Contains(list, g.uuid) {
			r.gpus[i].fault = "nvidia-smi -L does not list it, so its MIG slices are unknown"
		}
	}
	return r
}

// query returns the rows that it could read, even with an error.
func (n *nvidiaSMI) query(ctx context.Context, args ...string) ([]gpu, error) {
	ask := func(fields []string) (string, error) {
		return n.run(ctx, append([]string{"--query-gpu=" + strings.Join(fields, ","), "--format=csv,noheader,nounits"}, args...)...)
	}
	fields := nvidiaFields
	output, err := ask(fields)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.ExitCode() == badArgumentStatus {
		fields = oldNvidiaFields
		output, err = ask(fields)
	}

	var gpus []gpu
	complaint := ""
	for line := range strings.Lines(output) {
		line = strings.TrimSpace(line)
		if g, ok := parseNvidiaRow(line, fields); ok {
			gpus = append(gpus, g)
		} else if complaint == "" && !strings.HasPrefix(line, "WARNING:") {
			complaint = line
		}
	}
	if complaint == "" {
		return gpus, err
	}
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return gpus, fmt.Errorf("%w, after printing %.200q", exit, complaint) // capture quotes the last line, which may be a good row
	}
	return gpus, fmt.Errorf("it printed %.200q, which is no GPU's row", complaint)
}

func parseNvidiaRow(line string, fields []string) (gpu, bool) {
	g := gpu{vendor: nvidia}
	values := strings.SplitN(line, ",", len(fields))
	row := map[string]string{}
	for i, value := range values {
		value = clean(value)
		row[fields[i]] = value
		if slices.Contains(nvidiaFaults, value) {
			g.fault = "nvidia-smi says " + value
		}
	}
	index, err := strconv.ParseUint(row["index"], 10, 16)
	if err != nil || len(values) != len(fields) || !strings.HasPrefix(row["uuid"], "GPU-") {
		return gpu{}, false
	}
	mebibytes, _ := strconv.ParseInt(row["memory.total"], 10, 32) // or [N/A]
	g.index, g.uuid, g.memory = int(index), row["uuid"], mebibytes<<20
	g.model, g.driver, g.mig = row["name"], row["driver_version"], row["mig.mode.current"] == "Enabled"
	return g, true
}

// busy returns the UUID of each card that a process computes on.
func (n *nvidiaSMI) busy(ctx context.Context) []string {
	output, _ := n.run(ctx, "--query-compute-apps=gpu_uuid", "--format=csv,noheader") // read reports the failures
	return strings.Fields(output)
}
