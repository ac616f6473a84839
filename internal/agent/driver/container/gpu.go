package container

import (
	"fmt"
	"strings"

	"github.com/opencontainers/runtime-spec/specs-go"
	"tags.cncf.io/container-device-interface/pkg/cdi"
	cdispecs "tags.cncf.io/container-device-interface/specs-go"
)

// gpuEdits returns an otherwise empty spec with the devices, libraries and hooks of an instance's GPUs, and of no others.
func (d *Driver) gpuEdits(r request) (*specs.Spec, error) {
	spec := &specs.Spec{Process: &specs.Process{}, Linux: &specs.Linux{}}
	if len(r.CDIDevices) > 0 {
		// Read each time, as the files are made anew when the driver is upgraded.
		options := []cdi.Option{cdi.WithAutoRefresh(false)}
		if d.cdiDirs != nil {
			options = append(options, cdi.WithSpecDirs(d.cdiDirs...))
		}
		known, err := cdi.NewCache(options...)
		if err != nil {
			return nil, err
		}
		missing, err := known.InjectDevices(spec, r.CDIDevices...)
		if len(missing) > 0 {
			return nil, fmt.Errorf("no CDI file on the node describes %s; install nvidia-container-toolkit, and run 'nvidia-ctk cdi generate --output /etc/cdi/nvidia.yaml'",
				strings.Join(missing, ", "))
		} else if err != nil {
			return nil, fmt.Errorf("a CDI file on the node is out of date; generate it again: %w", err)
		}
	}
	// AMD's cards need only their files, as ROCm is all in the image.
	files := cdi.ContainerEdits{ContainerEdits: &cdispecs.ContainerEdits{}}
	for _, path := range r.DeviceFiles {
		files.DeviceNodes = append(files.DeviceNodes, &cdispecs.DeviceNode{Path: path})
	}
	if err := files.Apply(spec); err != nil {
		return nil, err
	}
	for i := range spec.Linux.Devices {
		// runc mounts each from the node, with the owner that it has there.
		spec.Linux.Devices[i].UID, spec.Linux.Devices[i].GID = nil, nil
	}
	return spec, nil
}
