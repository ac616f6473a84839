package facts

import (
	"slices"
	"strconv"
	"strings"
)

// holder is a running instance with GPUs.
//
// One that was given UUIDs reaches just the devices that it holds. One that was
// given indexes reaches whichever cards have them now. Those are the instances
// of earlier releases, those started before any card was detected, and those on
// AMD cards without a UUID.
type holder struct {
	names []string // what the server has it down for
	words []string // what its runtime was told
	// vendor is empty where either vendor's runtime would obey the words.
	vendor string
}

// holdersOf reads the instances' variables, which their records keep across restarts.
func holdersOf(environments []map[string]string) []holder {
	var holders []holder
	for _, env := range environments {
		if env[heldGPUs] == "" {
			continue
		}
		h := holder{names: strings.Split(env[heldGPUs], ","), words: strings.Split(env[cudaVisible], ",")}
		if env[rocrVisible] != "" && env[gpuIndexes] != "" {
			h.words, h.vendor = strings.Split(env[rocrVisible], ","), amd
		}
		holders = append(holders, h)
	}
	return holders
}

func heldNames(holders []holder) []string {
	var names []string
	for _, h := range holders {
		names = append(names, h.names...)
	}
	return names
}

func (h holder) hasIndexes() bool { return slices.ContainsFunc(h.words, isIndex) }

func (h holder) reaches(d device) bool {
	if d.seen == nil || h.vendor != "" && h.vendor != d.card.Vendor {
		return false
	}
	return slices.ContainsFunc(h.words, func(word string) bool {
		if isIndex(word) {
			return word == strconv.Itoa(d.seen.index)
		}
		return d.matches(word)
	})
}

// reachedUnheld names the devices that the server could take for free while an instance may be using them.
func reachedUnheld(devices []device, holders []holder, busy []string) []string {
	// Work on a card that nobody holds shows that indexes changed before the
	// agent first saw them. Then no busy card is sure to be its holder's.
	held := heldNames(holders)
	misnumbered := slices.ContainsFunc(devices, func(d device) bool { return slices.Contains(busy, d.uuid) && !slices.Contains(held, d.name) })

	var names []string
	for _, d := range devices {
		reached := slices.ContainsFunc(holders, func(h holder) bool { return h.reaches(d) && !slices.Contains(h.names, d.name) })
		if reached || misnumbered && slices.Contains(busy, d.uuid) {
			names = append(names, d.name)
		}
	}
	return names
}
