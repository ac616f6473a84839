package files

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/berth/berth/fleet"
	"github.com/berth/berth/internal/input/scalar"
	"github.com/berth/berth/internal/input/spelling"
)

const (
	maxNodes      = 100_000
	maxAttributes = 1024
)

var (
	clusterShape = shape{
		name:   "a cluster file",
		fields: []string{"nodes", "types", "jobs", "users", "running", "reservation", "mix"},
		mends: map[string]string{
			"name":    "this looks like a job file, where a cluster file is needed",
			"command": "this looks like a job file, where a cluster file is needed",
			"id":      "list nodes under nodes:",
		},
	}
	nodeShape = shape{
		name:   "a node",
		fields: []string{"id", "host", "resources", "devices", "attributes", "down", "cordoned", "cordonedDevices", "external", "fault", "accounts"},
		mends: map[string]string{
			"cpu": underResources, "memory": underResources, "gpu": underResources,
			"name": `did you mean "id"?`, "labels": `did you mean "attributes"?`, "capacity": `did you mean "resources"?`,
		},
	}
	runningShape = shape{
		name:   "a running instance",
		fields: slices.Concat(instanceFields, jobShape.fields),
		mends:  jobShape.mends,
	}
	instanceFields   = []string{"node", "job", "index", "devices", "lost"}
	reservationShape = shape{name: "a reservation", fields: []string{"job", "nodes"}}
	mixShape         = shape{name: "a mix", fields: []string{"seen", "demands"}}
	demandShape      = shape{name: "a demand", fields: []string{"resources", "affinities", "tolerate", "count", "price"}}
)

// Cluster reads a cluster file: YAML, JSON or a table. Only a table takes columns. Of a
// Kubernetes file it reads the nodes; see [File.Kubernetes] for all of it.
func (f *File) Cluster(columns Columns) (fleet.Snapshot, error) {
	switch isKubernetes := f.IsKubernetes(); {
	case kubectlTable.MatchString(f.text):
		return fleet.Snapshot{}, f.fault(0, "this is what kubectl prints for people; save 'kubectl get nodes,pods -A -o json' instead")
	case !isKubernetes && f.isTable():
		return f.tableCluster(columns)
	case len(columns) > 0:
		return fleet.Snapshot{}, f.fault(0, "only a CSV or .xlsx file has columns; drop --columns")
	case isKubernetes:
		return f.kubernetesNodes()
	}
	documents, err := f.documents()
	switch {
	case err != nil:
		return fleet.Snapshot{}, err
	case len(documents) == 0:
		return fleet.Snapshot{}, f.fault(0, "the file has no nodes")
	case len(documents) > 1:
		return fleet.Snapshot{}, f.fault(documents[1].line, "a cluster file is one document; list all nodes under one nodes:")
	}
	root := documents[0]
	if root.kind == listKind {
		root = newMap().with("nodes", root)
	}
	r := &reader{File: f}
	snapshot := r.object(root, clusterShape).cluster()
	if r.err != nil {
		return fleet.Snapshot{}, r.err
	}
	return snapshot, nil
}

func (o object) cluster() fleet.Snapshot {
	if v := o.get("nodes"); v == nil || v.kind == blankKind {
		o.fail(o.line, "there are no nodes; list them as in nodes: [{id: n1, resources: {cpu: 8, memory: 32Gi}}]")
	}
	s := fleet.Snapshot{Types: o.types()}
	ids := nodeIDs{}
	s.Nodes = each(o, "nodes", func(r *reader, v *value) fleet.Node {
		n := r.object(v, nodeShape).node(s.Types)
		if err := ids.add(n.ID, v.line); err != nil {
			r.fail(v.line, "%w", err)
		}
		return n
	})
	o.noteUnusedTypes(s.Nodes)
	s.Jobs = o.jobs(o.list("jobs"), JobOptions{CommandOptional: true})
	for _, e := range o.pairs("users", "train: alice") {
		if s.Users == nil {
			s.Users = map[string]string{}
		}
		s.Users[e.key] = o.reader.text("users: "+e.key, e.value)
	}
	s.Running = each(o, "running", func(r *reader, v *value) fleet.Running {
		return r.object(v, runningShape).running(ids)
	})
	if v := o.get("reservation"); v != nil {
		reservation := o.object(v, reservationShape)
		s.Reservation = &fleet.Reservation{Job: reservation.word("job"), Nodes: reservation.words("nodes")}
	}
	if v := o.get("mix"); v != nil {
		mix := o.object(v, mixShape)
		s.Mix = fleet.Mix{Seen: int64(mix.whole("seen")), Demands: each(mix, "demands", (*reader).demand)}
	}
	return s
}

// nodeIDs maps each id in a file to its line.
type nodeIDs map[string]int

func (ids nodeIDs) add(id string, line int) error {
	first, twice := ids[id]
	switch {
	case id == "":
		return errors.New("this node has no id; give it one")
	case twice:
		return fmt.Errorf("the node %q is given twice, first on line %d; keep one", id, first)
	case len(id) > scalar.MaxName:
		return fmt.Errorf("the node id %.20q... has %d bytes; the limit is %d", id, len(id), scalar.MaxName)
	case strings.ContainsFunc(id, func(r rune) bool { return unicode.IsSpace(r) || !unicode.IsGraphic(r) }):
		return fmt.Errorf("%q is no node id, as it has a space or an unseen character; mend it, or delete it if it is a remark", id)
	case len(ids) == maxNodes:
		return fmt.Errorf("there are more nodes than the limit of %d", maxNodes)
	}
	ids[id] = line
	return nil
}

