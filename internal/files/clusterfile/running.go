package clusterfile

import (
	"time"

	"maps"
	"slices"

	"github.com/berth/berth/fleet"
	"github.com/berth/berth/internal/files/document"
	"github.com/berth/berth/internal/files/jobfile"
	"github.com/berth/berth/internal/input/spelling"
	"github.com/berth/berth/job"
)

// An entry of running has the fields of an instance, and beside them any of its job's.
var (
	instanceSchema = document.NewSchema("a running instance", nil,
		document.Bind("node", document.Word, func(r *fleet.Running) *string { return &r.Node }),
		document.Bind("job", document.Word, func(r *fleet.Running) *string { return &r.Job }),
		document.Bind("index", document.OptionalInt, func(r *fleet.Running) **int { return &r.Index }),
		document.Bind("devices", devices, func(r *fleet.Running) *map[string][]string { return &r.Devices }),
		document.Bind("nodeShare", jobfile.Resources, func(r *fleet.Running) *job.Resources { return &r.NodeShare }),
		document.Bind("lost", document.Bool, func(r *fleet.Running) *bool { return &r.Lost }),
		document.Bind("age", jobfile.Duration, func(r *fleet.Running) *time.Duration { return &r.Age }),
		document.Bind("stopping", document.Bool, func(r *fleet.Running) *bool { return &r.Stopping }),
	)
	runningShape = document.Shape{
		Name:  instanceSchema.Name,
		Keys:  slices.Concat(instanceSchema.Keys, jobfile.Schema.Keys),
		Hints: jobfile.Schema.Hints,
	}
)

func readRunning(o document.Object, s *fleet.Snapshot) {
	nodes := make(map[string]bool, len(s.Nodes))
	for _, n := range s.Nodes {
		nodes[n.ID] = true
	}
	s.Running = document.ReadList(o, "running", func(r *document.Reader, v *document.Value) fleet.Running {
		return readInstance(r.Object(v, runningShape), nodes)
	})
}

func readInstance(o document.Object, nodes map[string]bool) fleet.Running {
	instance := instanceSchema.ReadFields(o)
	switch {
	case instance.Node == "":
		o.Failf(o.Line, "this instance has no node; say where it runs, as in node: n1")
	case !nodes[instance.Node]:
		hint := spelling.Hint(instance.Node, slices.Collect(maps.Keys(nodes))...)
		o.Failf(o.LineOf("node"), "no node %q is in this file%s", instance.Node, hint)
	case instance.Index != nil && *instance.Index < 0:
		o.Failf(o.LineOf("index"), "index: it counts from 0")
	}
	isJobField := func(e document.Entry) bool { return !slices.Contains(instanceSchema.Keys, e.Key) }
	if !slices.ContainsFunc(o.Entries, isJobField) {
		return instance
	}
	spec := jobfile.ReadJob(o, jobOptions)
	if spec.Count > 1 && o.Find("index") == nil {
		o.Failf(o.LineOf("count"), "an entry of running is one instance; repeat it in place of count, or say which it is with index")
	}
	if o.Find("job") == nil {
		instance.Job = spec.Name
	}
	instance.Spec = &spec
	return instance
}

func writeRunning(s *fleet.Snapshot) *document.Value {
	return document.NewList(s.Running, writeInstance)
}

// writeInstance spells out a default wherever readInstance would take its absence to mean something else.
func writeInstance(instance fleet.Running) *document.Value {
	v := instanceSchema.Write(instance)
	if instance.Spec == nil {
		return v
	}
	if instance.Job == "" && instance.Spec.Name != "" {
		v.Set("job", document.NewText(""))
	}
	if instance.Index == nil && instance.Spec.Count > 1 {
		v.Set("index", document.NewLiteral("null"))
	}
	spec := jobfile.Schema.Write(*instance.Spec)
	if len(spec.Entries) == 0 {
		spec.Set("labels", &document.Value{Kind: document.ListKind})
	}
	v.Entries = append(v.Entries, spec.Entries...)
	return v
}
