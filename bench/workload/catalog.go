package workload

import (
	"cmp"
	"flag"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// Size says how large a workload is.
type Size struct {
	Nodes int
	// Running of 0 is the workload's own number.
	Running int
	// Enlarge multiplies every node's CPU and memory; 0 means 1.
	Enlarge int64
}

// Standard is the size of the published comparison.
var Standard = Size{Nodes: 5000}

// leastNodes leaves every rack room for its work, and more work running than there are clients.
const leastNodes = 500

// The workloads that others refer to.
const (
	Basic   = "basic"
	Mixed   = "mixed"
	Churn   = "churn"
	GPU     = "gpu"
	Backlog = "backlog"
)

// Names lists the workloads.
var Names = []string{
	Basic, "node-affinity", "node-affinity-2pct", "anti-affinity", "zone-affinity",
	"preferred-affinity", "preferred-anti-affinity", "spread", Mixed, Churn, GPU, Backlog,
}

// Flags adds flags for the size, and for a choice among names.
func Flags(names []string) (*Size, *[]string) {
	size, chosen := new(Standard), new(names)
	flag.Func("nodes", fmt.Sprintf("nodes in the fleet (default %d)", size.Nodes), func(text string) (err error) {
		size.Nodes, err = strconv.Atoi(text)
		if err != nil || size.Nodes < leastNodes {
			return fmt.Errorf("give a number of at least %d", leastNodes)
		}
		return nil
	})
	flag.IntVar(&size.Running, "running", 0, "requests that are live at any time (default: the workload's own)")
	flag.Func("workloads", "some of "+strings.Join(names, ","), func(list string) error {
		*chosen = strings.Split(list, ",")
		for _, name := range *chosen {
			if !slices.Contains(names, name) {
				return fmt.Errorf("no workload %q; choose from %s", name, strings.Join(names, ", "))
			}
		}
		return nil
	})
	return size, chosen
}

// New makes the workload that has one of Names.
func New(name string, size Size) *Workload {
	w := &Workload{Name: name, Nodes: make([]Node, size.Nodes), Owners: 1}
	for i := range w.Nodes {
		w.Nodes[i] = Node{
			Name:      fmt.Sprintf("node-%05d", i),
			Resources: Resources{CPU: 4000, Memory: 32 << 30},
			Labels:    map[string]string{ByZone: zone(i), ByRack: rack(i)},
		}
	}
	switch name {
	case Mixed:
		w.makeMixed(size.Running)
	case Churn:
		w.makeMixed(size.Running)
		w.ChangeEvery = 10
	case Backlog:
		w.makeBacklog(size.Running)
	case GPU:
		w.makeGPU(size.Running)
	default:
		w.makeUniform(size.Running)
	}
	for i := range w.Nodes {
		w.Nodes[i].CPU *= max(size.Enlarge, 1)
		w.Nodes[i].Memory *= max(size.Enlarge, 1)
	}
	return w
}

const racks = 50

func zone(i int) string { return "z" + strconv.Itoa(i%3) }
func rack(i int) string { return "r" + strconv.Itoa(i%racks) }

// makeUniform makes requests of one size and one rule, as Kubernetes' own scheduler_perf does.
// The lasting requests, if there are any, are of the first app, and the rest take turns among the others.
func (w *Workload) makeUniform(running int) {
	w.Initial = cmp.Or(running, len(w.Nodes))
	web := func(r Rule) App { return App{"web", r} }
	switch w.Name {
	case Basic:
		w.Initial = cmp.Or(running, len(w.Nodes)/5)
		w.Apps = []App{web(Rule{})}
	case "node-affinity":
		w.Apps = []App{web(rule(On, ByZone, zone(1)))}
	case "node-affinity-2pct":
		// One rack could not hold them all.
		w.Lasting = w.Initial * 4 / 5
		w.Apps = []App{web(Rule{}), web(rule(On, ByRack, rack(7)))}
	case "anti-affinity":
		// One app cannot outnumber the nodes, so a larger load is many such apps.
		w.Initial = cmp.Or(running, len(w.Nodes)/5)
		for i := range max(w.Initial/(len(w.Nodes)/5), 1) {
			name := "web-" + strconv.Itoa(i)
			w.Apps = append(w.Apps, App{name, rule(NotWith, ByNode, name)})
		}
	case "zone-affinity":
		w.Lasting = 1
		w.Apps = []App{web(rule(On, ByZone, zone(1))), web(rule(With, ByZone, "web"))}
	case "preferred-affinity":
		w.Apps = []App{web(rule(PreferWith, ByNode, "web"))}
	case "preferred-anti-affinity":
		w.Apps = []App{web(rule(PreferNotWith, ByNode, "web"))}
	case "spread":
		w.Apps = []App{web(rule(Spread, ByZone, "web"))}
	default:
		panic("no workload " + w.Name)
	}
	firstMortal := min(w.Lasting, 1)
	w.Request = func(number int) Request {
		r := Request{Resources: Resources{CPU: 100, Memory: 500 << 20}}
		if number >= w.Lasting {
			r.App = firstMortal + number%(len(w.Apps)-firstMortal)
		}
		return r
	}
}
