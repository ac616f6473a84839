package replay

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/berth/berth/internal/files"
	"github.com/berth/berth/internal/files/table"
	"github.com/berth/berth/internal/input/spelling"
	"github.com/berth/berth/job"
)

const (
	// wholeGPU is one device, in the thousandths that all GPU amounts are in.
	wholeGPU = 1000

	// The bounds are those of job.Resources and of a cluster.
	maxCPU, maxMiB, maxGPUs = 1_000_000_000, 1 << 30, 1024
	maxNodes, maxPods       = 100_000, 1_000_000

	// maxModelNotes bounds the notes about models that no node has.
	maxModelNotes = 10
)

// Trace is a fleet, and the requests that it got.
type Trace struct {
	// Notes say what reading had to assume, and what looks like a mistake.
	Notes []string

	nodes []node
	pods  []pod
	// gpu is the fleet's capacity.
	gpu int64
}

type node struct {
	id, model string
	capacity  job.Resources
}

type pod struct {
	name string
	need job.Resources
	// models are those that it may run on, in order; none means any.
	models []string
}

// Read reads a trace. Its errors are of type *files.Error.
func Read(nodes, pods *files.File) (*Trace, error) {
	t := &Trace{}
	if err := t.readNodes(nodes); err != nil {
		return nil, err
	}
	if err := t.readPods(pods); err != nil {
		return nil, err
	}
	t.Notes = slices.Concat(nodes.Notes, pods.Notes, t.Notes)
	return t, nil
}

// cells reads a record, and keeps the first error.
type cells struct {
	table.Record
	err error
}

func (c *cells) text(column string) string {
	text, err := c.Text(column)
	c.err = cmp.Or(c.err, err)
	return text
}

func (c *cells) whole(column string, limit int64) int64 {
	number, err := c.Whole(column, limit)
	c.err = cmp.Or(c.err, err)
	return number
}

func (c *cells) cpuAndMemory() job.Resources {
	return job.Resources{CPU: c.whole("cpu_milli", maxCPU), Memory: c.whole("memory_mib", maxMiB) << 20}
}

func (t *Trace) readNodes(f *files.File) error {
	records, err := table.Records(f, []string{"sn", "cpu_milli", "memory_mib", "gpu"}, []string{"model"})
	if err != nil {
		return err
	}
	lines := map[string]int{}
	for _, r := range records {
		c := cells{Record: r}
		n := node{id: c.text("sn"), capacity: c.cpuAndMemory(), model: c.text("model")}
		n.capacity.GPU = c.whole("gpu", maxGPUs) * wholeGPU
		switch {
		case c.err != nil:
			return c.err
		case n.id == "":
			return r.Fault("sn: the cell is empty; give the node a name")
		case lines[n.id] != 0:
			return r.Fault("the node %q is on line %d too; keep one, or rename it", n.id, lines[n.id])
		case len(t.nodes) == maxNodes:
			return r.Fault("there are more nodes than the limit of %d", maxNodes)
		}
		lines[n.id] = r.Line()
		t.nodes = append(t.nodes, n)
		t.gpu += n.capacity.GPU
	}
	if t.gpu == 0 {
		return records[0].Fault("neither this node nor any other has a GPU, and a replay measures how GPUs are used; fill in the column gpu")
	}
	return nil
}

func (t *Trace) readPods(f *files.File) error {
	records, err := table.Records(f, []string{"name", "cpu_milli", "memory_mib", "num_gpu", "gpu_milli"}, []string{"gpu_spec"})
	if err != nil {
		return err
	}
	if len(records) > maxPods {
		return records[maxPods].Fault("there are more pods than the limit of %d", maxPods)
	}
	known, noted := map[string]bool{}, map[string]bool{}
	for _, n := range t.nodes {
		known[n.model] = true
	}
	for _, r := range records {
		p, err := readPod(r)
		if err != nil {
			return err
		}
		for _, model := range p.models {
			if !known[model] && !noted[model] && len(noted) < maxModelNotes {
				noted[model] = true
				hint := spelling.Hint(model, slices.Collect(maps.Keys(known))...)
				t.Notes = append(t.Notes, r.Fault("gpu_spec: no node has the model %q%s", model, hint).Error())
			}
		}
		t.pods = append(t.pods, p)
	}
	if !slices.ContainsFunc(t.pods, func(p pod) bool { return p.need.GPU > 0 }) {
		return records[0].Fault("neither this pod nor any other asks for a GPU, and a replay measures how GPUs are used; fill in num_gpu and gpu_milli")
	}
	return nil
}

func readPod(r table.Record) (pod, error) {
	c := cells{Record: r}
	p := pod{name: cmp.Or(c.text("name"), fmt.Sprintf("line %d", r.Line())), need: c.cpuAndMemory()}
	devices := c.whole("num_gpu", maxGPUs)
	share := c.whole("gpu_milli", wholeGPU)
	for model := range strings.SplitSeq(c.text("gpu_spec"), "|") {
		model = strings.TrimSpace(model)
		if model != "" {
			p.models = append(p.models, model)
		}
	}
	slices.Sort(p.models)
	p.models = slices.Compact(p.models)
	p.need.GPU = devices * share
	switch {
	case c.err != nil:
		return p, c.err
	case (devices == 0) != (share == 0):
		return p, r.Fault("num_gpu is %d and gpu_milli is %d; for no GPU write 0 in both, and for whole ones 1000 in gpu_milli", devices, share)
	case devices > 1 && share != wholeGPU:
		return p, r.Fault("it asks for a share of each of %d GPUs, and a share is of one only; write 1 in num_gpu, or 1000 in gpu_milli", devices)
	}
	p.need = (&job.Job{Resources: p.need}).Request()
	return p, nil
}
