package replay

import (
	"context"
	"encoding/xml"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/berth/berth/fleet"
	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/job"
)

var everyStrategy = []job.Strategy{job.StrategyThrifty, job.StrategyPack, job.StrategySpread}

// synthetic has 60 nodes of three models, and pods that ask for about 80% of their GPUs.
func synthetic(t *testing.T) *Trace {
	random, nodes, pods := rand.New(rand.NewPCG(1, 2)), nodesHeader, podsHeader
	pick := func(texts ...string) string { return texts[random.IntN(len(texts))] }
	for i := range 60 {
		nodes += fmt.Sprintf("n%d,%s\n", i, []string{"96000,786432,8,big", "32000,131072,4,mid", "24000,65536,2,small"}[i%3])
	}
	for i := range 280 {
		pods += fmt.Sprintf("p%d,%s,%s,%s\n", i, pick("2000,8192", "4000,16384", "8000,24576", "12000,32768"),
			pick("0,0", "1,250", "1,300", "1,400", "1,600", "1,700", "1,1000", "1,1000", "1,1000", "2,1000"), pick("", "", "", "", "mid", "big|small"))
	}
	return mustRead(t, nodes, pods)
}

func mustCompare(t *testing.T, trace *Trace, o Options) Report {
	t.Helper()
	r, err := trace.Compare(t.Context(), o)
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func TestThePodsAsListed(t *testing.T) {
	trace := mustRead(t, twoNodes, podsHeader+"a,1,1,1,500,A10\nb,1,1,2,1000,A10\nc,1,1,4,1000,\nd,1,1,2,1000,\n")
	r := mustCompare(t, trace, Options{Strategies: everyStrategy[:1]})
	curve := r.Results[0].Curve
	r.Results[0].Curve = []Point{curve[12], curve[13], curve[212], curve[len(curve)-1]}
	want := Report{Nodes: 2, GPUs: 4, Pods: 4, Demand: 212.5, Seeds: []int{}, Misfits: []string{"c"}, Results: []Result{{
		Strategy: job.StrategyThrifty, Placed: 2, Dropped: 2,
		Curve:      []Point{{12, 0, 0, 0}, {13, 12.5, 12.5, 12.5}, {212, 12.5, 12.5, 12.5}, {212.5, 62.5, 62.5, 62.5}},
		Placements: []Placement{{"a", "n2", []string{"0"}}, {"b", "", []string{}}, {"c", "", []string{}}, {"d", "n1", []string{"0", "1"}}},
	}}}
	if diff := cmp.Diff(want, r); diff != "" {
		t.Error(diff)
	}
}

func TestArrivalsAreEveryPodAndThenDrawsUpToTheDemand(t *testing.T) {
	trace := synthetic(t)
	for _, percent := range []int{30, 130} {
		list, err := trace.arrivals(1, percent)
		if err != nil {
			t.Fatal(err)
		}
		left, distinct := trace.gpu*int64(percent)/100, map[*pod]bool{}
		for i, p := range list {
			if left -= p.need.GPU; i < len(trace.pods) && distinct[p] {
				t.Fatalf("%s came twice before all had come once", p.name)
			}
			distinct[p] = true
		}
		if left < 0 || left >= 2*wholeGPU {
			t.Errorf("at %d%% the demand fell short by %d", percent, left)
		}
		if other, _ := trace.arrivals(2, percent); slices.Equal(list[:10], other[:10]) {
			t.Error("two seeds gave one order")
		}
	}
}

func TestThriftyPacksBestAndSeedsRepeat(t *testing.T) {
	trace, done := synthetic(t), 0.0
	o := Options{Strategies: everyStrategy, Demand: 130, Seeds: 3, FirstSeed: 5, Progress: func(share float64) { done = share }}
	r := mustCompare(t, trace, o)
	if done < 0.999 || !cmp.Equal(r.Seeds, []int{5, 6, 7}) || !cmp.Equal(r, mustCompare(t, trace, o)) {
		t.Errorf("progress ended at %v, the seeds were %v, or a second run differed", done, r.Seeds)
	}
	for _, demand := range []int{100, 130} {
		thrifty := r.Results[0].Curve[demand]
		if thrifty.Lowest >= thrifty.Allocated || thrifty.Allocated >= thrifty.Highest {
			t.Errorf("the mean is not inside the range: %+v", thrifty)
		}
		for _, other := range r.Results[1:] {
			if at := other.Curve[demand]; at.Allocated >= thrifty.Allocated {
				t.Errorf("%s gave %+v, and thrifty %+v", other.Strategy, at, thrifty)
			}
		}
	}
}

func TestAReplayPlacesAsAServerWould(t *testing.T) {
	trace, admin := synthetic(t), cluster.Caller{Name: "admin", Admin: true}
	for _, result := range mustCompare(t, trace, Options{Strategies: everyStrategy}).Results {
		var nodes []fleet.Node
		for _, n := range trace.nodes {
			nodes = append(nodes, n.spec())
		}
		c := cluster.New(cluster.Config{})
		if err := c.AddNodes(admin, nil, nodes); err != nil {
			t.Fatal(err)
		}
		for i, p := range trace.inOrder() {
			j := p.job(i, result.Strategy)
			j.NoWait = true
			_, submitErr := c.Submit(admin, []job.Job{*j}, false)
			list, _, err := c.Instances(cluster.Caller{Admin: true}, cluster.InstanceQuery{Job: j.Name}, cluster.Page{})
			if err := errors.Join(submitErr, err); err != nil {
				t.Fatal(err)
			}
			if got := result.Placements[i]; got.Node != list[0].Node || !slices.Equal(got.GPUs, list[0].Devices["gpu"]) {
				t.Fatalf("%s: the replay gave %+v, and the cluster %s %v", result.Strategy, got, list[0].Node, list[0].Devices)
			}
		}
	}
}

func TestAReplayCanBeCancelled(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := synthetic(t).Compare(ctx, Options{Strategies: everyStrategy}); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestTheChartIsSoundAtAnyDemandAndKeepsTextAsText(t *testing.T) {
	for _, demand := range []int{0, 1, 130, MostDemand} {
		r := mustCompare(t, mustRead(t, twoNodes, threePods), Options{Strategies: everyStrategy, Demand: demand, Seeds: 2})
		svg := r.SVG("<b>&\x01\xff.csv")
		var page struct {
			Texts []string `xml:"text"`
			Plots []struct {
				Lines []struct{} `xml:"polyline"`
			} `xml:"g"`
		}
		if err := xml.Unmarshal(svg, &page); err != nil {
			t.Fatal(err)
		}
		curve := r.Results[1].Curve
		if !strings.HasPrefix(page.Texts[1], "<b>&\ufffd\ufffd.csv") || !slices.Contains(page.Texts, fmt.Sprintf("pack %.1f%%", curve[len(curve)-1].Allocated)) {
			t.Errorf("at %d%% the texts are %q", demand, page.Texts)
		}
		if len(page.Plots) != 2 || len(page.Plots[1].Lines) != 4 || strings.Contains(string(svg), "NaN") || strings.Contains(string(svg), "Inf") {
			t.Errorf("at %d%% the chart is\n%s", demand, svg)
		}
	}
}
