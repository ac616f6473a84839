package facts

import (
	"cmp"
	"log/slog"
	"maps"
	"slices"
	"time"

	"github.com/berth/berth/fleet"
)

// Kept is what carries over from one start to the next.
type Kept struct {
	Labels    []fleet.Attribute   `json:"initLabels,omitempty"`
	Attrs     []fleet.Attribute   `json:"attrs,omitempty"`
	Resources map[string]int64    `json:"resources,omitempty"`
	Devices   map[string][]string `json:"devices,omitempty"`

	ScriptPath     string        `json:"scriptPath,omitempty"`
	ScriptInterval time.Duration `json:"scriptInterval,omitempty"`
	ScriptTimeout  time.Duration `json:"scriptTimeout,omitempty"`
	// Script is the last good set; nil if there has been none.
	Script []fleet.Attribute `json:"script"`

	Cards []Card `json:"gpus,omitempty"`
	// Pins is by vendor.
	Pins map[string]Pins `json:"gpuPins,omitempty"`
}

// update lets each flag that was given replace all that it said at an earlier start.
func (k Kept) update(s *Stated, log *slog.Logger) Kept {
	replaces := func(source, clear string, given, empty, had bool) bool {
		switch {
		case had && !given:
			log.Info("using what was given at an earlier start", "source", source, "clear_with", clear)
		case had && empty:
			log.Info("cleared what was given at an earlier start", "source", source)
		}
		return given
	}
	if replaces("INIT_LABELS", "INIT_LABELS='{}'", s.labels != nil, len(s.labels) == 0, len(k.Labels) > 0) {
		k.Labels = s.labels
	}
	if replaces("--attr", "--attr ''", s.attrs != nil, len(s.attrs) == 0, len(k.Attrs) > 0) {
		k.Attrs = s.attrs
	}
	if replaces("--resources", "--resources ''", s.amounts != nil, len(s.amounts) == 0, len(k.Resources) > 0) {
		k.Resources = s.amounts
	}
	if k.namesOtherGPUs(s) {
		k.Cards, k.Pins = nil, nil
	}
	if replaces("--device", "--device ''", s.devices != nil, len(s.devices) == 0, len(k.Devices) > 0) {
		k.Devices = s.devices
	}
	if replaces("--attr-script", "--attr-script ''", s.scriptGiven, s.script.path == "", k.ScriptPath != "") {
		k.ScriptPath, k.ScriptInterval, k.ScriptTimeout = s.script.path, 0, 0
	}
	k.ScriptInterval = cmp.Or(s.script.interval, k.ScriptInterval)
	k.ScriptTimeout = cmp.Or(s.script.timeout, k.ScriptTimeout)
	if k.ScriptPath == "" {
		k.Script, k.ScriptInterval, k.ScriptTimeout = nil, 0, 0
	}

	// Parse has refused flags that disagree, so here one side is remembered, and it gives way.
	k.Resources, k.Devices = maps.Clone(k.Resources), maps.Clone(k.Devices)
	for resource, names := range k.Devices {
		amount, stated := k.Resources[resource]
		count, _ := deviceAmount(resource, names)
		switch {
		case !stated || amount == count:
		case s.devices != nil:
			log.Info("--device replaces the amount given at an earlier start", "resource", resource)
			delete(k.Resources, resource)
		default:
			log.Info("--resources replaces the devices given at an earlier start", "resource", resource)
			delete(k.Devices, resource)
		}
	}
	return k
}

// namesOtherGPUs reports whether --device gives new names on a node whose cards
// have all been forgotten. They may be of cards that the agent cannot detect.
func (k Kept) namesOtherGPUs(s *Stated) bool {
	hasCards := slices.ContainsFunc(k.Cards, func(c Card) bool { return !c.Forgotten })
	names := s.devices["gpu"]
	return !hasCards && names != nil && !slices.Equal(names, k.Devices["gpu"])
}

func (k Kept) script() script {
	return script{path: k.ScriptPath, interval: cmp.Or(k.ScriptInterval, DefaultScriptInterval), timeout: cmp.Or(k.ScriptTimeout, DefaultScriptTimeout)}
}

func (k Kept) wantedGPUs() wantedGPUs {
	want := wantedGPUs{names: k.Devices["gpu"], count: -1, pins: k.Pins}
	if amount, ok := k.Resources["gpu"]; ok {
		want.count = int(amount / 1000)
	}
	return want
}
