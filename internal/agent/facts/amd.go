package facts

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// integratedAMD has the gfx_target_version of the graphics in Ryzen processors,
// which nobody means who asks for a GPU, and which sysfs marks in no other way.
// Ryzen AI Max and the MI300A are made to compute, and so are not here.
var integratedAMD = []uint64{80001, 90002, 90012, 100303, 100305, 100306, 100307, 110003, 110500, 110502, 110503}

// The heap types of a card's own memory: that which the CPU can reach, and the rest.
const (
	publicFrameBuffer  = 1
	privateFrameBuffer = 2
)

// readAMD reads the kernel's KFD topology. ROCm numbers its GPUs from the same
// files, and they are there without any of ROCm's tools.
func readAMD() reading {
	sys := cmp.Or(os.Getenv("HOST_SYS"), "/sys") // as for the machine's other facts
	dev := cmp.Or(os.Getenv("HOST_DEV"), "/dev")
	nodes := filepath.Join(sys, "class/kfd/kfd/topology/nodes")
	var r reading
	entries, err := os.ReadDir(nodes)
	if err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, fs.ErrPermission) {
		r.problems = append(r.problems, fmt.Sprintf("the AMD GPUs could not be read: %v", err))
	}
	slices.SortFunc(entries, func(a, b fs.DirEntry) int { return compareNumbers(a.Name(), b.Name()) })

	index := -1
	var addresses []string
	sharers := map[string]int{}
	for _, entry := range entries {
		node := filepath.Join(nodes, entry.Name())
		properties := readProperties(node)
		if properties["simd_count"] == 0 {
			continue // a CPU, or a card that this container may not use and ROCm does not count
		}
		index++
		target := properties["gfx_target_version"]
		if slices.Contains(integratedAMD, target) {
			continue
		}
		// The partitions of a card count up in the place of its PCI function.
		location := properties["location_id"]
		slot := fmt.Sprintf("%04x:%02x:%02x", properties["domain"], location>>8&0xff, location>>3&0x1f)
		pci := filepath.Join(sys, "bus/pci/devices", slot+".0")
		g := gpu{vendor: amd, index: index, memory: amdMemory(node), driver: readText(sys, "module/amdgpu/version")}
		g.model = cmp.Or(readText(pci, "product_name"), fmt.Sprintf("AMD gfx%d%x%x", target/10000, target/100%100, target%100))
		id := properties["unique_id"]
		if id != 0 {
			g.uuid = fmt.Sprintf("GPU-%016x", id)
		}
		g.files = []string{filepath.Join(dev, "kfd"), filepath.Join(dev, fmt.Sprint("dri/renderD", properties["drm_render_minor"]))}
		if offTheBus(pci) {
			g.fault = "it does not answer on the PCI bus"
		}
		r.gpus = append(r.gpus, g)
		addresses = append(addresses, fmt.Sprintf("PCI-%s.%d", slot, location&7))
		sharers[g.uuid]++
	}
	// Many Radeons have no UUID, and under some drivers a card's partitions share one.
	for i, g := range r.gpus {
		if g.uuid == "" || sharers[g.uuid] > 1 {
			r.gpus[i].uuid, r.gpus[i].indexOnly = addresses[i], true
		}
	}
	return r
}

func amdMemory(node string) (total int64) {
	banks, _ := os.ReadDir(filepath.Join(node, "mem_banks")) // gpu.memory is then left out
	for _, entry := range banks {
		bank := readProperties(filepath.Join(node, "mem_banks", entry.Name()))
		heap := bank["heap_type"]
		if heap == publicFrameBuffer || heap == privateFrameBuffer {
			total += int64(bank["size_in_bytes"])
		}
	}
	return total >> 20 << 20
}

// offTheBus finds a card that has gone without the kernel's removing it. A PCI
// read that nothing answers gives all ones.
func offTheBus(pci string) bool {
	config, err := os.Open(filepath.Join(pci, "config"))
	if err != nil {
		return false
	}
	defer config.Close()
	header := make([]byte, 16)
	_, err = io.ReadFull(config, header)
	return err == nil && bytes.Count(header, []byte{0xff}) == len(header)
}

// readProperties reads the lines "NAME NUMBER" of a directory's properties file.
func readProperties(dir string) map[string]uint64 {
	properties := map[string]uint64{}
	for line := range strings.Lines(readText(dir, "properties")) {
		name, value, _ := strings.Cut(strings.TrimSpace(line), " ")
		properties[name], _ = strconv.ParseUint(value, 10, 64)
	}
	return properties
}

// readText gives nothing for a file that cannot be read.
func readText(dir, name string) string {
	data, _ := os.ReadFile(filepath.Join(dir, name))
	return clean(string(data))
}
