package show

import (
	"maps"
	"slices"
	"strings"
)

// Caps gives resource caps as --cap takes them: "cpu=8,gpu=2".
func Caps(amounts map[string]string) string {
	var items []string
	for _, name := range slices.Sorted(maps.Keys(amounts)) {
		items = append(items, name+"="+amounts[name])
	}
	return strings.Join(items, ",")
}
