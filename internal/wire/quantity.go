package wire

import (
	"hash/maphash"
	"maps"
	"slices"
	"sync/atomic"

	"github.com/berth/berth/job"
)

// EncodeQuantities writes resources as people do: {"cpu": "0.5", "memory": "4Gi"}.
func EncodeQuantities(r job.Resources) map[string]string {
	if r.IsZero() {
		return nil
	}
	texts := map[string]string{}
	for name, amount := range r.Named {
		texts[name] = job.FormatQuantity(name, amount)
	}
	for _, name := range [...]string{"cpu", "memory", "gpu"} {
		if amount := r.Get(name); amount != 0 {
			texts[name] = job.FormatQuantity(name, amount)
		}
	}
	return texts
}

// DecodeQuantities undoes EncodeQuantities.
func DecodeQuantities(texts map[string]string) (job.Resources, error) {
	cpu, memory, gpu := builtIn(texts, "cpu"), builtIn(texts, "memory"), builtIn(texts, "gpu")
	if min(cpu, 1)+min(memory, 1)+min(gpu, 1) == int64(len(texts)) {
		return job.Resources{CPU: cpu, Memory: memory, GPU: gpu}, nil
	}
	var r job.Resources
	for _, name := range slices.Sorted(maps.Keys(texts)) {
		if err := r.Set(name, texts[name]); err != nil {
			return r, &job.FieldError{Field: "resources", Err: err}
		}
	}
	return r, nil
}

// recent remembers quantities of the built-in resources. The same few recur, and
// reading them exactly costs more than placing the job does.
var (
	recent     [2048]atomic.Pointer[parsed]
	recentSeed = maphash.MakeSeed()
)

type quantity struct{ name, text string }

type parsed struct {
	quantity quantity
	amount   int64
}

// builtIn gives 0 for a quantity that is absent, wrong or too long to keep.
func builtIn(texts map[string]string, name string) int64 {
	q := quantity{name, texts[name]}
	if q.text == "" || len(q.text) > 32 {
		return 0
	}
	slot := &recent[maphash.Comparable(recentSeed, q)%uint64(len(recent))]
	if known := slot.Load(); known != nil && known.quantity == q {
		return known.amount
	}
	var r job.Resources
	if r.Set(name, q.text) != nil {
		return 0
	}
	slot.Store(&parsed{q, r.Get(name)})
	return r.Get(name)
}
