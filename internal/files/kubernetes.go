package files

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/text/transform"

	"github.com/berth/berth/fleet"
	"github.com/berth/berth/internal/kube"
)

const (
	// mostUnstreamed is the largest Kubernetes file that is read whole, and so
	// gets the same mending of its encoding as Berth's own files.
	mostUnstreamed = 4 << 20
	// mostObject bounds what is in memory at once. Kubernetes stores no object past 1.5 MiB.
	mostObject = 32 << 20
	sniffed    = 64 << 10
)

var kubernetesLine = regexp.MustCompile(`(?m)^(?:- +)?(?:apiVersion|items|kind):(?:\s|$)`)

// startsKubernetes looks only at the outermost keys: a job's command may hold a manifest.
func startsKubernetes(text string) bool {
	text = text[:min(len(text), sniffed)]
	text = text[len(toolMessages.FindString(text)):]
	if kubectlFailure.MatchString(text) {
		return true
	}
	decoder := jsontext.NewDecoder(strings.NewReader(text))
	if decoder.PeekKind() == '[' {
		_, _ = decoder.ReadToken()
	}
	if token, _ := decoder.ReadToken(); token.Kind() != '{' {
		return kubernetesLine.MatchString(text)
	}
	for decoder.PeekKind() == '"' {
		if name, err := decoder.ReadToken(); err != nil {
			return false
		} else if key := name.String(); key == "apiVersion" || key == "items" || key == "kind" {
			return true
		}
		if decoder.SkipValue() != nil {
			return false
		}
	}
	return false
}

// streamed returns the UTF-8 text of a large file that starts with head, or nil
// if it is not a Kubernetes file.
func streamed(head []byte, rest io.Reader) *bufio.Reader {
	decoded := func(r io.Reader) *bufio.Reader {
		if e, name := encodingOf(head, true); name != "utf-8" { // Kubernetes' tools write nothing narrower
			r = transform.NewReader(r, e.NewDecoder())
		}
		text := bufio.NewReaderSize(r, sniffed)
		if start, _ := text.Peek(len(byteOrderMark)); string(start) == byteOrderMark {
			_, _ = text.Discard(len(start))
		}
		return text
	}
	if start, _ := decoded(bytes.NewReader(head)).Peek(sniffed); !startsKubernetes(string(start)) {
		return nil
	}
	return decoded(io.MultiReader(bytes.NewReader(head), rest))
}

// IsKubernetes reports whether the file holds Kubernetes' objects.
func (f *File) IsKubernetes() bool {
	if f.stream != nil || startsKubernetes(f.text) {
		return true
	}
	if len(f.text) > mostUnstreamed || !strings.Contains(f.text, "apiVersion") {
		return false
	}
	documents, _ := f.parse() // it is indented, or in YAML's flow style
	return slices.ContainsFunc(documents, func(document *value) bool {
		return slices.ContainsFunc(append([]*value{document}, document.items...), func(v *value) bool { return v.find("apiVersion") != nil })
	})
}

// Kubernetes reads a file of which IsKubernetes is true: JSON or YAML, with lists or several documents.
func (f *File) Kubernetes(role kube.Role) (*kube.Objects, error) {
	objects, text := kube.NewObjects(role), f.stream
	if text == nil {
		text = bufio.NewReaderSize(strings.NewReader(f.text), sniffed)
	}
	text = f.withoutMessages(text)
	add := func(data []byte, kind string, line int) error {
		if err := objects.Add(data, kind); err != nil {
			return &Error{f.name, line, err}
		}
		return nil
	}
	read := f.eachYAMLObject
	if start, _ := text.Peek(sniffed); f.isJSON(start) {
		read = f.eachJSONObject
	}
	if err := read(text, add); err != nil {
		return nil, err
	}
	notes, err := objects.Finish()
	for _, note := range notes {
		f.note(0, "%s", note)
	}
	if err != nil {
		return nil, &Error{File: f.name, Err: err}
	}
	return objects, nil
}

var jsonStart = regexp.MustCompile(`\A\s*(?:\[\s*)?\{\s*"`)

func (f *File) isJSON(start []byte) bool {
	return jsonStart.Match(start) || f.extension() == ".json" && bytes.IndexAny(bytes.TrimSpace(start), "{[") == 0
}

// objectFunc takes one object's JSON, the kind that its list implies, and its first line.
type objectFunc func(data []byte, kind string, line int) error

var errCutShort = errors.New("the file ends too soon; it is cut short, so save it again")

// kubernetesNodes is a dump as far as Berth's own nodes can hold it.
func (f *File) kubernetesNodes() (s fleet.Snapshot, _ error) {
	objects, err := f.Kubernetes(kube.Dump)
	if err != nil {
		return s, err
	}
	var remarks kube.Remarks
	for _, n := range objects.Nodes {
		node := n.Plain()
		if team := n.Dedication(); team != "" {
			node.Attributes = append(node.Attributes, fleet.Attribute{Name: fleet.Dedicated, Value: team})
			remarks.Add("Node "+n.Name, "is tainted, so it takes only jobs with --tolerate "+team)
		}
		s.Nodes = append(s.Nodes, node)
	}
	for _, line := range remarks.Lines() {
		f.note(0, "%s", line)
	}
	if len(objects.Pods) > 0 {
		f.note(0, "only the nodes are read, and not the pods")
	}
	return s, nil
}
