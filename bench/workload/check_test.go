package workload

import (
	"cmp"
	"strings"
	"testing"
)

// The apps of the tests, which all have the label web.
const (
	plain = iota
	inZone0
	onSSD
	together
	apart
	even
)

func testNode(name, zone, disk string) Node {
	return Node{name, Resources{CPU: 10, Memory: 10, GPU: 2 * WholeGPU}, map[string]string{ByZone: zone, Disk: disk}}
}

func TestCheckerFindsEachFault(t *testing.T) {
	ssd, hdd, joiner := testNode("node-0", "z0", "ssd"), testNode("node-1", "z1", "hdd"), testNode("node-0-2", "z0", "ssd")
	leave, relabel := Change{Leave, ssd}, Change{Relabel, testNode("node-0", "z0", "hdd")}
	of := func(apps ...int) (requests []Request) {
		for _, app := range apps {
			requests = append(requests, Request{App: app})
		}
		return requests
	}
	asking := func(amounts ...Resources) (requests []Request) {
		for _, amount := range amounts {
			requests = append(requests, Request{Resources: amount})
		}
		return requests
	}
	on := func(request, node int32) Event { return Event{Request: request, Where: Where{Node: node}} }
	onGPUs := func(request int32, gpus uint32) Event { return Event{Request: request, Where: Where{GPUs: gpus}} }
	end := func(request int32) Event { return Event{What: Ended, Request: request} }
	changed := Event{What: FleetChanged}
	most := Resources{GPU: 600}

	for _, c := range []struct {
		name      string
		requests  []Request
		events    []Event
		change    Change
		room      Room
		live, lag int
		pooled    bool
		fault     string
	}{
		{name: "an unknown node", requests: of(plain), events: []Event{on(0, 2)}, fault: "no such node"},
		{name: "a place never learnt", requests: of(plain), events: []Event{{Where: Nowhere}}, fault: "no such node"},
		{name: "not placed", requests: of(plain, plain), events: []Event{on(0, 0)}, fault: "1 of 2 requests"},
		{name: "placed twice", requests: of(plain, plain), events: []Event{on(0, 0), on(0, 1)}, fault: "running already"},
		{name: "not ended", requests: of(plain, plain), live: 1, events: []Event{on(0, 0), on(1, 0)}, fault: "did not end"},
		{name: "CPU", requests: asking(Resources{CPU: 6}, Resources{CPU: 5}), events: []Event{on(0, 0), on(1, 0)}, fault: "no room"},
		{name: "memory", requests: asking(Resources{Memory: 6}, Resources{Memory: 5}), events: []Event{on(0, 0), on(1, 0)}, fault: "no room"},
		{name: "room freed", requests: asking(Resources{CPU: 6}, Resources{CPU: 5}), events: []Event{on(0, 0), end(0), on(1, 0)}},

		{name: "on", requests: of(inZone0), events: []Event{on(0, 1)}, fault: "not one of [z0]"},
		{name: "with", requests: of(plain, together), events: []Event{on(0, 0), on(1, 1)}, fault: "has no web"},
		{name: "with, kept", requests: of(plain, together), events: []Event{on(0, 0), on(1, 0)}},
		{name: "not with", requests: of(plain, apart), events: []Event{on(0, 0), on(1, 0)}, fault: "already"},
		{name: "mutual", requests: of(apart, plain), events: []Event{on(0, 0), on(1, 0)}, fault: "keeps web away"},
		{name: "not with what ended", requests: of(apart, apart), events: []Event{on(0, 0), end(0), on(1, 0)}},
		{name: "skew", requests: of(even, even), events: []Event{on(0, 0), on(1, 0)}, fault: "has 2 of web"},
		{name: "no skew", requests: of(even, even, even), events: []Event{on(0, 0), on(1, 1), on(2, 0)}},
		{name: "loose skew", requests: of(even, even), events: []Event{on(0, 0), {Request: 1, Loose: true}}},

		{name: "two GPUs shared", requests: asking(most, most), events: []Event{onGPUs(0, 0b01), onGPUs(1, 0b10)}},
		{name: "one GPU overfull", requests: asking(most, most), events: []Event{onGPUs(0, 0b01), onGPUs(1, 0b01)}, fault: "GPU 0 has no room"},
		{name: "a GPU freed", requests: asking(most, most), events: []Event{onGPUs(0, 0b01), end(0), onGPUs(1, 0b01)}},
		{name: "too few GPUs", requests: asking(Resources{GPU: 2000}), events: []Event{onGPUs(0, 0b01)}, fault: "needs 2"},
		{name: "no such GPU", requests: asking(most), events: []Event{onGPUs(0, 0b100)}, fault: "node's 2 GPUs"},
		{name: "pooled", requests: asking(most, most, most), pooled: true, events: []Event{on(0, 0), on(1, 0), on(2, 0)}},
		{name: "pool overfull", requests: asking(most, Resources{GPU: 2000}), pooled: true, events: []Event{on(0, 0), on(1, 0)}, fault: "no room"},

		{name: "joined", requests: of(onSSD), change: Change{Join, joiner}, events: []Event{changed, on(0, 2)}},
		{name: "not joined yet", requests: of(onSSD), change: Change{Join, joiner}, events: []Event{on(0, 2), changed}, fault: "no such node"},
		{name: "left", requests: of(plain), change: leave, events: []Event{changed, on(0, 0)}, fault: "no such node"},
		{name: "just left", requests: of(plain), change: leave, lag: 1, events: []Event{changed, on(0, 0), end(0)}},
		{name: "long left", requests: of(plain, plain), change: leave, lag: 1, events: []Event{changed, on(0, 1), on(1, 0)}, fault: "no such node"},
		{name: "lost work does not count", requests: of(plain, even), change: Change{Leave, hdd}, events: []Event{on(0, 1), changed, on(1, 0), end(0)}},
		{name: "relabelled", requests: of(onSSD), change: relabel, events: []Event{changed, on(0, 0)}, fault: "not one of [ssd]"},
		{name: "just relabelled", requests: of(onSSD), change: relabel, lag: 1, events: []Event{changed, on(0, 0)}},
		{name: "long relabelled", requests: of(plain, onSSD), change: relabel, lag: 1, events: []Event{changed, on(0, 1), on(1, 0)}, fault: "not one of [ssd]"},

		{name: "tight", requests: of(plain, plain), room: Tight, events: []Event{on(0, 0)}, fault: "only 1 of 2"},
		{name: "half full", requests: asking(Resources{CPU: 10}, Resources{CPU: 9}), room: Full, events: []Event{on(0, 0)}, fault: "only 50%"},
		{name: "full", requests: asking(Resources{CPU: 10}, Resources{CPU: 9}, Resources{CPU: 9}), room: Full, events: []Event{on(0, 0), on(1, 1)}},
	} {
		w := &Workload{
			Nodes: []Node{ssd, hdd}, Room: c.room, Initial: cmp.Or(c.live, len(c.requests)),
			Request: func(number int) Request { return c.requests[number] },
			Apps: []App{
				plain:    {"web", Rule{}},
				inZone0:  {"web", rule(On, ByZone, "z0")},
				onSSD:    {"web", rule(On, Disk, "ssd")},
				together: {"web", rule(With, ByZone, "web")},
				apart:    {"web", rule(NotWith, ByNode, "web")},
				even:     {"web", rule(Spread, ByZone, "web")},
			},
		}
		checker := NewChecker(w)
		checker.Lag, checker.PooledGPUs = c.lag, c.pooled
		err := checker.Replay(Log{Events: c.events, Changes: []Change{c.change}, Arrived: len(c.requests)})
		if (err == nil) != (c.fault == "") || err != nil && !strings.Contains(err.Error(), c.fault) {
			t.Errorf("%s: got %v, want %q", c.name, err, c.fault)
		}
	}
}
