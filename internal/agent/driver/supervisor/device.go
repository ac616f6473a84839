package supervisor

import (
	"os"
	"slices"
	"syscall"
)

// joinGroupsOf adds the groups that the account needs to open some device files.
// Root's group is never one, as it opens far more than a card.
func (a *account) joinGroupsOf(files []string) {
	const groupMayOpen, allMayOpen = 0o060, 0o006
	for _, file := range files {
		info, err := os.Stat(file)
		if err != nil {
			continue // no group would help, and the GPU's runtime will say what it misses
		}
		group := int(info.Sys().(*syscall.Stat_t).Gid)
		needed := info.Mode()&groupMayOpen == groupMayOpen && info.Mode()&allMayOpen != allMayOpen
		if needed && group != 0 && !slices.Contains(a.groups, group) {
			a.groups = append(a.groups, group)
		}
	}
}
