package facts

import (
	"slices"
	"strconv"
	"strings"
)

// CDIDevices names the NVIDIA cards among some GPUs as the Container Device Interface does. It goes by
// UUID wherever that is known, as the indexes in a CDI file are those of the day when it was made.
func (s *Source) CDIDevices(names []string) (devices []string) {
	const kind = "nvidia.com/gpu="
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.gpus.known) == 0 {
		for _, name := range names {
			devices = append(devices, kind+name)
		}
	}
	for _, d := range s.gpus.known {
		if d.card.Vendor == nvidia && slices.Contains(names, d.name) && !slices.Contains(s.gpus.shared, d.name) {
			devices = append(devices, kind+d.uuid)
		}
	}
	return devices
}

// Renumbered returns those of [Source.GPUVariables] that differ in a container, which has only its own GPUs
// and counts them from 0. An instance's record keeps the node's numbers, which are what [holder] reads.
func Renumbered(variables map[string]string) map[string]string {
	changed := map[string]string{}
	for _, name := range []string{cudaVisible, gpuIndexes, rocrVisible} {
		words := strings.Split(variables[name], ",")
		if !slices.ContainsFunc(words, isIndex) {
			continue
		}
		for i, word := range words {
			if isIndex(word) {
				words[i] = strconv.Itoa(i)
			}
		}
		changed[name] = strings.Join(words, ",")
	}
	return changed
}
