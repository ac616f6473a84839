package facts

import (
	"slices"
	"strconv"
	"strings"
)

const (
	cudaVisible   = "CUDA_VISIBLE_DEVICES"
	cudaOrder     = "CUDA_DEVICE_ORDER"
	rocrVisible   = "ROCR_VISIBLE_DEVICES"
	hipVisible    = "HIP_VISIBLE_DEVICES"
	deviceOrdinal = "GPU_DEVICE_ORDINAL"

	heldGPUs   = "BERTH_DEVICES_GPU"
	gpuIndexes = "BERTH_GPU_INDEXES"
)

// deviceVariables is a list and not a pattern, as switches such as Ray's
// RAY_EXPERIMENTAL_NOSET_CUDA_VISIBLE_DEVICES end in the same words.
var deviceVariables = []string{
	cudaVisible, cudaOrder, "NVIDIA_VISIBLE_DEVICES", "NV_GPU",
	rocrVisible, hipVisible, deviceOrdinal, "AMD_VISIBLE_DEVICES",
	"ZE_AFFINITY_MASK", "ONEAPI_DEVICE_SELECTOR", "SYCL_DEVICE_FILTER", "HABANA_VISIBLE_DEVICES", "HABANA_VISIBLE_MODULES", // Intel
	"TPU_VISIBLE_CHIPS", "TPU_VISIBLE_DEVICES", "NEURON_RT_VISIBLE_CORES", // Google, AWS
	"ASCEND_VISIBLE_DEVICES", "ASCEND_RT_VISIBLE_DEVICES", "MLU_VISIBLE_DEVICES", "MUSA_VISIBLE_DEVICES", // Huawei, Cambricon, Moore Threads
}

// SelectsDevices reports whether a variable tells some vendor's runtime which
// devices to use. Its value means nothing on another machine.
func SelectsDevices(variable string) bool { return slices.Contains(deviceVariables, variable) }

// GPUVariables returns the variables that keep an instance to the named GPUs, which may be none.
func (s *Source) GPUVariables(names []string) map[string]string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.gpus.variables(names)
}

// variables gives UUIDs wherever a runtime takes them. An index would be read
// anew by each process of the instance, perhaps after a lower card has gone.
func (o offer) variables(names []string) map[string]string {
	var cuda, indexes, rocr, hip []string
	if len(o.known) == 0 {
		cuda, indexes = names, names
	}
	for _, d := range o.known {
		switch {
		case !slices.Contains(names, d.name) || slices.Contains(o.shared, d.name):
		case d.card.Vendor == nvidia && o.numbered && d.seen != nil:
			cuda, indexes = append(cuda, d.uuid), append(indexes, strconv.Itoa(d.seen.index))
		case d.card.Vendor == nvidia:
			cuda, indexes = append(cuda, d.uuid), append(indexes, d.uuid)
		case d.seen != nil && d.seen.indexOnly:
			rocr = append(rocr, strconv.Itoa(d.seen.index))
		default:
			rocr = append(rocr, d.uuid)
		}
	}
	// HIP counts among the cards that ROCr leaves, and obeys CUDA's variable too.
	// Ray refuses ROCr's variable without HIP's, and HIP's unless CUDA's is the same.
	for i := range rocr {
		hip = append(hip, strconv.Itoa(i))
	}
	if len(hip) > 0 {
		cuda, indexes = hip, hip
	}

	env := map[string]string{cudaVisible: strings.Join(cuda, ",")}
	if len(names) > 0 {
		env[cudaOrder] = "PCI_BUS_ID" // or CUDA numbers devices otherwise than nvidia-smi does
		env[gpuIndexes] = strings.Join(indexes, ",")
	}
	if len(ofVendor(o.known, amd)) > 0 {
		env[rocrVisible], env[hipVisible] = strings.Join(rocr, ","), strings.Join(hip, ",")
	}
	return env
}
