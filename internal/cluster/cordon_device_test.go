package cluster_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/berth/berth/fleet"
	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/internal/input/refusal"
	"github.com/berth/berth/job"
	"github.com/berth/berth/report"
)

// offer has a node's agent report these devices, such as "gpu=0,1 board=a".
func (l *lab) offer(id, devices string) {
	l.reports[id] = cluster.NodeReport{
		ID: id, AgentID: "agent", Resources: job.Resources{CPU: 16000, Memory: 64 << 30}, Devices: deviceNames(devices),
	}
	l.must(l.Join(l.reports[id]))
}

func deviceNames(text string) map[string][]string {
	devices := map[string][]string{}
	for word := range strings.FieldsSeq(text) {
		resource, names, _ := strings.Cut(word, "=")
		devices[resource] = strings.Split(names, ",")
	}
	return devices
}

func (l *lab) cordonDevices(nodes, devices string, on bool) error {
	return l.CordonDevices(admin, strings.Fields(nodes), deviceNames(devices), on)
}

// expectDevices lists what each live instance of a job holds, with "-" for one that waits.
func (l *lab) expectDevices(name, want string) {
	l.t.Helper()
	var held []string
	for _, in := range l.live(name) {
		text := strings.Join(append(in.Devices["gpu"], in.Devices["board"]...), ",")
		if in.State == report.Pending {
			text = "-"
		}
		held = append(held, text)
	}
	if got := strings.Join(held, " "); got != want {
		l.t.Fatalf("%s holds %q, want %q", name, got, want)
	}
}

func TestWorkOnACordonedDeviceRunsOnAndTakesNothingFromTheRest(t *testing.T) {
	l := labOf(t)
	l.offer("a", "gpu=0,1 board=x,y")
	l.run("name: old, resources: {gpu: 1, board: 1}")
	l.must(l.cordonDevices("a", "gpu=0 board=x", true))
	l.run("name: new, count: 2, resources: {gpu: 1, board: 1}")
	l.expectDevices("old", "0,x")
	l.expectDevices("new", "1,y -")
	n, err := l.Node("a")
	l.must(err)
	l.contains(fmt.Sprint(n.Used.GPU, n.Capacity.GPU, n.Devices), "2000 2000 [{board x 1000 true} {board y 1000 false} {gpu 0 1000 true} {gpu 1 1000 false}]")

	l.exit("old", 0, 0)
	l.expectDevices("new", "1,y -")
	l.must(l.cordonDevices("a", "gpu=0", false))
	l.expectDevices("new", "1,y -")
	l.must(l.cordonDevices("a", "board=x", false))
	l.expectDevices("new", "1,y 0,x")
}

func TestADevicesCordonOutlastsAllButItsOwnUncordon(t *testing.T) {
	l := labOf(t)
	l.offer("a", "gpu=0,1")
	l.must(l.cordonDevices("a", "gpu=0", true))
	l.must(l.cordonDevices("a", "gpu=0", true))
	l.must(l.Drain(admin, []string{"a"}, true))
	plan, err := l.Preview(func() error { return l.Cordon(admin, []string{"a"}, false) })
	l.must(err)
	l.contains(plan.Warnings, "gpu=0 on a stays cordoned")
	l.must(l.Cordon(admin, []string{"a"}, false))
	l.offer("a", "gpu=1")
	l.restart()
	l.offer("a", "gpu=0,1")
	l.run("name: j, count: 2, resources: {gpu: 1}")
	l.expectDevices("j", "1 -")

	offline, err := cluster.FromSnapshot(l.Snapshot())
	l.must(err)
	plan, err = offline.Plan(admin, l.jobs("name: k, resources: {gpu: 1}"), fleet.WhatIf{})
	if l.must(err); len(plan.Placements) > 0 {
		t.Errorf("the snapshot has lost the cordon: %+v", plan)
	}
	var cordons []string
	for _, e := range l.Events(cluster.EventQuery{}) {
		if e.Action == "node.cordon" {
			cordons = append(cordons, e.Detail)
		}
	}
	l.contains(fmt.Sprint(cordons), "[gpu=0]")
}

