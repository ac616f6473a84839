package gpupack

import "encoding/binary"

const (
	// GPU is the name of the one resource whose devices can be shared.
	GPU = "gpu"
	// wholeGPU is one device, in the thousandths that amounts of GPU are in.
	wholeGPU = 1000
)

// Size is an amount of CPU and of memory.
type Size struct{ CPU, Memory int64 }

// holds reports whether s has room for need. Asking for none of a resource
// succeeds even where it is overdrawn.
func (s Size) holds(need Size) bool {
	return (need.CPU == 0 || s.CPU >= need.CPU) && (need.Memory == 0 || s.Memory >= need.Memory)
}

// Amount is some of one resource.
type Amount struct {
	Name  string
	Units int64
}

// Need is all that one instance asks for.
type Need struct {
	Size
	// Extras are GPU, if any, and then the named resources.
	Extras []Amount
}

// Lead is the resource that a request is after: GPU, else its first named one,
// else CPU, else memory.
func (n *Need) Lead() Amount {
	switch {
	case len(n.Extras) > 0:
		return n.Extras[0]
	case n.CPU > 0:
		return Amount{"cpu", n.CPU}
	}
	return Amount{"memory", n.Memory}
}

func unitsOf(amounts []Amount, name string) int64 {
	for _, a := range amounts {
		if a.Name == name {
			return a.Units
		}
	}
	return 0
}

// splitGPU says how many devices an amount of GPU takes, and how much of each.
func splitGPU(units int64) (devices, each int64) {
	return (units + wholeGPU - 1) / wholeGPU, min(units, wholeGPU)
}

func appendInt(key []byte, x int64) []byte { return binary.AppendUvarint(key, uint64(x)) }

func appendSize(key []byte, s Size) []byte { return appendInt(appendInt(key, s.CPU), s.Memory) }

func appendAmounts(key []byte, amounts []Amount) []byte {
	for _, a := range amounts {
		key = appendInt(key, int64(len(a.Name)))
		key = append(key, a.Name...)
		key = appendInt(key, a.Units)
	}
	return key
}
