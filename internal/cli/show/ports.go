package show

import (
	"maps"
	"net"
	"slices"
	"strconv"
	"strings"

	"github.com/berth/berth/report"
)

// Endpoints gives "db=10.0.0.5:5432 http=10.0.0.5:20417".
func Endpoints(in report.Instance) string {
	texts := slices.Sorted(maps.Keys(in.Ports))
	for i, name := range texts {
		texts[i] = name + "=" + net.JoinHostPort(in.Address, strconv.Itoa(in.Ports[name]))
	}
	return strings.Join(texts, " ")
}

// Ports gives "db=5432 http=20417".
func Ports(numbers map[string]int) string {
	texts := slices.Sorted(maps.Keys(numbers))
	for i, name := range texts {
		texts[i] = name + "=" + strconv.Itoa(numbers[name])
	}
	return strings.Join(texts, " ")
}
