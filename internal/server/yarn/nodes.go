package yarn

import (
	"encoding/xml"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/berth/berth/fleet"
	"github.com/berth/berth/report"
)

// nodeStates are all of YARN's, so that a filter written for it is accepted.
var nodeStates = []string{"NEW", "RUNNING", "UNHEALTHY", "DECOMMISSIONING", "DECOMMISSIONED", "LOST", "REBOOTED", "SHUTDOWN"}

type nodesInfo struct {
	XMLName xml.Name   `json:"-" xml:"nodes"`
	Nodes   []nodeInfo `json:"node" xml:"node"`
}

type nodeInfo struct {
	XMLName        xml.Name `json:"-" xml:"node"`
	ID             string   `json:"id" xml:"id"`
	Host           string   `json:"nodeHostName" xml:"nodeHostName"`
	Rack           string   `json:"rack" xml:"rack"`
	State          string   `json:"state" xml:"state"`
	Containers     int      `json:"numContainers" xml:"numContainers"`
	UsedMemory     int64    `json:"usedMemoryMB" xml:"usedMemoryMB"`
	FreeMemory     int64    `json:"availMemoryMB" xml:"availMemoryMB"`
	UsedCores      int64    `json:"usedVirtualCores" xml:"usedVirtualCores"`
	FreeCores      int64    `json:"availableVirtualCores" xml:"availableVirtualCores"`
	AttributesInfo struct {
		List []attributeInfo `json:"nodeAttributeInfo" xml:"nodeAttributeInfo"`
	} `json:"nodeAttributesInfo" xml:"nodeAttributesInfo"`
}

type attributeInfo struct {
	Prefix string     `json:"prefix" xml:"prefix"`
	Name   string     `json:"name" xml:"name"`
	Type   fleet.Type `json:"type" xml:"type"`
	Value  string     `json:"value" xml:"value"`
}

func infoOf(n report.Node) nodeInfo {
	info := nodeInfo{ID: n.ID, Host: n.Host, Rack: "/default-rack", State: "RUNNING", Containers: n.Instances}
	if info.Host == "" {
		info.Host = n.ID
	}
	rack := n.Attributes["rack"]
	if rack != "" {
		info.Rack = "/" + strings.TrimPrefix(rack, "/")
	}
	if n.State == report.Down {
		info.State = "LOST"
	} else if n.Draining {
		info.State = "DECOMMISSIONING"
	}
	info.UsedMemory, info.FreeMemory = inUnits(n.Used.Memory, n.Capacity.Memory, 1<<20)
	info.UsedCores, info.FreeCores = inUnits(n.Used.CPU, n.Capacity.CPU, 1000)
	info.AttributesInfo.List = make([]attributeInfo, len(n.Owned))
	for i, a := range n.Owned {
		info.AttributesInfo.List[i] = attributeInfo{strings.TrimSuffix(a.Owner.Prefix(), "/"), a.Name, a.Type, a.Value}
	}
	return info
}

// inUnits rounds so that what shows as free can really be had.
func inUnits(used, capacity, unit int64) (usedUnits, freeUnits int64) {
	return (used + unit - 1) / unit, max(0, capacity-used) / unit
}

func (b Backend) serveNodes(w http.ResponseWriter, r *http.Request) {
	states, err := statesOf(r)
	if err != nil {
		WriteError(w, r, http.StatusBadRequest, err)
		return
	}
	nodes, err := b.Nodes(r.Context())
	if err != nil {
		WriteError(w, r, statusOf(err, http.StatusNotFound), err)
		return
	}
	list := nodesInfo{Nodes: []nodeInfo{}}
	for _, n := range nodes {
		info := infoOf(n)
		if len(states) == 0 || slices.Contains(states, info.State) {
			list.Nodes = append(list.Nodes, info)
		}
	}
	reply(w, r, http.StatusOK, "nodes", list)
}

func statesOf(r *http.Request) ([]string, error) {
	lists, err := parameter(r, "states")
	states := splitList(strings.ToUpper(strings.Join(lists, ",")))
	for _, state := range states {
		if !slices.Contains(nodeStates, state) {
			return nil, fmt.Errorf("%.80q is not a node state%s", state, choices(state, nodeStates...))
		}
	}
	return states, err
}

func splitList(text string) []string {
	var items []string
	for item := range strings.SplitSeq(text, ",") {
		item = strings.TrimSpace(item)
		if item != "" {
			items = append(items, item)
		}
	}
	return items
}

func (b Backend) serveNode(w http.ResponseWriter, r *http.Request, name string) {
	if _, err := parameter(r, ""); err != nil {
		WriteError(w, r, http.StatusBadRequest, err)
		return
	}
	n, err := b.Node(r.Context(), name)
	if err != nil {
		WriteError(w, r, statusOf(err, http.StatusNotFound), err)
		return
	}
	reply(w, r, http.StatusOK, "node", infoOf(n))
}
