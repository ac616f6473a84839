// Engine compares Berth with the tuned kube-scheduler, with no API and no disk under either.
package main

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/berth/berth/bench/berth"
	"github.com/berth/berth/bench/daemon"
	"github.com/berth/berth/bench/figures"
	"github.com/berth/berth/bench/kube"
	"github.com/berth/berth/bench/measure"
	"github.com/berth/berth/bench/workload"
)

var (
	size, names = workload.Flags(workload.Names)
	samples     = flag.Int("samples", 3, "samples of each side")
	span        = measure.SpanFlags(measure.Span{AtLeast: 3 * time.Second, Collections: 3})
	peerSpan    = flag.Duration("peer-span", 2*time.Second, "the time of one of the peer's samples")
	peerGOGC    = flag.String("peer-gogc", "100,800", "the peer runs at each of these, and the best counts")
	out         = flag.String("out", "out/engine.json", "the file for the figures")
	side        = flag.String("serve", "", "hold one side, berth or peer; the benchmark passes this to copies of itself")
	initial     = flag.String("initial", "", "with -serve, the file in which Berth tells the peer where the initial requests go")
)

func main() {
	log.SetFlags(0)
	flag.Parse()
	run := compareAll
	switch *side {
	case "berth":
		run = serveBerth
	case "peer":
		run = servePeer
	}
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func serveBerth() error {
	daemon.PaceCollector()
	steady, err := berth.Steady(workload.New((*names)[0], *size))
	if err != nil {
		return err
	}
	text, err := json.Marshal(steady.Stream.Peek())
	if err != nil {
		return err
	}
	if err := os.WriteFile(*initial, text, 0o600); err != nil {
		return err
	}
	return measure.Serve(steady, *span)
}

func servePeer() error {
	text, err := os.ReadFile(*initial)
	if err != nil {
		return err
	}
	var start workload.Log
	if err := json.Unmarshal(text, &start); err != nil {
		return err
	}
	w := workload.New((*names)[0], *size)
	stream := workload.NewStream(w)
	peer, err := kube.NewScheduler(context.Background(), stream, start)
	if err != nil {
		return err
	}
	return measure.Serve(&measure.Steady{Scheduler: peer, Stream: stream, Checker: kube.NewChecker(w)}, measure.Span{AtLeast: *peerSpan})
}

func compareAll() error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	table := figures.NewTable("workload", figures.Wide("Berth"), figures.Wide("kube-scheduler"), figures.Wide("ratio"), "collections", "peer's GOGC")
	return measure.CompareEach(ctx, *names, *size, *out, func(name string) (figures.Comparison, error) {
		gogcs := strings.Split(*peerGOGC, ",")
		all, err := sample(ctx, name, gogcs)
		if err != nil {
			return figures.Comparison{}, err
		}
		ours, theirs, best := all[0], all[1:], 0
		for i := range theirs {
			if theirs[i].Rate().Median > theirs[best].Rate().Median {
				best = i
			}
		}
		c := figures.Comparison{Workload: name, Berth: ours.Rate(), Peer: theirs[best].Rate()}
		collections := fmt.Sprint(ours.Total().Collections, " / ", theirs[best].Total().Collections)
		table.Row(append(c.Cells(), collections, gogcs[best])...)
		return c, nil
	})
}

// sample gives Berth's samples, and then the peer's at each GOGC.
func sample(ctx context.Context, name string, gogcs []string) ([]measure.Samples, error) {
	dir, err := os.MkdirTemp("", "engine")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	var samplers []func() (measure.Sample, error)
	for i, gogc := range slices.Concat([]string{""}, gogcs) {
		side := "peer"
		if i == 0 {
			side = "berth"
		}
		child, err := measure.StartChild(ctx, gogc, "-workloads="+name, "-serve="+side, "-initial="+filepath.Join(dir, "initial.json"))
		if err != nil {
			return nil, err
		}
		defer child.Kill()
		samplers = append(samplers, child.Sample)
	}
	return measure.Interleave(*samples, samplers...)
}
