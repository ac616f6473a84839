package read

import (
	"bytes"
	"fmt"
	"regexp"

	"github.com/berth/berth/fleet"
	"github.com/berth/berth/internal/files"
	"github.com/berth/berth/internal/kube"
)

// maxObject bounds what is in memory at once. Kubernetes stores no object past 1.5 MiB.
const maxObject = 32 << 20

var errHugeObject = fmt.Errorf("an object is past the limit of %d MiB, which Kubernetes never writes", maxObject>>20)

// objectFunc takes one object's JSON, the kind that its list implies, and its first line.
type objectFunc func(data []byte, kind string, line int) error

// Objects reads a file of which IsKubernetes is true: JSON or YAML, with lists or several documents.
func Objects(f *files.File, role kube.Role) (*kube.Objects, error) {
	objects := kube.NewObjects(role)
	add := func(data []byte, kind string, line int) error {
		if err := objects.Add(data, kind); err != nil {
			return f.Wrap(line, err)
		}
		return nil
	}
	text := f.Stream()
	start, _ := text.Peek(files.SampleSize)
	eachObject := eachYAMLObject
	if isJSON(f, start) {
		eachObject = eachJSONObject
	}
	if err := eachObject(f, text, add); err != nil {
		return nil, err
	}
	notes, err := objects.Finish()
	for _, note := range notes {
		f.Notef(0, "%s", note)
	}
	if err != nil {
		return nil, f.Wrap(0, err)
	}
	return objects, nil
}

var jsonStart = regexp.MustCompile(`\A\s*(?:\[\s*)?\{\s*"`)

func isJSON(f *files.File, start []byte) bool {
	opensCollection := bytes.IndexAny(bytes.TrimSpace(start), "{[") == 0
	return jsonStart.Match(start) || f.Extension() == ".json" && opensCollection
}

// Nodes reads a dump as far as Berth's own nodes can hold it.
func Nodes(f *files.File) ([]fleet.Node, error) {
	objects, err := Objects(f, kube.Dump)
	if err != nil {
		return nil, err
	}
	var nodes []fleet.Node
	var remarks kube.Remarks
	for _, n := range objects.Nodes {
		node := n.Plain()
		team := n.Dedication()
		if team != "" {
			node.Attributes = append(node.Attributes, fleet.Attribute{Name: fleet.Dedicated, Value: team})
			remarks.Add("Node "+n.Name, "is tainted, so it takes only jobs with --tolerate "+team)
		}
		nodes = append(nodes, node)
	}
	for _, line := range remarks.Lines() {
		f.Notef(0, "%s", line)
	}
	if len(objects.Pods) > 0 {
		f.Notef(0, "only the nodes are read, and not the pods")
	}
	return nodes, nil
}
