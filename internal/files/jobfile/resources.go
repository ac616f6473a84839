package jobfile

import (
	"maps"
	"slices"
	"strings"

	"github.com/berth/berth/internal/files"
	"github.com/berth/berth/internal/files/document"
	"github.com/berth/berth/job"
)

// UnderResources is the hint for an amount that stands outside resources.
const UnderResources = "it goes under resources, as in resources: {cpu: 2, memory: 4Gi}"

// Resources is a job's request or a node's capacity.
var Resources = document.Codec[job.Resources]{Read: readResources, Write: writeResources}

func readResources(o document.Object, key string) job.Resources {
	var resources job.Resources
	for _, e := range o.Pairs(key, "cpu: 2, memory: 4Gi") {
		if e.Key == "requests" || e.Key == "limits" {
			o.Failf(e.Line, "resources has no %s; list the amounts straight under it, as in {cpu: 2, memory: 4Gi}", e.Key)
		}
		o.CheckDecimalComma(key, e)
		amount := o.Scalar(key+": "+e.Key, e.Value)
		o.Check(e.Line, key, resources.Set(files.Normalize(e.Key), amount))
	}
	return resources
}

func writeResources(r job.Resources) *document.Value {
	if r.IsZero() {
		return nil
	}
	v := document.NewMap()
	for _, name := range [...]string{"cpu", "memory", "gpu"} {
		if r.Get(name) != 0 {
			v.Set(name, writeAmount(name, r.Get(name)))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(r.Named)) {
		v.Set(name, writeAmount(name, r.Named[name]))
	}
	return v
}

// writeAmount gives a number, or text if the amount has a unit.
func writeAmount(name string, amount int64) *document.Value {
	text := job.FormatQuantity(name, amount)
	if strings.ContainsAny(text, "BKMGT") {
		return document.NewText(text)
	}
	return document.NewLiteral(text)
}
