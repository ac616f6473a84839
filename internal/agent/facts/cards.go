package facts

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// Card binds a name, which is all that the server knows of a GPU, to a UUID.
//
// The name is the driver's index when the card is first seen. It stays with the
// card however the driver renumbers, and while the card is missing. It passes
// to another card only if this one is missing and no instance holds it.
//
// Cordons go by name, so a card that the admin has had forgotten is only marked.
// Dropping its record would lose its name if it came back, or if the driver
// was merely not answering at the time.
//
// UUIDs could be the names, but nobody wants to type or read them, and the
// server's records of running work from earlier releases have indexes.
type Card struct {
	Name   string `json:"name"`
	Vendor string `json:"vendor"`
	UUID   string `json:"uuid"`
	// Slices has the UUID of each MIG slice, by a name such as 0:1.
	Slices map[string]string `json:"slices,omitempty"`
	// Forgotten is set on a missing card that the admin has said is gone for good.
	Forgotten bool `json:"forgotten,omitempty"`
	// AcceptedIndex is the driver's index at the time that missing cards were last
	// forgotten. The node does not warn that it differs from the name.
	AcceptedIndex string `json:"acceptedIndex,omitempty"`
}

func (c Card) equal(other Card) bool {
	return c.Name == other.Name && c.UUID == other.UUID && maps.Equal(c.Slices, other.Slices) &&
		c.Forgotten == other.Forgotten && c.AcceptedIndex == other.AcceptedIndex
}

// hasMoved reports whether the driver has an index for the card that the admin may not expect.
func (c Card) hasMoved(g gpu) bool {
	index := strconv.Itoa(g.index)
	return index != c.Name && index != c.AcceptedIndex
}

// compareNumbers orders names by the numbers in them, so that 10 follows 9.
func compareNumbers(a, b string) int {
	return cmp.Or(cmp.Compare(len(a), len(b)), strings.Compare(a, b))
}

// inUse reports whether the card or a slice of it is among the held names.
func (c Card) inUse(held []string) bool {
	return slices.ContainsFunc(held, func(name string) bool { return name == c.Name || c.Slices[name] != "" })
}

// nameCards returns the known cards, with those of the reading added.
func nameCards(known []Card, now reading, held []string) []Card {
	cards := map[string]Card{}
	for _, c := range known {
		cards[c.Name] = c
	}
	isNew := func(g gpu) bool {
		return !slices.ContainsFunc(slices.Collect(maps.Values(cards)), func(c Card) bool { return c.UUID == g.uuid })
	}
	claim := func(number int, g gpu) bool {
		name := strconv.Itoa(number)
		owner, taken := cards[name]
		replaced := owner.Vendor == g.vendor && now.find(owner.UUID) == nil && !owner.inUse(held)
		if taken && !replaced {
			return false
		}
		cards[name] = Card{Name: name, Vendor: g.vendor, UUID: g.uuid}
		return true
	}
	// Each card that can have its own index gets it before any takes another number.
	var displaced []gpu
	for _, g := range now.gpus {
		if isNew(g) && !claim(g.index, g) {
			displaced = append(displaced, g)
		}
	}
	for _, g := range displaced {
		for number := 0; isNew(g); number++ {
			claim(number, g)
		}
	}

	named := slices.SortedFunc(maps.Values(cards), func(a, b Card) int { return compareNumbers(a.Name, b.Name) })
	for i, c := range named {
		g := now.find(c.UUID)
		if g == nil {
			continue
		}
		named[i].Forgotten = false
		if g.fault == "" {
			named[i].Slices = nameSlices(c, g.slices, held)
		}
	}
	return named
}

// forgetMissing accepts the reading as the way that the machine should be. No name changes.
func forgetMissing(cards []Card, now reading) {
	for i, c := range cards {
		g := now.find(c.UUID)
		cards[i].Forgotten = g == nil
		if g != nil {
			cards[i].AcceptedIndex = strconv.Itoa(g.index)
		}
	}
}

// nameSlices forgets a slice that has gone, as only an admin removes one.
func nameSlices(c Card, now []migSlice, held []string) map[string]string {
	names := map[string]string{}
	for name, uuid := range c.Slices {
		present := slices.ContainsFunc(now, func(s migSlice) bool { return s.uuid == uuid })
		if present || slices.Contains(held, name) {
			names[name] = uuid
		}
	}
	for _, s := range now {
		for number := s.index; !slices.Contains(slices.Collect(maps.Values(names)), s.uuid); number++ {
			name := fmt.Sprintf("%s:%d", c.Name, number)
			if names[name] == "" {
				names[name] = s.uuid
			}
		}
	}
	return names
}

// device is what a job can be given: a whole card, or a MIG slice.
type device struct {
	name, uuid string
	card       Card
	seen       *gpu // nil while the card is missing
	model      string
	memory     int64
	fault      string // why it can run nothing, if so
}

const missingFault = "its driver no longer shows it; if it is gone for good, start the agent once with --forget-missing-gpus"

// devicesOf lists the devices of the known cards, working or not, by name.
func devicesOf(cards []Card, now reading) []device {
	var devices []device
	for _, c := range cards {
		g := now.find(c.UUID)
		whole := device{name: c.Name, uuid: c.UUID, card: c, seen: g, fault: missingFault}
		if g != nil {
			whole.model, whole.memory, whole.fault = g.model, g.memory, g.fault
		}
		var parts []device
		for _, name := range slices.SortedFunc(maps.Keys(c.Slices), compareNumbers) {
			part := whole
			part.name, part.uuid = name, c.Slices[name]
			if whole.fault == "" {
				i := slices.IndexFunc(g.slices, func(s migSlice) bool { return s.uuid == part.uuid })
				if i < 0 {
					continue // it has gone, and only its name is held
				}
				part.model, part.memory = g.model+" MIG "+g.slices[i].profile, g.slices[i].memory
			}
			parts = append(parts, part)
		}
		if len(parts) > 0 {
			devices = append(devices, parts...)
			continue
		}
		if whole.fault == "" && g.mig {
			whole.fault = "it is in MIG mode and has no slices; make some with nvidia-smi mig -cgi PROFILE -C"
		}
		devices = append(devices, whole)
	}
	return devices
}

// matches reports whether a word of a flag or a variable means d or its card.
// As in CUDA and ROCm, the start of a UUID is enough.
func (d device) matches(word string) bool {
	if word == d.name || word == d.card.Name {
		return true
	}
	begins := func(uuid string) bool { return strings.HasPrefix(strings.ToLower(uuid), strings.ToLower(word)) }
	return len(word) > len("GPU-") && (begins(d.uuid) || begins(d.card.UUID))
}
