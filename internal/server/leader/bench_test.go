package leader

import (
	"fmt"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/berth/berth/fleet"
	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/internal/server/store"
	"github.com/berth/berth/job"
)

func addFleet(b *testing.B, l *Leader, size int) {
	fleetOf := make([]fleet.Node, size)
	for i := range fleetOf {
		fleetOf[i] = fleet.Node{ID: fmt.Sprint("n", i), Resources: job.Resources{CPU: 1_000_000, Memory: 1 << 40}}
	}
	must(b, l.Do(b.Context(), func(c *cluster.Cluster) error { return c.AddNodes(admin, nil, fleetOf) }))
}

// BenchmarkSubmit stores and places one held instance a request, each with a request id.
func BenchmarkSubmit(b *testing.B) {
	for _, clients := range []int{1, 64} {
		b.Run(fmt.Sprint(clients, " clients"), func(b *testing.B) {
			l := startAlone(b)
			addFleet(b, l, 5000)
			var sent atomic.Int64
			var group sync.WaitGroup
			b.ResetTimer()
			for range clients {
				group.Go(func() {
					for i := sent.Add(1); i <= int64(b.N); i = sent.Add(1) {
						name := fmt.Sprint("j", i)
						_, err := l.Once(b.Context(), Request{ID: name}, func(c *cluster.Cluster) ([]byte, error) {
							return []byte(name), submit(job.Job{Name: name})(c)
						})
						if err != nil {
							b.Error(err)
							return
						}
					}
				})
			}
			group.Wait()
			b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "requests/s")
			b.ReportMetric(float64(b.N)/float64(l.Status().Commits), "requests/commit")
		})
	}
}

// BenchmarkRestart goes from a closed directory with 50,000 nodes and 500,000 instances to leading.
func BenchmarkRestart(b *testing.B) {
	config := store.Config{Dir: b.TempDir()}
	l, stop := start(b, config, "")
	addFleet(b, l, 50_000)
	for i := range 500 {
		must(b, l.Do(b.Context(), submit(job.Job{Name: fmt.Sprint("j", i), Count: 1000})))
	}
	for b.Loop() {
		b.StopTimer()
		stop()
		b.StartTimer()
		_, stop = start(b, config, "")
	}
}
