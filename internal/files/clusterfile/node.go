package clusterfile

import (
	"maps"
	"slices"
	"strconv"

	"github.com/berth/berth/fleet"
	"github.com/berth/berth/internal/files"
	"github.com/berth/berth/internal/files/document"
	"github.com/berth/berth/internal/files/jobfile"
	"github.com/berth/berth/internal/files/nodetext"
	"github.com/berth/berth/job"
)

var nodeHints = map[string]string{
	"cpu":      jobfile.UnderResources,
	"memory":   jobfile.UnderResources,
	"gpu":      jobfile.UnderResources,
	"name":     `did you mean "id"?`,
	"labels":   `did you mean "attributes"?`,
	"capacity": `did you mean "resources"?`,
}

// nodeSchema is for the nodes of a file that declares the given types.
func nodeSchema(types map[string]fleet.Type) *document.Schema[fleet.Node] {
	return document.NewSchema("a node", nodeHints,
		document.Bind("id", document.Word, func(n *fleet.Node) *string { return &n.ID }),
		document.Bind("host", document.Word, func(n *fleet.Node) *string { return &n.Host }),
		document.Bind("down", document.Bool, func(n *fleet.Node) *bool { return &n.Down }),
		document.Bind("cordoned", document.Bool, func(n *fleet.Node) *bool { return &n.Cordoned }),
		document.Bind("external", document.Bool, func(n *fleet.Node) *bool { return &n.External }),
		document.Bind("fault", document.Word, func(n *fleet.Node) *string { return &n.Fault }),
		document.Bind("accounts", document.Words, func(n *fleet.Node) *[]string { return &n.Accounts }),
		document.Bind("takenPorts", document.ListOf(readPort, document.NewInt[int]), func(n *fleet.Node) *[]int { return &n.TakenPorts }),
		document.Bind("platform", document.Word, func(n *fleet.Node) *string { return &n.Platform }),
		document.Bind("noImages", document.Word, func(n *fleet.Node) *string { return &n.NoImages }),
		document.Bind("images", document.Words, func(n *fleet.Node) *[]string { return &n.Images }),
		document.Bind("resources", jobfile.Resources, func(n *fleet.Node) *job.Resources { return &n.Resources }),
		document.Bind("devices", devices, func(n *fleet.Node) *map[string][]string { return &n.Devices }),
		document.Bind("cordonedDevices", devices, func(n *fleet.Node) *map[string][]string { return &n.CordonedDevices }),
		document.Field[fleet.Node]{
			Key:   "attributes",
			Read:  func(o document.Object, n *fleet.Node) { n.Attributes = readAttributes(o, n.ID, types) },
			Write: writeAttributes,
		},
	)
}

func readAttributes(o document.Object, id string, types map[string]fleet.Type) []fleet.Attribute {
	entries := o.Pairs("attributes", "rack: r1")
	// The node and the admin each have a set of their own.
	if len(entries) > 2*nodetext.MaxAttributes {
		o.Failf(o.LineOf("attributes"), "%s has %d attributes; the limit is %d", id, len(entries), nodetext.MaxAttributes)
		return nil
	}
	var attributes []fleet.Attribute
	for _, e := range entries {
		o.CheckDecimalComma("attributes", e)
		a, err := nodetext.ParseKey(e.Key)
		if err != nil && e.Value.Kind == document.BlankKind {
			o.Failf(e.Line, "%s: %q has no value; write name: value, with a space after the colon, and quote text that has a comma", id, e.Key)
		}
		o.Check(e.Line, id, err)
		a = nodetext.WithOwner(a)
		a.Value = files.Normalize(o.Scalar(a.Name, e.Value))
		if err := nodetext.CheckValue(a.Value, typeToCheck(a, types)); err != nil {
			o.Failf(e.Line, "%s: %s: %w", id, a.Name, err)
		}
		attributes = append(attributes, a)
	}
	return attributes
}

func typeToCheck(a fleet.Attribute, types map[string]fleet.Type) fleet.Type {
	switch {
	case a.Owner == fleet.OwnerNode:
		return fleet.String // what a node reports is kept even if its type cannot read it
	case a.Type != "":
		return a.Type
	}
	return types[a.Name]
}

func writeAttributes(n *fleet.Node) *document.Value {
	if len(n.Attributes) == 0 {
		return nil
	}
	v := document.NewMap()
	v.Entries = make([]document.Entry, 0, len(n.Attributes))
	for _, a := range n.Attributes {
		v.Set(nodetext.FormatKey(a), document.NewText(a.Value))
	}
	return v
}

// devices has the names of each resource's units.
var devices = document.MapOf("board: [rpi-a, rpi-b]", readDeviceNames, func(names []string) *document.Value {
	return document.NewList(names, document.NewText)
})

func readDeviceNames(o document.Object, field string, e document.Entry) (resource string, names []string) {
	if e.Value.Kind != document.ListKind {
		o.Failf(e.Line, "%s: %s takes a list of names such as [a, b]; an amount goes under resources", field, e.Key)
	}
	for _, item := range e.Value.Items {
		names = append(names, files.Normalize(o.Item(e.Key, item)))
	}
	return files.Normalize(e.Key), names
}

// noteMissingDevices catches a mistyped cordon. It is only a note, since a snapshot keeps the cordon of a card that has left.
func noteMissingDevices(o document.Object, n fleet.Node) {
	for _, resource := range slices.Sorted(maps.Keys(n.CordonedDevices)) {
		for _, name := range n.CordonedDevices[resource] {
			if !hasDevice(n, resource, name) {
				o.Notef(o.LineOf("cordonedDevices"), "cordonedDevices: %s has no device %s=%s now, so that cordon closes nothing", n.ID, resource, name)
			}
		}
	}
}

func hasDevice(n fleet.Node, resource, name string) bool {
	// GPUs that have no names are numbered from 0.
	if resource == "gpu" && n.Devices[resource] == nil {
		number, err := strconv.ParseUint(name, 10, 16)
		return err == nil && int64(number) < n.Resources.GPU/1000
	}
	return slices.ContainsFunc(n.Devices[resource], func(device string) bool { return fleet.NamesDevice(resource, name, device) })
}

func readPort(r *document.Reader, item *document.Value) int {
	port, err := document.ParseInt[int](r.Item("takenPorts", item))
	r.Check(item.Line, "takenPorts", err)
	return port
}
