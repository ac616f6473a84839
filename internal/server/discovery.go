package server

import (
	"encoding/json"
	"maps"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strconv"

	"github.com/berth/berth/internal/input/refusal"
	"github.com/berth/berth/report"
)

const discoveryRoute = "/discovery"

// targetGroup is an item of Prometheus' HTTP service discovery.
type targetGroup struct {
	Targets []string          `json:"targets"`
	Labels  map[string]string `json:"labels"`
}

// discover lists a target for each port of each ready instance. The parameters owner, job and port narrow the list.
func (s *Server) discover(w http.ResponseWriter, r *http.Request) {
	query, err := readDiscoveryQuery(r.URL.RawQuery)
	if err != nil {
		s.refuse(w, r, err)
		return
	}
	var endpoints []report.Endpoint
	if query.Has("job") {
		_, endpoints, err = s.service.endpointsOf(r.Context(), query.Get("owner"), query.Get("job"))
	} else {
		endpoints, err = s.service.readEndpoints(r.Context(), "")
	}
	if err != nil {
		s.refuse(w, r, err)
		return
	}
	wants := func(name, value string) bool { return !query.Has(name) || query.Get(name) == value }
	groups := []targetGroup{} // Prometheus wants [] for none
	for _, e := range endpoints {
		for _, port := range slices.Sorted(maps.Keys(e.Ports)) {
			if wants("owner", e.Owner) && wants("port", port) {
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
		return nil, refusal.New(refusal.Invalid, "the query cannot be read: %w; write it as ?owner=ann&job=web&port=metrics", err)
	}
	for _, name := range slices.Sorted(maps.Keys(query)) {
		switch {
		case name != "owner" && name != "job" && name != "port":
			return nil, refusal.New(refusal.Invalid, "there is no parameter %.40q; there are owner, job and port", name)
		case len(query[name]) > 1 || query.Get(name) == "":
			return nil, refusal.New(refusal.Invalid, "%s takes one name; leave it out for all", name)
		}
	}
	// Each request stands alone, so nothing else could tell that a name has passed to someone else.
	if query.Has("job") && !query.Has("owner") {
		return nil, refusal.New(refusal.Invalid, "job needs owner too, as anyone may take a name once its job has ended; write it as ?owner=ann&job=web")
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