func TestOnlyKnownDevicesCanBeCordoned(t *testing.T) {
	l := labOf(t)
	l.offer("a", "gpu=0,1,2")
	l.run("name: j, resources: {gpu: 1}")
	l.offer("a", "gpu=2")
	l.rejoin("a", func(r *cluster.NodeReport) {
		r.UnavailableDevices = []cluster.UnavailableDevice{{Resource: "gpu", Name: "1"}}
		r.Warnings = []string{"gpu=3 is only in a warning"}
	})
	l.restart()
	l.offer("b", "")
	l.must(l.AddNodes(admin, nil, []fleet.Node{{ID: "c", Resources: job.Resources{Named: map[string]int64{"licence": 2}}}}))
	l.refused(l.cordonDevices("a", "gpu=2,3", true), refusal.NotFound, "no device gpu=3, only gpu=2")
	l.refused(l.cordonDevices("a", "gpu=3", false), refusal.NotFound, "no device gpu=3")
	l.refused(l.cordonDevices("a b", "gpu=2", true), refusal.NotFound, `"b" has no devices`)
	l.refused(l.cordonDevices("c", "licence=0", true), refusal.Invalid, "only as an amount")
	l.refused(l.cordonDevices("a", "gpu=", true), refusal.Invalid, "name is missing")
	// One of the missing cards is held, and the agent reports the other.
	l.must(l.cordonDevices("a", "gpu=0,1", true))
	n, err := l.Node("a")
	l.must(err)
	l.contains(fmt.Sprint(n.CordonedDevices), "map[gpu:[0 1]]")
}

func TestACardsCordonClosesItsSlices(t *testing.T) {
	l := labOf(t)
	l.offer("a", "gpu=1:0,1:1,10:0")
	l.must(l.cordonDevices("a", "gpu=1", true))
	l.run("name: j, count: 3, resources: {gpu: 1}")
	l.expectDevices("j", "10:0 - -")
	l.refused(l.cordonDevices("a", "gpu=1:0", false), refusal.Conflict, "cordoned whole")
	l.must(l.cordonDevices("a", "gpu=1:1", true))
	l.must(l.cordonDevices("a", "gpu=1", false))
	l.expectDevices("j", "10:0 1:0 1:1")
}

func TestWorkOnACardThatLeftTakesNothingFromTheRest(t *testing.T) {
	l := labOf(t)
	l.offer("a", "gpu=0,1")
	l.run("name: old, resources: {gpu: 1}")
	l.offer("a", "gpu=1")
	l.run("name: new, count: 2, resources: {gpu: 1}")
	l.expectDevices("new", "1 -")
	l.offer("a", "gpu=0,1")
	l.expectDevices("new", "1 -")
}

func TestWorkPlacedBeforeItsDevicesHadNamesStillCounts(t *testing.T) {
	for _, resource := range []string{"gpu", "board"} {
		l := labOf(t)
		n := fleet.Node{ID: "a", Resources: job.Resources{CPU: 8000, Memory: 8 << 30}}
		l.must(n.Resources.Set(resource, "2"))
		l.must(l.AddNodes(admin, nil, []fleet.Node{n}))
		l.run("name: old, hold: true, resources: {" + resource + ": 1}")
		n.Devices = deviceNames(resource + "=x,y")
		l.must(l.AddNodes(admin, nil, []fleet.Node{n}))
		l.run("name: new, hold: true, count: 2, resources: {" + resource + ": 1}")
		l.expectDevices("new", "x -")
	}
}

