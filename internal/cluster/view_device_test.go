package cluster_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/berth/berth/internal/cluster"
)

func (l *lab) devicesOn(id string) (lines []string) {
	l.t.Helper()
	n, err := l.DevicesOn(id)
	l.must(err)
	for _, d := range n.Devices {
		line := fmt.Sprint(d.Resource, "=", d.Name, " ", d.State)
		for _, h := range d.Holders {
			line += fmt.Sprintf(" %s:%s/%d:%d", h.Owner, h.Job, h.Index, h.Millis)
		}
		lines = append(lines, line)
	}
	return lines
}

func (l *lab) outages(selector string) (lines []string) {
	l.t.Helper()
	outages, err := l.Outages(selector)
	l.must(err)
	for _, o := range outages {
		lines = append(lines, strings.Join(strings.Fields(fmt.Sprintln(o.Node, o.Device, o.Kind, o.Instances, o.Reason)), " "))
	}
	return lines
}

func TestDevicesNameTheirHoldersWhateverBecomesOfThem(t *testing.T) {
	l := labOf(t, "n10", "n9")
	l.offer("n2", "gpu=0,1,2,10")
	l.runAs("ann", "name: whole, resources: {gpu: 2, cpu: 1}")
	l.runAs("bob", "name: part, count: 2, resources: {gpu: 0.25, cpu: 1}")
	const whole, parts = " ann:whole/0:1000", " bob:part/0:250 bob:part/1:250"
	l.expectLines(l.devicesOn("n2"), "gpu=0 HELD"+whole, "gpu=1 HELD"+whole, "gpu=2 HELD"+parts, "gpu=10 FREE")
	l.expectLines(l.outages(""))

	l.must(l.cordonDevices("n2", "gpu=2", true))
	l.offer("n2", "gpu=2,10")
	l.rejoin("n2", func(r *cluster.NodeReport) {
		r.UnavailableDevices = []cluster.UnavailableDevice{{Resource: "gpu", Name: "1", Reason: "it has fallen off the bus"}}
		r.Warnings = []string{"gpu=1 is hot"}
	})
	l.MarkDown([]string{"n9"})
	l.must(l.Cordon(admin, []string{"n9", "n10"}, true))
	l.restart()
	l.expectLines(l.devicesOn("n2"), "gpu=0 LOST"+whole, "gpu=1 LOST"+whole, "gpu=2 CLOSED"+parts, "gpu=10 FREE")
	l.expectLines(l.outages(""), "n2 gpu=1 LOST 1 it has fallen off the bus", "n2 gpu=2 CORDONED 2", "n9 DOWN 0", "n9 CORDONED 0", "n10 CORDONED 0")
	l.expectLines(l.outages("NODE_ID=n10"), "n10 CORDONED 0")

	l.MarkDown([]string{"n2"})
	l.contains(l.devicesOn("n2"), "gpu=10 LOST")
}

func TestADeviceIsSuspectedAndThenAvoided(t *testing.T) {
	l := labOf(t, "n1 gpu=2")
	for _, owner := range []string{"ann", "bob", "cat"} {
		l.expectLines(l.devicesOn("n1"), "gpu=0 FREE", "gpu=1 FREE")
		l.submitFor(owner, "name: "+owner+", count: 8, resources: {gpu: 1, cpu: 1}")
		l.sweep(owner, onGPU("n1", "1"))
		if owner == "ann" {
			l.expectLines(l.outages(""), "n1 gpu=1 SUSPECTED 0 ann kept failing there, and ran well elsewhere")
		}
	}
	l.expectLines(l.outages(""), "n1 gpu=1 AVOIDED 0 ann, bob, cat kept failing there, and ran well elsewhere")
	l.expectLines(l.devicesOn("n1"), "gpu=0 FREE", "gpu=1 AVOIDED")
}
