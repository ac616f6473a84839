package facts

import (
	"cmp"
	"fmt"
	"slices"
)

// GPUFiles returns the device files that an instance on the named GPUs must be able
// to open. It fails if one is no longer offered, as when it left just after the placement.
func (s *Source) GPUFiles(names []string) (files []string, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.gpus.known) == 0 {
		return nil, nil // the flags are taken at their word
	}
	for _, name := range names {
		at := slices.IndexFunc(s.gpus.known, func(d device) bool { return d.name == name })
		if at < 0 {
			return nil, fmt.Errorf("gpu=%s is no longer on the node", name)
		}
		d := s.gpus.known[at]
		if !slices.Contains(s.gpus.names, name) {
			return nil, fmt.Errorf("gpu=%s is out of use: %s", name, cmp.Or(d.fault, "the agent no longer offers it"))
		}
		files = append(files, d.seen.files...)
	}
	slices.Sort(files)
	return slices.Compact(files), nil
}
