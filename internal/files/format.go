package files

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"go.yaml.in/yaml/v3"
)

// SampleSize is how much of a file's start decides its encoding and its format.
const SampleSize = 64 << 10

var (
	documentStart  = regexp.MustCompile(`\A(?:\s|#.*\n)*(?:[{\[]|---\s|-\s)|(?m:^ *(?:nodes|types|running|apiVersion|command):(?:\s|$))`)
	kubernetesLine = regexp.MustCompile(`(?m)^(?:- +)?(?:apiVersion|items|kind):(?:\s|$)`)
)

func sample(text string) string { return text[:min(len(text), SampleSize)] }

// Extension is that of the file's name, in lower case and with its dot.
func (f *File) Extension() string { return strings.ToLower(filepath.Ext(f.Name)) }

// IsTable tells CSV and workbooks from YAML and JSON.
func (f *File) IsTable() bool {
	if f.Workbook != nil {
		return true
	}
	if f.IsStreamed() {
		return false
	}
	switch f.Extension() {
	case ".csv", ".tsv":
		return true
	case ".yaml", ".yml", ".json", ".jsonl":
		return false
	}
	return !documentStart.MatchString(sample(f.Text))
}

// IsKubernetes reports whether the file holds Kubernetes objects. Only the
// outermost keys count, since a job's command may hold a manifest.
func (f *File) IsKubernetes() bool {
	if f.IsStreamed() || startsAsKubernetes(f.Text) {
		return true
	}
	if len(f.Text) > StreamAbove || !strings.Contains(f.Text, "apiVersion") {
		return false
	}
	// The file may be indented, or in YAML's flow style, and then only a parser can tell.
	decoder := yaml.NewDecoder(strings.NewReader(f.Text))
	for {
		var document yaml.Node
		if decoder.Decode(&document) != nil {
			return false
		}
		if hasAPIVersion(&document) {
			return true
		}
	}
}

func hasAPIVersion(n *yaml.Node) bool {
	if n.Kind != yaml.MappingNode {
		return slices.ContainsFunc(n.Content, hasAPIVersion)
	}
	for pair := range slices.Chunk(n.Content, 2) {
		if pair[0].Value == "apiVersion" {
			return true
		}
	}
	return false
}

func startsAsKubernetes(text string) bool {
	text = sample(text)
	text = text[len(toolMessages.FindString(text)):]
	if kubectlFailure.MatchString(text) {
		return true
	}
	decoder := jsontext.NewDecoder(strings.NewReader(text))
	if decoder.PeekKind() == '[' {
		_, _ = decoder.ReadToken() // PeekKind has seen that it is there
	}
	first, _ := decoder.ReadToken()
	if first.Kind() != '{' {
		return kubernetesLine.MatchString(text)
	}
	for decoder.PeekKind() == '"' {
		name, err := decoder.ReadToken()
		if err != nil {
			return false
		}
		switch name.String() {
		case "apiVersion", "items", "kind":
			return true
		}
		if decoder.SkipValue() != nil {
			return false
		}
	}
	return false
}
