package facts

import (
	"fmt"
	"slices"
	"strings"

	"github.com/berth/berth/internal/input/scalar"
)

// ParseDevices reads the values of a --device flag, and returns the names for each resource.
// A name belongs to the last resource before it, so gpu=2,3 and gpu=2,gpu=3 are the same.
func ParseDevices(values []string) (map[string][]string, error) {
	devices := map[string][]string{}
	for _, value := range values {
		resource := ""
		for name := range strings.SplitSeq(value, ",") {
			if before, after, ok := strings.Cut(name, "="); ok {
				resource, name = clean(before), after
			}
			name = clean(name)
			if resource == "" || name == "" {
				return nil, fmt.Errorf("%q lacks a resource or a device's name; write it as gpu=3 or board=rpi-a,rpi-b", value)
			}
			if strings.Contains(name, "=") {
				return nil, fmt.Errorf("%s: the name %q has an equals sign; put a comma between devices, as in gpu=3,board=rpi-a", resource, name)
			}
			if err := scalar.CheckValue(name); err != nil {
				return nil, fmt.Errorf("%s: %w", resource, err)
			}
			if slices.Contains(devices[resource], name) {
				return nil, fmt.Errorf("%s: the name %q is given twice; name each device once", resource, name)
			}
			devices[resource] = append(devices[resource], name)
		}
	}
	return devices, nil
}
