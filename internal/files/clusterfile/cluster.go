package clusterfile

import (
	"io"
	"maps"
	"slices"
	"time"

	"github.com/berth/berth/affinity"
	"github.com/berth/berth/fleet"
	"github.com/berth/berth/internal/files"
	"github.com/berth/berth/internal/files/document"
	"github.com/berth/berth/internal/files/jobfile"
	"github.com/berth/berth/internal/files/nodetext"
	"github.com/berth/berth/internal/files/table"
	"github.com/berth/berth/internal/input/scalar"
	"github.com/berth/berth/internal/input/spelling"
	"github.com/berth/berth/internal/kube/read"
	"github.com/berth/berth/job"
)

// Read reads a cluster file: YAML, JSON or a table. Only a table takes columns. Of a
// Kubernetes file it reads the nodes; see [read.Objects] for all of it.
func Read(f *files.File, columns table.Columns) (fleet.Snapshot, error) {
	isKubernetes := f.IsKubernetes()
	switch {
	case f.IsKubectlTable():
		return fleet.Snapshot{}, f.Errorf(0, "this is what kubectl prints for people; save 'kubectl get nodes,pods -A -o json' instead")
	case !isKubernetes && f.IsTable():
		nodes, err := table.Nodes(f, columns)
		return fleet.Snapshot{Nodes: nodes}, err
	case len(columns) > 0:
		return fleet.Snapshot{}, f.Errorf(0, "only a CSV or .xlsx file has columns; drop --columns")
	case isKubernetes:
		nodes, err := read.Nodes(f)
		return fleet.Snapshot{Nodes: nodes}, err
	}
	return readDocument(f)
}

func readDocument(f *files.File) (fleet.Snapshot, error) {
	documents, err := document.Parse(f)
	switch {
	case err != nil:
		return fleet.Snapshot{}, err
	case len(documents) == 0:
		return fleet.Snapshot{}, f.Errorf(0, "the file has no nodes")
	case len(documents) > 1:
		return fleet.Snapshot{}, f.Errorf(documents[1].Line, "a cluster file is one document; list all nodes under one nodes:")
	}
	root := documents[0]
	if root.Kind == document.ListKind {
		root = document.NewMap()
		root.Set("nodes", documents[0])
	}
	r := &document.Reader{File: f}
	snapshot := clusterSchema.Read(r, root)
	if r.Err != nil {
		return fleet.Snapshot{}, r.Err
	}
	return snapshot, nil
}

// WriteYAML writes a cluster file that [Read] reads back as s.
func WriteYAML(w io.Writer, s fleet.Snapshot) error {
	return document.WriteYAML(w, clusterSchema.Write(s))
}

// WriteJSON is [WriteYAML] in JSON.
func WriteJSON(w io.Writer, s fleet.Snapshot) error {
	return document.WriteJSON(w, clusterSchema.Write(s))
}

var clusterHints = map[string]string{
	"name":    "this looks like a job file, where a cluster file is needed",
	"command": "this looks like a job file, where a cluster file is needed",
	"id":      "list nodes under nodes:",
}

// The order matters: nodes are checked against the types, and instances against the nodes.
var clusterSchema = document.NewSchema("a cluster file", clusterHints,
	document.Bind("types", types, func(s *fleet.Snapshot) *map[string]fleet.Type { return &s.Types }),
	document.Field[fleet.Snapshot]{Key: "nodes", Read: readNodes, Write: writeNodes},
	document.Bind("jobs", jobs, func(s *fleet.Snapshot) *[]job.Job { return &s.Jobs }),
	document.Bind("users", document.TextMap("train: alice"), func(s *fleet.Snapshot) *map[string]string { return &s.Users }),
	document.Field[fleet.Snapshot]{Key: "running", Read: readRunning, Write: writeRunning},
	document.Field[fleet.Snapshot]{Key: "reservation", Read: readReservation, Write: writeReservation},
	document.Field[fleet.Snapshot]{Key: "mix", Read: readMix, Write: writeMix},
)

const typesExample = "driver: VERSION"

var types = document.MapOf(typesExample, readType, func(t fleet.Type) *document.Value { return document.NewText(string(t)) })

func readType(o document.Object, field string, e document.Entry) (string, fleet.Type) {
	name := files.Normalize(e.Key)
	t, err := fleet.ParseType(o.Scalar(field+": "+name, e.Value))
	o.Check(e.Line, field, scalar.CheckName(name))
	o.Check(e.Line, field+": "+name, err)
	return name, t
}

