package job

import (
	"fmt"
	"maps"
	"math/big"
	"slices"
	"strconv"
	"strings"

	"github.com/berth/berth/internal/input/scalar"
)

// Resources is a request or a capacity.
type Resources struct {
	CPU    int64            `json:"cpuMillis"`       // thousandths of a core
	Memory int64            `json:"memoryBytes"`     // bytes
	GPU    int64            `json:"gpuMillis"`       // thousandths of a device
	Named  map[string]int64 `json:"named,omitempty"` // whole units of anything else
}

// The bounds keep sums over a fleet, and products of CPU and memory, from overflowing.
const (
	maxCPU    = 1_000_000_000
	maxMemory = 1 << 50
	maxGPU    = 1024 * 1000
	maxNamed  = 1 << 50
	maxNames  = 256
)

// IsZero reports whether r states nothing.
func (r Resources) IsZero() bool {
	return r.CPU == 0 && r.Memory == 0 && r.GPU == 0 && len(r.Named) == 0
}

// Set reads one quantity as people write it: cpu as 2, 0.5 or 500m; memory as
// 512Mi, 4G or 4GB; gpu as 2 or 0.25; any other name as a whole number.
func (r *Resources) Set(name, text string) error {
	text = strings.TrimSpace(text)
	var err error
	switch name {
	case "cpu":
		r.CPU, err = parseAmount(text, 1000, maxCPU, "a number of cores", "write it as 2, 0.5 or 500m")
	case "memory":
		r.Memory, err = parseMemory(text)
	case "gpu":
		r.GPU, err = parseAmount(text, 1000, maxGPU, "a number of GPUs", "write it as 2, or a share of one as 0.25")
	default:
		if err := checkResourceName(name); err != nil {
			return err
		}
		err = r.setNamed(name, text)
	}
	if err != nil {
		return &FieldError{name, err}
	}
	return nil
}

func (r *Resources) setNamed(name, text string) error {
	amount, err := parseAmount(text, 1, maxNamed, "an amount", "write a whole number such as 2")
	if err != nil {
		return err
	}
	if r.Named == nil {
		r.Named = map[string]int64{}
	}
	r.Named[name] = amount
	return nil
}

// Get returns the amount of one resource, in the unit of its field.
func (r Resources) Get(name string) int64 {
	switch name {
	case "cpu":
		return r.CPU
	case "memory":
		return r.Memory
	case "gpu":
		return r.GPU
	}
	return r.Named[name]
}

// Names lists the resources with an amount: cpu, memory, gpu, then the rest in order.
func (r Resources) Names() []string {
	names := append([]string{"cpu", "memory", "gpu"}, slices.Sorted(maps.Keys(r.Named))...)
	return slices.DeleteFunc(names, func(name string) bool { return r.Get(name) == 0 })
}

// String gives "cpu=2,memory=4Gi".
func (r Resources) String() string {
	texts := r.Names()
	for i, name := range texts {
		texts[i] = name + "=" + FormatQuantity(name, r.Get(name))
	}
	return strings.Join(texts, ",")
}

// FormatQuantity writes an amount exactly, in a form that [Resources.Set] reads.
func FormatQuantity(name string, amount int64) string {
	switch {
	case name == "cpu" || name == "gpu":
		return strconv.FormatFloat(float64(amount)/1000, 'f', -1, 64)
	case amount == 0 || name != "memory" && (amount < 1<<20 || amount%1024 != 0):
		return strconv.FormatInt(amount, 10)
	}
	for _, unit := range []struct {
		suffix string
		size   int64
	}{{"Ti", 1 << 40}, {"Gi", 1 << 30}, {"G", 1e9}, {"Mi", 1 << 20}, {"M", 1e6}, {"Ki", 1 << 10}} {
		if amount%unit.size == 0 {
			return strconv.FormatInt(amount/unit.size, 10) + unit.suffix
		}
	}
	return strconv.FormatInt(amount, 10) + "B"
}

// Check says what is wrong with the amounts or names, if anything.
func (r Resources) Check() error {
	for _, bound := range [...]struct {
		name         string
		amount, most int64
	}{{"cpu", r.CPU, maxCPU}, {"memory", r.Memory, maxMemory}, {"gpu", r.GPU, maxGPU}} {
		if bound.amount < 0 || bound.amount > bound.most {
			return fault(bound.name, "%s is not between 0 and %s",
				FormatQuantity(bound.name, bound.amount), FormatQuantity(bound.name, bound.most))
		}
	}
	if r.GPU > 1000 && r.GPU%1000 != 0 {
		return fault("gpu", "%s is neither whole devices nor a share of one; round it", FormatQuantity("gpu", r.GPU))
	}
	if len(r.Named) == 0 {
		return nil
	}
	if len(r.Named) > maxNames {
		return fmt.Errorf("there are %d named resources; the limit is %d", len(r.Named), maxNames)
	}
	for _, name := range slices.Sorted(maps.Keys(r.Named)) {
		if err := checkResourceName(name); err != nil {
			return err
		}
		amount := r.Named[name]
		if amount < 0 || amount > maxNamed {
			return fault(name, "%d is not between 0 and %d", amount, maxNamed)
		}
	}
	return nil
}

// misspellings are names that would quietly become resources that no node has.
var misspellings = map[string]string{
	"cpu": "cpu", "cpus": "cpu", "memory": "memory", "mem": "memory", "ram": "memory", "gpu": "gpu", "gpus": "gpu",
}

func checkResourceName(name string) error {
	if meant, ok := misspellings[strings.ToLower(name)]; ok {
		return fmt.Errorf("%q cannot be a named resource; did you mean the built-in %q?", name, meant)
	}
	if err := scalar.CheckName(name); err != nil {
		return fmt.Errorf("resource: %w", err)
	}
	return nil
}

// parseAmount reads an amount that is kept as a whole number of parts, scale to a unit.
// expected and advice are for its errors.
func parseAmount(text string, scale, most int64, expected, advice string) (int64, error) {
	number, ok := scalar.Number(text)
	if !ok || number.Sign() < 0 {
		return 0, fmt.Errorf("%q is not %s; %s", text, expected, advice)
	}
	number.Mul(number, big.NewRat(scale, 1))
	switch {
	case !number.IsInt():
		return 0, fmt.Errorf("%q is too fine; %s", text, advice)
	case number.Cmp(big.NewRat(most, 1)) > 0:
		return 0, fmt.Errorf("%q is past the limit of %d; %s", text, most/scale, advice)
	}
	return number.Num().Int64(), nil
}

func parseMemory(text string) (int64, error) {
	number, ok := scalar.Number(text)
	switch {
	case !ok || number.Sign() < 0:
		return 0, fmt.Errorf("%q is not a size; write it as 512Mi or 4G", text)
	case number.Sign() == 0:
		return 0, nil
	case strings.HasSuffix(text, "m"):
		return 0, fmt.Errorf("%q is thousandths of a byte; did you mean %sMi?", text, strings.TrimSuffix(text, "m"))
	case text[len(text)-1] <= '9' && number.Cmp(big.NewRat(1<<20, 1)) < 0:
		return 0, fmt.Errorf("%q is only bytes; add a unit, as in %sMi or %sGi", text, text, text)
	case number.Cmp(big.NewRat(maxMemory, 1)) > 0:
		return 0, fmt.Errorf("%q is past the limit of %s", text, FormatQuantity("memory", maxMemory))
	}
	bytes := new(big.Int).Quo(number.Num(), number.Denom()).Int64()
	if !number.IsInt() {
		bytes++
	}
	return bytes, nil
}