func TestExplainOfAJobThatACordonedDeviceHoldsBack(t *testing.T) {
	const one = "name: old, resources: {gpu: 1}"
	for name, c := range map[string]struct {
		nodes, before, job string
		summary, mends     string
		verdict            report.Verdict
	}{
		"it needs every card": {
			"a", "", "resources: {gpu: 3}", "1 is short of 3 GPU (cordoned: gpu=0,1 on a)",
			"[uncordon gpu=0,1 on a; ask for 1 GPU or less]", report.VerdictWaiting,
		},
		"the idle card is the one to open": {
			"a", one, "resources: {gpu: 2}", "cordoned: gpu=0,1 on a",
			"[uncordon gpu=1 on a; ask for 1 GPU or less]", report.VerdictWaiting,
		},
		"work must end too": {
			"a", one, "resources: {gpu: 3}", "cordoned: gpu=0,1 on a",
			"[uncordon gpu=0,1 on a and free room on a (gpu=1); ask for 1 GPU or less]", report.VerdictWaiting,
		},
		"a gang": {
			"a b", "", "count: 2, gang: true, resources: {gpu: 2}", "cordoned: gpu=0,1 on a, gpu=0,1 on b",
			"[uncordon gpu=0 on a and uncordon gpu=0 on b; ask for 1 GPU each]", report.VerdictWaiting,
		},
		"no cordon is to blame": {
			"a", "", "resources: {gpu: 4}", "1 is too small for 4 GPU",
			"[ask for 1 GPU or less]", report.VerdictImpossible,
		},
	} {
		t.Run(name, func(t *testing.T) {
			l := labOf(t)
			for id := range strings.FieldsSeq(c.nodes) {
				l.offer(id, "gpu=0,1,2")
			}
			if c.before != "" {
				l.run(c.before)
			}
			l.must(l.cordonDevices(c.nodes, "gpu=0,1", true))
			l.run("name: asked, " + c.job)
			x := l.explain("asked")
			l.contains(x.Verdict, string(c.verdict))
			l.contains(x.Summary, c.summary)
			l.contains(l.job("asked").Reason, c.summary)
			l.contains(x.Nodes[0].Failures, "with gpu=0,1 cordoned")
			l.contains("["+strings.Join(mendTexts(x), "; ")+"]", c.mends)
		})
	}
}

func TestNoMendFreesACordonedDevice(t *testing.T) {
	l := labOf(t)
	l.offer("a", "gpu=0,1")
	l.run("name: onbad, resources: {gpu: 1}")
	l.run("name: ongood, resources: {gpu: 1}")
	l.must(l.cordonDevices("a", "gpu=0", true))
	l.run("name: asked, resources: {gpu: 1}")
	l.contains(fmt.Sprint(mendTexts(l.explain("asked"))), "[end ongood on a]")
}

func TestAGPUCanBeCordonedByItsUUID(t *testing.T) {
	l := labOf(t)
	l.offer("a", "gpu=1,2,3:0")
	l.rejoin("a", func(r *cluster.NodeReport) {
		r.Attributes = []fleet.Attribute{
			{Name: "gpu.uuid.1", Value: "GPU-ab1"}, {Name: "gpu.uuid.2", Value: "GPU-ab2"},
			{Name: "gpu.uuid.3", Value: "GPU-cd3"}, {Name: "gpu.uuid.3.0", Value: "MIG-ef4"},
		}
	})
	l.refused(l.cordonDevices("a", "gpu=GPU-ab", true), refusal.Invalid, "could mean gpu=1,2")
	l.refused(l.cordonDevices("a", "gpu=GPU-ab1,GPU-zz", true), refusal.NotFound, "'berth node show a' lists")
	l.refused(l.cordonDevices("a", "gpu=MIG-", true), refusal.NotFound, "no device gpu=MIG-")
	l.must(l.cordonDevices("a", "gpu=GPU-AB2,MIG-e", true))
	l.run("name: j, count: 3, resources: {gpu: 1}")
	l.expectDevices("j", "1 - -")
	l.must(l.cordonDevices("a", "gpu=GPU-cd3", false))
	l.expectDevices("j", "1 3:0 -")
}
