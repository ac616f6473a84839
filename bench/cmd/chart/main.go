// Chart draws the figures that the commands engine and e2e saved.
package main

import (
	"flag"
	"log"
	"os"

	"github.com/berth/berth/bench/figures"
)

func main() {
	log.SetFlags(0)
	engine := flag.String("engine", "out/engine.json", "the figures of make bench-engine")
	e2e := flag.String("e2e", "out/e2e.json", "the figures of make bench-e2e")
	out := flag.String("out", "../docs/project/benchmarks.svg", "the file to draw")
	flag.Parse()
	svg, err := figures.Chart([]figures.Panel{
		{Title: "In one process", Peer: "kube-scheduler, tuned", Comparisons: load(*engine, "bench-engine")},
		{Title: "End to end, through the API and onto disk", Peer: "kube-apiserver, etcd and kube-scheduler", Comparisons: load(*e2e, "bench-e2e")},
	})
	if err == nil {
		err = os.WriteFile(*out, []byte(svg), 0o644)
	}
	if err != nil {
		log.Fatal(err)
	}
}

func load(path, target string) []figures.Comparison {
	comparisons, err := figures.Load(path)
	if err != nil {
		log.Fatalf("%v; run make %s first", err, target)
	}
	return comparisons
}