func readNodes(o document.Object, s *fleet.Snapshot) {
	list := o.Get("nodes")
	if list == nil || list.Kind == document.BlankKind {
		o.Failf(o.Line, "there are no nodes; list them as in nodes: [{id: n1, resources: {cpu: 8, memory: 32Gi}}]")
	}
	schema := nodeSchema(s.Types)
	ids := nodetext.IDs{}
	s.Nodes = document.ReadList(o, "nodes", func(r *document.Reader, v *document.Value) fleet.Node {
		object := r.Object(v, schema.Shape)
		n := schema.ReadFields(object)
		r.Check(object.LineOf("resources"), "resources", n.Resources.Check())
		noteMissingDevices(object, n)
		if err := ids.Add(n.ID, v.Line); err != nil {
			r.Failf(v.Line, "%w", err)
		}
		return n
	})
	noteUnusedTypes(o, s.Nodes)
}

func writeNodes(s *fleet.Snapshot) *document.Value {
	return document.NewList(s.Nodes, nodeSchema(s.Types).Write)
}

// noteUnusedTypes catches a misspelt name, which would leave the real one a STRING.
func noteUnusedTypes(o document.Object, nodes []fleet.Node) {
	used := map[string]bool{}
	for _, n := range nodes {
		for _, a := range n.Attributes {
			used[a.Name] = true
		}
	}
	for _, e := range o.Pairs("types", typesExample) {
		name := files.Normalize(e.Key)
		if !used[name] {
			hint := spelling.Hint(name, slices.Collect(maps.Keys(used))...)
			o.Notef(e.Line, "types: no node in this file has %q, so its type has no effect%s", name, hint)
		}
	}
}

// A snapshot leaves out commands, which may hold secrets.
var jobOptions = jobfile.Options{CommandOptional: true}

var jobs = document.Codec[[]job.Job]{
	Read: func(o document.Object, key string) []job.Job {
		return jobfile.ReadList(o.Reader, o.List(key), jobOptions)
	},
	Write: document.ListOf(jobfile.Schema.Read, jobfile.Schema.Write).Write,
}

var reservationSchema = document.NewSchema("a reservation", nil,
	document.Bind("job", document.Word, func(r *fleet.Reservation) *string { return &r.Job }),
	document.Bind("nodes", document.Words, func(r *fleet.Reservation) *[]string { return &r.Nodes }),
	document.Bind("freeFor", jobfile.Duration, func(r *fleet.Reservation) *time.Duration { return &r.FreeFor }),
)

// readReservation takes one, or a list.
func readReservation(o document.Object, s *fleet.Snapshot) {
	v := o.Get("reservation")
	switch {
	case v == nil:
	case v.Kind == document.ListKind:
		s.Reservations = document.ReadList(o, "reservation", reservationSchema.Read)
	default:
		s.Reservations = []fleet.Reservation{reservationSchema.Read(o.Reader, v)}
	}
}

func writeReservation(s *fleet.Snapshot) *document.Value {
	if len(s.Reservations) == 1 {
		return reservationSchema.Write(s.Reservations[0])
	}
	return document.ListOf(reservationSchema.Read, reservationSchema.Write).Write(s.Reservations)
}

var (
	mixSchema = document.NewSchema("a mix", nil,
		document.Bind("seen", document.Int64, func(m *fleet.Mix) *int64 { return &m.Seen }),
		document.Bind("demands", document.ListOf(readDemand, demandSchema.Write), func(m *fleet.Mix) *[]fleet.Demand { return &m.Demands }),
	)
	demandSchema = document.NewSchema("a demand", nil,
		document.Bind("resources", jobfile.Resources, func(d *fleet.Demand) *job.Resources { return &d.Resources }),
		document.Bind("affinities", jobfile.Rules, func(d *fleet.Demand) *[]affinity.Rule { return &d.Rules }),
		document.Bind("tolerate", document.Words, func(d *fleet.Demand) *[]string { return &d.Tolerate }),
		document.Bind("count", document.Int64, func(d *fleet.Demand) *int64 { return &d.Count }),
		document.Bind("price", document.Int64, func(d *fleet.Demand) *int64 { return &d.Price }),
	)
)

func readMix(o document.Object, s *fleet.Snapshot) {
	v := o.Get("mix")
	if v != nil {
		s.Mix = mixSchema.Read(o.Reader, v)
	}
}

func writeMix(s *fleet.Snapshot) *document.Value {
	v := mixSchema.Write(s.Mix)
	if len(v.Entries) == 0 {
		return nil
	}
	return v
}

func readDemand(r *document.Reader, v *document.Value) fleet.Demand {
	o := r.Object(v, demandSchema.Shape)
	d := demandSchema.ReadFields(o)
	for _, rule := range d.Rules {
		o.Check(o.LineOf("affinities"), "affinities", rule.Check())
	}
	return d
}
