package facts

import (
	"context"
	"fmt"
	"net"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"github.com/klauspost/cpuid/v2"
	"github.com/shirou/gopsutil/v4/host"
	"github.com/shirou/gopsutil/v4/mem"

	"github.com/berth/berth/fleet"
	"github.com/berth/berth/internal/input/scalar"
	"github.com/berth/berth/job"
)

// features are those that people build for, under the names of /proc/cpuinfo.
// All of a modern CPU's would bury a node's other attributes.
var features = map[string]cpuid.FeatureID{
	"sse4_2": cpuid.SSE42, "avx": cpuid.AVX, "avx2": cpuid.AVX2, "fma": cpuid.FMA3, "aes": cpuid.AESNI, "sha_ni": cpuid.SHA,
	"avx512f": cpuid.AVX512F, "avx512bw": cpuid.AVX512BW, "avx512vl": cpuid.AVX512VL, "avx512_vnni": cpuid.AVX512VNNI,
	"avx512_bf16": cpuid.AVX512BF16, "avx512_fp16": cpuid.AVX512FP16,
	"amx_tile": cpuid.AMXTILE, "amx_bf16": cpuid.AMXBF16, "amx_int8": cpuid.AMXINT8,
	"vmx": cpuid.VMX, "svm": cpuid.SVM, "asimd": cpuid.ASIMD, "sve": cpuid.SVE,
}

// Detects reports whether agents find an attribute of this name by themselves.
func Detects(name string) bool {
	switch name {
	case "host.name", "os.name", "os.kernel", "os.distribution", "os.release", "cpu.arch", "cpu.model", "cpu.cores", "memory.total",
		"gpu.count", "gpu.vendor", "gpu.driver", "gpu.memory", "gpu.model":
		return true
	}
	feature, ofCPU := strings.CutPrefix(name, "cpu.")
	_, known := features[feature]
	return ofCPU && known || strings.HasPrefix(name, fleet.GPUUUIDPrefix)
}

type machine struct {
	host       string
	addresses  []string
	capacity   job.Resources
	attributes attributeList
}

// detected leaves out a fact that is missing, or that its type cannot read.
func (l *attributeList) detected(name, value string, t fleet.Type) {
	if clean(value) != "" {
		_ = l.add(name, value, t)
	}
}

func detectMachine(ctx context.Context) (machine, error) {
	memory, err := mem.VirtualMemoryWithContext(ctx)
	if err != nil {
		return machine{}, fmt.Errorf("reading the size of memory: %w", err)
	}
	name, _ := os.Hostname() // a node can do without
	found := addresses()
	m := machine{host: reachableAs(name, found), addresses: slices.Compact(slices.Sorted(slices.Values(found)))}
	m.capacity = job.Resources{CPU: int64(runtime.NumCPU()) * 1000, Memory: int64(memory.Total) >> 20 << 20}
	m.capacity = confine(m.capacity, os.DirFS("/"))

	// Each of these is empty if it cannot be read.
	kernel, _ := host.KernelVersionWithContext(ctx)
	arch, _ := host.KernelArch()
	distribution, _, release, _ := host.PlatformInformationWithContext(ctx)
	a := &m.attributes
	a.detected("host.name", name, fleet.String)
	a.detected("os.name", runtime.GOOS, fleet.String)
	a.detected("os.kernel", kernel, fleet.Version)
	a.detected("os.distribution", distribution, fleet.String)
	a.detected("os.release", release, fleet.Version)
	a.detected("cpu.arch", arch, fleet.String)
	a.detected("cpu.model", cpuid.CPU.BrandName, fleet.String)
	a.detected("cpu.cores", strconv.Itoa(runtime.NumCPU()), fleet.Number)
	a.detected("memory.total", job.FormatQuantity("memory", m.capacity.Memory), fleet.Number)
	for name, feature := range features {
		if cpuid.CPU.Has(feature) {
			a.detected("cpu."+name, "true", fleet.String)
		}
	}
	return m, nil
}

// reachableAs is what a gang's other members are told to dial.
func reachableAs(hostName string, addresses []string) string {
	switch {
	case scalar.IsHostName(hostName):
		return hostName
	case len(addresses) > 0:
		return addresses[0] // a network card comes before the bridges that are made later
	default:
		return ""
	}
}

// addresses leaves out loopback and link-local ones, which would name every node.
func addresses() []string {
	all, _ := net.InterfaceAddrs() // a node can do without
	var found []string
	for _, address := range all {
		if network, ok := address.(*net.IPNet); ok && network.IP.IsGlobalUnicast() {
			found = append(found, network.IP.String())
		}
	}
	return found
}
