package server

import (
	"encoding/json"
	"maps"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strconv"

	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/internal/input/refusal"
	"github.com/berth/berth/report"
)

const discoveryRoute = "/discovery"

// targetGroup is an item of Prometheus' HTTP service discovery.
type targetGroup struct {
	Targets []string          `json:"targets"`
	Labels  map[string]string `json:"labels"`
}

// discover lists a target for each port of each ready instance. The parameters job and port narrow the list.
func (s *Server) discover(w http.ResponseWriter, r *http.Request) {
	query, err := readDiscoveryQuery(r.URL.RawQuery)
	if err != nil {
		s.refuse(w, r, err)
		return
	}
	by := caller(r.Context())
	endpoints, err := readAll(r.Context(), s.service, func(c *cluster.Cluster, page cluster.Page) ([]report.Endpoint, string, error) {
		return c.Endpoints(by, query.Get("job"), page)
	})
	if err != nil {
		s.refuse(w, r, err)
		return
	}
	groups := []targetGroup{} // Prometheus wants [] for none
	for _, e := range endpoints {
		for _, port := range slices.Sorted(maps.Keys(e.Ports)) {
			if !query.Has("port") || query.Get("port") == port {
				groups = append(groups, targetOf(e, port))
			}
		}
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(groups) // a write fails only when the caller has gone
}

// readDiscoveryQuery is strict, as a parameter that was passed over would have every job scraped.
func readDiscoveryQuery(text string) (url.Values, error) {
	query, err := url.ParseQuery(text)
	if err != nil {
		return nil, refusal.New(refusal.Invalid, "the query cannot be read: %w; write it as ?job=web&port=metrics", err)
	}
	for _, name := range slices.Sorted(maps.Keys(query)) {
		switch {
		case name != "job" && name != "port":
			return nil, refusal.New(refusal.Invalid, "there is no parameter %.40q; give job, port, both or neither", name)
		case len(query[name]) > 1 || query.Get(name) == "":
			return nil, refusal.New(refusal.Invalid, "%s takes one name; leave it out for all", name)
		}
	}
	return query, nil
}

func targetOf(e report.Endpoint, port string) targetGroup {
	return targetGroup{
		Targets: []string{net.JoinHostPort(e.Address, strconv.Itoa(e.Ports[port]))},
		Labels: map[string]string{
			"__meta_berth_job":   e.Job,
			"__meta_berth_owner": e.Owner,
			"__meta_berth_index": strconv.Itoa(e.Index),
			"__meta_berth_node":  e.Node,
			"__meta_berth_port":  port,
		},
	}
}
