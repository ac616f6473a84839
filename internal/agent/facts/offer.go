package facts

import (
	"fmt"
	"slices"
	"strings"

	"github.com/berth/berth/fleet"
)

// wantedGPUs is what --device, --resources and the agent's variables say of GPUs.
type wantedGPUs struct {
	names []string
	count int // -1 if not stated
	pins  map[string]Pins
}

// offer is what a node does with its GPUs after one reading.
type offer struct {
	// undetected is set if no card has ever been detected, so that the flags count as they stand.
	undetected  bool
	names       []string // the devices to report
	unavailable []UnavailableGPU
	attributes  []fleet.Attribute
	warnings    []string
	// known has every device, offered or not.
	known []device
	// shared has the devices that a running instance can reach without holding them.
	shared []string
	// numbered is set if CUDA is sure to number the cards as nvidia-smi does.
	numbered bool
}

func makeOffer(cards []Card, now reading, want wantedGPUs, running []holder) offer {
	o := offer{known: devicesOf(cards, now), warnings: slices.Clone(now.problems)}
	o.numbered = len(now.problems) == 0 && !slices.ContainsFunc(now.gpus, func(g gpu) bool { return g.mig || g.fault != "" })
	if len(cards) == 0 {
		o.undetected, o.names = true, undetectedGPUs(want)
	} else {
		o.choose(want, running, now.busy)
	}
	if want.count == 0 {
		o.warnings = nil // the admin has said that this node's GPUs do not matter
	}
	return o
}

// undetectedGPUs takes the admin's word for cards that the agent cannot see.
func undetectedGPUs(want wantedGPUs) []string {
	visible, _ := visibleWords(cudaVisible)
	if want.names == nil && 0 < want.count && want.count <= len(visible) {
		return visible[:want.count]
	}
	return want.names
}

func (o *offer) warn(format string, args ...any) {
	warning := fmt.Sprintf(format, args...)
	if !slices.Contains(o.warnings, warning) {
		o.warnings = append(o.warnings, warning)
	}
}

func (o *offer) withhold(name, reason string) {
	o.warn("%s", reason)
	o.unavailable = append(o.unavailable, UnavailableGPU{Name: name, Reason: reason})
}

// choose picks among lost devices too, so that a card that the admin left out
// never takes the place of one that fails.
func (o *offer) choose(want wantedGPUs, running []holder, busy []string) {
	picked := o.visible(want.pins)
	if want.names != nil {
		picked = o.narrow(picked, "--device gpu", want.names)
	}
	picked = slices.DeleteFunc(picked, func(d device) bool { return d.card.Forgotten })
	ofNVIDIA := ofVendor(picked, nvidia)
	if 0 < len(ofNVIDIA) && len(ofNVIDIA) < len(picked) {
		o.warn("the AMD GPUs are not offered, as a job could get either vendor's; to choose, give --device gpu=%s or --device gpu=%s",
			strings.Join(namesOf(ofNVIDIA), ","), strings.Join(namesOf(ofVendor(picked, amd)), ","))
		picked = ofNVIDIA
	}

	working := slices.DeleteFunc(slices.Clone(picked), func(d device) bool { return d.fault != "" })
	attributes, mixed := describeGPUs(working)
	o.attributes = attributes
	if mixed != "" {
		o.warn("%s", mixed)
	}
	if want.names == nil && want.count >= 0 {
		if want.count > len(picked) {
			o.warn("--resources says gpu=%d, but the agent has only %d to offer; correct it, or leave gpu out", want.count, len(picked))
		}
		picked = picked[:min(want.count, len(picked))]
	}
	o.attributes = append(o.attributes, describeUUIDs(picked)...)

	o.shared = reachedUnheld(o.known, running, busy)
	var moved []string
	for _, d := range picked {
		switch {
		case d.fault != "":
			o.withhold(d.card.Name, fmt.Sprintf("gpu=%s (%s) is out of use: %s", d.card.Name, d.card.UUID, d.fault))
		case slices.Contains(o.shared, d.name):
			o.withhold(d.name, fmt.Sprintf("gpu=%s (%s) is out of use until an instance ends that holds another name but may be using it", d.name, d.uuid))
		default:
			o.names = append(o.names, d.name)
		}
		if d.seen != nil && d.card.hasMoved(*d.seen) {
			moved = append(moved, fmt.Sprintf("gpu=%s is its %d", d.card.Name, d.seen.index))
		}
	}
	o.unavailable = slices.Compact(o.unavailable)                                        // a failed card is there once for each of its slices
	bothVendors := len(ofVendor(o.known, nvidia)) > 0 && len(ofVendor(o.known, amd)) > 0 // and each counts from 0
	if len(moved) > 0 && !bothVendors {
		o.warn("the GPUs keep their names, though the driver numbers them otherwise: %s", strings.Join(slices.Compact(moved), ", "))
	}
}

// narrow keeps the devices that the words mean.
func (o *offer) narrow(devices []device, place string, words []string) []device {
	for _, word := range words {
		if !slices.ContainsFunc(devices, func(d device) bool { return d.matches(word) }) {
			o.warn("%s names %.80q, which is not one of the GPUs that the agent may use (%s); correct it", place, word, strings.Join(namesOf(devices), ","))
		}
	}
	return slices.DeleteFunc(slices.Clone(devices), func(d device) bool { return !slices.ContainsFunc(words, d.matches) })
}

func ofVendor(devices []device, vendor string) []device {
	return slices.DeleteFunc(slices.Clone(devices), func(d device) bool { return d.card.Vendor != vendor })
}

func namesOf(devices []device) []string {
	var names []string
	for _, d := range devices {
		names = append(names, d.name)
	}
	return names
}