func (o object) types() map[string]fleet.Type {
	var types map[string]fleet.Type
	for _, e := range o.pairs("types", "driver: VERSION") {
		if types == nil {
			types = map[string]fleet.Type{}
		}
		name := clean(e.key)
		t, err := fleet.ParseType(o.reader.text("types: "+name, e.value))
		o.check(e.line, "types", scalar.CheckName(name))
		o.check(e.line, "types: "+name, err)
		types[name] = t
	}
	return types
}

// noteUnusedTypes catches a misspelt name, which would leave the real one a STRING.
func (o object) noteUnusedTypes(nodes []fleet.Node) {
	used := map[string]bool{}
	for _, n := range nodes {
		for _, a := range n.Attributes {
			used[a.Name] = true
		}
	}
	for _, e := range o.pairs("types", "driver: VERSION") {
		if name := clean(e.key); !used[name] {
			o.note(e.line, "types: no node in this file has %q, so its type has no effect%s", name, spelling.Hint(name, slices.Collect(maps.Keys(used))...))
		}
	}
}

func (o object) node(types map[string]fleet.Type) fleet.Node {
	n := fleet.Node{
		ID: o.word("id"), Host: o.word("host"), Resources: o.resources(), Devices: o.devices("devices"),
		Down: o.flag("down"), Cordoned: o.flag("cordoned"), External: o.flag("external"),
		Fault: o.word("fault"), Accounts: o.words("accounts"), CordonedDevices: o.devices("cordonedDevices"),
	}
	o.noteMissingDevices(n)
	o.check(o.lineOf("resources"), "resources", n.Resources.Check())
	entries := o.pairs("attributes", "rack: r1")
	// Each owner has a set of its own.
	if len(entries) > 2*maxAttributes {
		o.fail(o.lineOf("attributes"), "%s has %d attributes; the limit is %d", n.ID, len(entries), maxAttributes)
		return n
	}
	for _, e := range entries {
		o.checkSplit("attributes", e)
		a, err := parseKey(e.key)
		if err != nil && e.value.kind == blankKind {
			o.fail(e.line, "%s: %q has no value; write name: value, with a space after the colon, and quote text that has a comma", n.ID, e.key)
		}
		o.check(e.line, n.ID, err)
		a = withOwner(a)
		a.Value = clean(o.reader.text(a.Name, e.value))
		t := a.Type
		if a.Owner == fleet.OwnerNode {
			t = fleet.String // what a node reports is kept even if its type cannot read it
		} else if t == "" {
			t = types[a.Name]
		}
		if err := checkValue(a.Value, t); err != nil {
			o.fail(e.line, "%s: %s: %w", n.ID, a.Name, err)
		}
		n.Attributes = append(n.Attributes, a)
	}
	return n
}

// noteMissingDevices catches a mistyped cordon. It is no error, as a snapshot keeps the cordon of a card that has left.
func (o object) noteMissingDevices(n fleet.Node) {
	for _, resource := range slices.Sorted(maps.Keys(n.CordonedDevices)) {
		for _, name := range n.CordonedDevices[resource] {
			has := slices.ContainsFunc(n.Devices[resource], func(device string) bool { return fleet.NamesDevice(resource, name, device) })
			if number, err := strconv.ParseUint(name, 10, 16); err == nil && resource == "gpu" && n.Devices[resource] == nil {
				has = int64(number) < n.Resources.GPU/1000
			}
			if !has {
				o.note(o.lineOf("cordonedDevices"), "cordonedDevices: %s has no device %s=%s now, so that cordon closes nothing", n.ID, resource, name)
			}
		}
	}
}

func (o object) devices(field string) map[string][]string {
	var devices map[string][]string
	for _, e := range o.pairs(field, "board: [rpi-a, rpi-b]") {
		if devices == nil {
			devices = map[string][]string{}
		}
		if e.value.kind != listKind {
			o.fail(e.line, "%s: %s takes a list of names such as [a, b]; an amount goes under resources", field, e.key)
		}
		devices[clean(e.key)] = object{o.reader, o.get(field)}.words(e.key)
	}
	return devices
}

func (o object) running(ids nodeIDs) fleet.Running {
	instance := fleet.Running{
		Node: o.word("node"), Job: o.word("job"), Index: parsed(o, "index", parseWhole),
		Devices: o.devices("devices"), Lost: o.flag("lost"),
	}
	if instance.Node == "" {
		o.fail(o.line, "this instance has no node; say where it runs, as in node: n1")
	} else if _, ok := ids[instance.Node]; !ok {
		o.fail(o.lineOf("node"), "no node %q is in this file%s", instance.Node, spelling.Hint(instance.Node, slices.Collect(maps.Keys(ids))...))
	}
	if orZero(instance.Index) < 0 {
		o.fail(o.lineOf("index"), "index: it counts from 0")
	}
	if !slices.ContainsFunc(o.entries, func(e entry) bool { return !slices.Contains(instanceFields, e.key) }) {
		return instance
	}
	spec := o.job(JobOptions{CommandOptional: true})
	if spec.Count > 1 && o.find("index") == nil {
		o.fail(o.lineOf("count"), "an entry of running is one instance; repeat it in place of count, or say which it is with index")
	}
	if o.find("job") == nil {
		instance.Job = spec.Name
	}
	instance.Spec = &spec
	return instance
}

func (r *reader) demand(v *value) fleet.Demand {
	o := r.object(v, demandShape)
	d := fleet.Demand{
		Resources: o.resources(), Rules: each(o, "affinities", (*reader).rule), Tolerate: o.words("tolerate"),
		Count: int64(o.whole("count")), Price: int64(o.whole("price")),
	}
	for _, rule := range d.Rules {
		o.check(o.lineOf("affinities"), "affinities", rule.Check())
	}
	return d
}
