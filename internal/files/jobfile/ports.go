package jobfile

import (
	"fmt"
	"maps"
	"slices"

	"github.com/berth/berth/internal/files/document"
	"github.com/berth/berth/job"
)

var ports = document.Codec[map[string]int]{Read: readPorts, Write: writePorts}

// readPorts takes a list of what --port takes, a map of numbers, or a list with maps in it, which is how YAML reads [db: 5432].
func readPorts(o document.Object, key string) (numbers map[string]int) {
	add := func(line int, text string) {
		name, number, err := job.ParsePort(text)
		o.Check(line, key, err)
		if _, isKnown := numbers[name]; isKnown {
			o.Failf(line, "ports: %q is given twice; drop one", name)
		}
		if numbers == nil {
			numbers = map[string]int{}
		}
		numbers[name] = number
	}
	for _, item := range o.List(key) {
		if item.Kind != document.MapKind {
			add(item.Line, o.Item(key, item))
			continue
		}
		for _, e := range item.Entries {
			number := o.Scalar("ports: "+e.Key, e.Value)
			if number == "" || number == "0" {
				add(e.Value.Line, e.Key)
			} else {
				add(e.Value.Line, e.Key+"="+number)
			}
		}
	}
	return numbers
}

func writePorts(numbers map[string]int) *document.Value {
	texts := slices.Sorted(maps.Keys(numbers))
	for i, name := range texts {
		if numbers[name] != job.AnyPort {
			texts[i] = fmt.Sprintf("%s=%d", name, numbers[name])
		}
	}
	return document.Words.Write(texts)
}
