package yarn

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"strconv"
	"strings"

	"github.com/berth/berth/fleet"
	"github.com/berth/berth/report"
)

// maxRequest is the limit on a request's bytes.
const maxRequest = 64 << 20

// Backend is what the REST routes and the RPC ask of a server. Each function
// checks the caller's role. An error that is no refusal counts as an outage.
type Backend struct {
	Change func(context.Context, fleet.Change) (warnings []string, err error)
	Nodes  func(context.Context) ([]report.Node, error)
	Node   func(ctx context.Context, name string) (report.Node, error)
}

// An empty request would succeed at nothing, and hide whatever emptied it.
var errNoNodes = errors.New("the request names no node; list at least one")

// nodeName spells a host and a port as the cluster reads them. YARN uses the
// port 0 for any.
func nodeName(host string, port int) string {
	if port > 0 {
		return net.JoinHostPort(strings.Trim(host, "[]"), strconv.Itoa(port))
	}
	if address, err := netip.ParseAddr(host); err == nil && address.Is6() {
		return "[" + host + "]"
	}
	return host
}
