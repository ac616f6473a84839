package facts

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
)

// filter is one of the agent's own variables that hide cards from it.
type filter struct {
	variable string
	// words has the driver's indexes, or the UUIDs, of the cards that it leaves.
	words []string
	// surplus has HIP's indexes that count past the cards that ROCr leaves.
	surplus []string
}

// filtersOf reads the variables that a vendor's runtime obeys, in the order that it applies them.
func filtersOf(vendor string) []filter {
	if vendor == nvidia {
		words, set := visibleWords(cudaVisible)
		if !set {
			return nil
		}
		return []filter{{variable: cudaVisible, words: words}}
	}

	var filters []filter
	rocrWords, rocrSet := visibleWords(rocrVisible)
	if rocrSet {
		filters = append(filters, filter{variable: rocrVisible, words: rocrWords})
	}
	// HIP obeys the first of these that is set, and counts among what ROCr leaves.
	for _, variable := range []string{hipVisible, cudaVisible, deviceOrdinal} {
		words, set := visibleWords(variable)
		if !set {
			continue
		}
		hip := filter{variable: variable}
		for _, word := range words {
			place, err := strconv.Atoi(word)
			switch {
			case err != nil || !rocrSet:
				hip.words = append(hip.words, word)
			case place < len(rocrWords):
				hip.words = append(hip.words, rocrWords[place])
			default:
				hip.surplus = append(hip.surplus, word)
			}
		}
		return append(filters, hip)
	}
	return filters
}

// visibleWords reads one of the agent's variables. The runtimes stop at a word
// that is neither an index nor a UUID, which is how -1 and NoDevFiles hide all.
func visibleWords(variable string) (words []string, set bool) {
	value, set := os.LookupEnv(variable)
	for word := range strings.SplitSeq(value, ",") {
		word = strings.TrimSpace(word)
		prefix, _, _ := strings.Cut(strings.ToUpper(word), "-")
		if !isIndex(word) && prefix != "GPU" && prefix != "MIG" || slices.Contains(words, word) {
			break
		}
		words = append(words, word)
	}
	return words, set
}

func isIndex(word string) bool {
	_, err := strconv.ParseUint(word, 10, 16)
	return err == nil
}

// Pins says which cards the indexes in the agent's variables mean, for one vendor.
//
// Whoever writes such a variable means the driver's indexes of that day, which
// need not be the cards' names. So a new value is resolved by the present indexes.
// The result is kept while the value stays the same, as reading it anew after a
// card has dropped out would bring in a neighbour that was meant to be hidden.
type Pins struct {
	// Setting is the variables' values, for noticing a change.
	Setting string `json:"setting"`
	// UUIDs has the card for each index. An index that no card has had yet is absent.
	UUIDs map[string]string `json:"uuids"`
}

func (p Pins) equal(other Pins) bool {
	return p.Setting == other.Setting && maps.Equal(p.UUIDs, other.UUIDs)
}

// pinIndexes brings each vendor's pins up to date. The known cards are those from before the reading.
func pinIndexes(before map[string]Pins, known []Card, now reading) map[string]Pins {
	after := map[string]Pins{}
	for _, vendor := range []string{nvidia, amd} {
		var settings, words []string
		for _, f := range filtersOf(vendor) {
			settings = append(settings, fmt.Sprintf("%s=%s", f.variable, strings.Join(f.words, ",")))
			words = append(words, f.words...)
		}
		pins := Pins{Setting: strings.Join(settings, " "), UUIDs: map[string]string{}}
		if pins.Setting == before[vendor].Setting {
			maps.Copy(pins.UUIDs, before[vendor].UUIDs)
		}
		for _, g := range now.gpus {
			if g.vendor == vendor && slices.Contains(words, strconv.Itoa(g.index)) {
				pins.claim(g, known, now)
			}
		}
		if len(pins.UUIDs) > 0 {
			after[vendor] = pins
		}
	}
	return after
}

// claim pins a card to its index if that is free, or if the card is a new one in the place of a missing one.
func (p Pins) claim(g gpu, known []Card, now reading) {
	if slices.Contains(slices.Collect(maps.Values(p.UUIDs)), g.uuid) {
		return
	}
	index := strconv.Itoa(g.index)
	owner, taken := p.UUIDs[index]
	isNew := !slices.ContainsFunc(known, func(c Card) bool { return c.UUID == g.uuid })
	if !taken || isNew && now.find(owner) == nil {
		p.UUIDs[index] = g.uuid
	}
}

// visible returns the devices that the agent's own variables leave it.
func (o *offer) visible(pins map[string]Pins) []device {
	var left []device
	for _, vendor := range []string{nvidia, amd} {
		devices := ofVendor(o.known, vendor)
		if len(devices) == 0 {
			continue
		}
		for _, f := range filtersOf(vendor) {
			devices = o.applyFilter(devices, f, pins[vendor])
		}
		left = append(left, devices...)
	}
	return left
}

func (o *offer) applyFilter(devices []device, f filter, pins Pins) []device {
	for _, word := range f.surplus {
		o.warn("%s has the index %s, but %s leaves fewer GPUs than that; correct it", f.variable, word, rocrVisible)
	}
	var uuids []string
	for _, word := range f.words {
		uuid, pinned := pins.UUIDs[word]
		switch {
		case !isIndex(word):
			uuids = append(uuids, word)
		case !pinned:
			o.warn("%s has the index %s, but the driver shows no further GPU there; correct it", f.variable, word)
		case slices.ContainsFunc(devices, func(d device) bool { return d.card.UUID == uuid }):
			uuids = append(uuids, uuid)
		}
	}
	return o.narrow(devices, f.variable, uuids)
}
