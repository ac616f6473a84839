package show

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/berth/berth/affinity"
	"github.com/berth/berth/fleet"
	"github.com/berth/berth/internal/cli/terminal"
)

// Value spells a value as a selector takes it, so that it can be pasted into one.
func Value(value string) string {
	return strings.TrimPrefix(affinity.Operator{Op: affinity.In, Values: []string{value}}.String(), "=")
}

// Attribute gives "name=value", or only the name if the value is empty.
func Attribute(name, value string) string {
	if value == "" {
		return name
	}
	return name + "=" + Value(value)
}

// IsOverridden reports whether an admin's value hides list[i]. It relies on the order of a node's
// attributes: by name, with the admin's first.
func IsOverridden(list []fleet.Attribute, i int) bool { return i > 0 && list[i-1].Name == list[i].Name }

// OwnedValue gives the value of list[i], marked if it is overridden.
func OwnedValue(list []fleet.Attribute, i int) terminal.Text {
	if IsOverridden(list, i) {
		return terminal.Faint(Value(list[i].Value) + " (overridden)")
	}
	return terminal.Text{Plain: Value(list[i].Value)}
}

// Instance gives "db/3".
func Instance(job string, index int) string { return job + "/" + strconv.Itoa(index) }

// Instances gives "db/3-7" for the count instances from first on.
func Instances(job string, first, count int) string {
	if count == 1 {
		return Instance(job, first)
	}
	return fmt.Sprintf("%s/%d-%d", job, first, first+count-1)
}

// Devices gives "board=rpi-a gpu=0,1".
func Devices(devices map[string][]string) string {
	var parts []string
	for _, resource := range slices.Sorted(maps.Keys(devices)) {
		parts = append(parts, resource+"="+strings.Join(devices[resource], ","))
	}
	return strings.Join(parts, " ")
}

// Nodes names a few nodes, and counts many.
func Nodes(names []string) string {
	if len(names) <= 3 {
		return strings.Join(names, ", ")
	}
	return terminal.Plural(len(names), "node") + " (" + terminal.SomeOf(names, 2) + ")"
}
