package facts

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

const kfdNodes = "class/kfd/kfd/topology/nodes/"

func (b *box) sysfs(path, text string) {
	path = filepath.Join(os.Getenv("HOST_SYS"), path)
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		b.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
		b.Fatal(err)
	}
}

// kfdNode adds a GPU as the kernel shows it, after the CPU that is node 0.
func (b *box) kfdNode(node, target, bus, partition int, id uint64) {
	b.sysfs(kfdNodes+"0/properties", "cpu_cores_count 64\nsimd_count 0\nlocation_id 0\n")
	b.sysfs(fmt.Sprint(kfdNodes, node, "/properties"), fmt.Sprintf(
		"cpu_cores_count 0\nsimd_count 416\ngfx_target_version %d\nvendor_id 4098\nlocation_id %d\ndomain 0\nlocal_mem_size 0\nunique_id %d\ndrm_render_minor %d\n",
		target, bus<<8|partition, id, 127+node))
	b.sysfs(fmt.Sprint(kfdNodes, node, "/mem_banks/0/properties"), "heap_type 1\nsize_in_bytes 68702699520\nflags 0\nwidth 4096\n")
}

// threeInstincts has node numbers that sort otherwise as text.
func threeInstincts(t *testing.T) *box {
	b := newBox(t)
	b.kfdNode(8, 90010, 0x03, 0, 0xa)
	b.kfdNode(9, 90010, 0x43, 0, 0xb)
	b.kfdNode(10, 90010, 0xc3, 0, 0xf980f88ef31631a2)
	return b
}

const instinct0, instinct1, instinct2 = "0=amd:GPU-000000000000000a", "1=amd:GPU-000000000000000b", "2=amd:GPU-f980f88ef31631a2"

func TestAMDCardsAreOfferedAndLost(t *testing.T) {
	b := threeInstincts(t)
	b.sysfs("module/amdgpu/version", "6.10.5\n")
	got := gpuFacts(b.start(Flags{}))
	if got != "gpu.count:NUMBER=3 gpu.driver:VERSION=6.10.5 gpu.memory:NUMBER=65520Mi gpu.model:STRING=AMD gfx90a gpu.vendor:STRING=amd" {
		t.Errorf("got %s", got)
	}
	b.offers(instinct0 + " " + instinct1 + " " + instinct2)
	want := map[string]string{
		rocrVisible: "GPU-000000000000000b,GPU-f980f88ef31631a2", hipVisible: "0,1", cudaVisible: "0,1", gpuIndexes: "0,1", cudaOrder: "PCI_BUS_ID",
	}
	if diff := cmp.Diff(want, b.source.GPUVariables([]string{"1", "2"})); diff != "" {
		t.Error(diff)
	}
	if diff := cmp.Diff(map[string]string{rocrVisible: "", hipVisible: "", cudaVisible: ""}, b.source.GPUVariables(nil)); diff != "" {
		t.Error(diff)
	}

	files, err := b.source.GPUFiles([]string{"1", "2"})
	if got := strings.Join(files, " "); err != nil || got != "/dev/dri/renderD136 /dev/dri/renderD137 /dev/kfd" {
		t.Errorf("a job on two cards must open %s: %v", got, err)
	}

	b.launch("2") // its CUDA_VISIBLE_DEVICES=0 is no claim on the first card
	b.sysfs("bus/pci/devices/0000:43:00.0/config", strings.Repeat("\xff", 64))
	b.offers(instinct0+" "+instinct2, "gpu=1 (GPU-000000000000000b) is out of use: it does not answer")
	if err := os.RemoveAll(filepath.Join(os.Getenv("HOST_SYS"), kfdNodes, "9")); err != nil {
		t.Fatal(err)
	}
	b.offers(instinct0+" "+instinct2, "no longer shows it", "gpu=2 is its 1")
}

func TestAgentsOwnAMDVariables(t *testing.T) {
	for variables, want := range map[string]string{
		"ROCR_VISIBLE_DEVICES=":                          "",
		"ROCR_VISIBLE_DEVICES=GPU-F980,0":                instinct0 + " " + instinct2,
		"ROCR_VISIBLE_DEVICES=2,1 HIP_VISIBLE_DEVICES=0": instinct2,
		"HIP_VISIBLE_DEVICES=1 CUDA_VISIBLE_DEVICES=0":   instinct1,
		"CUDA_VISIBLE_DEVICES=2":                         instinct2,
		"GPU_DEVICE_ORDINAL=0":                           instinct0,
	} {
		t.Run(variables, func(t *testing.T) {
			b := threeInstincts(t)
			for entry := range strings.FieldsSeq(variables) {
				name, value, _ := strings.Cut(entry, "=")
				t.Setenv(name, value)
			}
			b.start(Flags{})
			b.offers(want)
		})
	}
}

func TestAMDCardsWithoutAUUIDOfTheirOwnGoByIndex(t *testing.T) {
	b := newBox(t)
	b.kfdNode(1, 100306, 0x01, 0, 0) // a Ryzen's graphics, which ROCm counts and nobody wants
	b.kfdNode(2, 90402, 0x05, 0, 7)
	b.kfdNode(3, 90402, 0x05, 1, 7)
	b.kfdNode(4, 90402, 0x06, 0, 0)
	for _, bus := range []string{"05", "06"} {
		b.sysfs("bus/pci/devices/0000:"+bus+":00.0/product_name", "AMD Instinct MI300X OAM\n")
	}
	if got := pick(b.start(Flags{}), "gpu.model"); got != "gpu.model:STRING=AMD Instinct MI300X OAM" {
		t.Errorf("got %s", got)
	}
	b.offers("1=amd:1 2=amd:2 3=amd:3")
	b.launch("2")
	if err := os.RemoveAll(filepath.Join(os.Getenv("HOST_SYS"), kfdNodes, "1")); err != nil {
		t.Fatal(err)
	}
	b.offers("1=amd:0 2=amd:1", "gpu=3 (PCI-0000:06:00.0) is out of use until an instance ends", "keep their names")
}

func TestNodeOffersOneVendorsCards(t *testing.T) {
	b := newBox(t)
	b.smi("a")
	b.kfdNode(1, 110000, 0x03, 0, 0xb)
	b.start(Flags{})
	b.offers("0=GPU-a", "give --device gpu=0 or --device gpu=1")
	if got, set := b.source.GPUVariables([]string{"0"})[rocrVisible]; got != "" || !set {
		t.Error("a job on the NVIDIA card can see the AMD one")
	}
	b.start(Flags{Devices: []string{"gpu=1"}})
	b.offers(instinct1)
}
