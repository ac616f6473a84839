package jobflags

import (
	"maps"
	"testing"
)

func TestExportedEnvironmentSelectsNoDevices(t *testing.T) {
	got := exportable([]string{
		"CUDA_HOME=/cuda", "CUDA_VISIBLE_DEVICES=1", "NVIDIA_VISIBLE_DEVICES=all", "ROCR_VISIBLE_DEVICES=1",
		"HIP_VISIBLE_DEVICES=1", "GPU_DEVICE_ORDINAL=1", "ZE_AFFINITY_MASK=1", "BERTH_GPU_INDEXES=1",
	})
	if !maps.Equal(got, map[string]string{"CUDA_HOME": "/cuda"}) {
		t.Errorf("got %v", got)
	}
}
