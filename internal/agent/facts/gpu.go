package facts

import (
	"slices"
	"strconv"
	"strings"

	"github.com/berth/berth/fleet"
	"github.com/berth/berth/job"
)

// The values of gpu.vendor.
const (
	nvidia = "nvidia"
	amd    = "amd"
)

// gpu is a card as its driver shows it now.
type gpu struct {
	vendor, uuid string
	// index is the card's place among its vendor's, which changes as cards come and go.
	index         int
	model, driver string
	memory        int64  // zero for a card that shares the host's
	fault         string // why it can run nothing, if so
	// indexOnly is for a card that its runtime cannot find by uuid.
	indexOnly bool
	// files are the device files that a job must be able to open, where the driver keeps them to a group.
	files []string
	// mig is set in MIG mode, where only the slices can run work.
	mig    bool
	slices []migSlice
}

type migSlice struct {
	index         int
	uuid, profile string
	memory        int64
}

// reading is one look at the machine's GPUs.
type reading struct {
	gpus     []gpu
	problems []string
	// busy has the UUIDs of the cards that some process computes on. It is read
	// only while an instance runs that was given numbers.
	busy []string
}

func (r reading) find(uuid string) *gpu {
	i := slices.IndexFunc(r.gpus, func(g gpu) bool { return g.uuid == uuid })
	if i < 0 {
		return nil
	}
	return &r.gpus[i]
}

// describeGPUs says only what holds for every device, since a job may get any.
func describeGPUs(devices []device) (attributes attributeList, warning string) {
	if len(devices) == 0 {
		return nil, ""
	}
	first := devices[0]
	least := first.memory
	for _, d := range devices {
		least = min(least, d.memory)
	}
	attributes.detected("gpu.count", strconv.Itoa(len(devices)), fleet.Number)
	attributes.detected("gpu.vendor", first.card.Vendor, fleet.String)
	attributes.detected("gpu.driver", first.seen.driver, fleet.Version)
	if least > 0 {
		attributes.detected("gpu.memory", job.FormatQuantity("memory", least), fleet.Number)
	}
	if slices.ContainsFunc(devices, func(d device) bool { return d.model != first.model }) {
		return attributes, "the GPUs are of several models, so gpu.model is not set and gpu.memory is the smallest's; pick like ones with --device gpu=0,1"
	}
	attributes.detected("gpu.model", first.model, fleet.String)
	return attributes, ""
}

// describeUUIDs tells admins which card each name means, and lets the server take a UUID in a cordon.
func describeUUIDs(devices []device) (attributes attributeList) {
	for i, d := range devices {
		if i == 0 || devices[i-1].card.Name != d.card.Name {
			attributes.detected(fleet.GPUUUIDPrefix+d.card.Name, d.card.UUID, fleet.String)
		}
		if d.name != d.card.Name {
			attributes.detected(fleet.GPUUUIDPrefix+strings.ReplaceAll(d.name, ":", "."), d.uuid, fleet.String)
		}
	}
	return attributes
}
