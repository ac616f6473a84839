package cluster_test

import (
	"fmt"
	"testing"

	"github.com/berth/berth/job"
)

// BenchmarkDescribe is the writer's time for one refresh of a job's page, among 5,000 nodes and 90,000 jobs.
func BenchmarkDescribe(b *testing.B) {
	l := labOf(b)
	for i := range 5000 {
		l.join(fmt.Sprint("n", i))
	}
	past := make([]job.Job, 90_000)
	for i := range past {
		past[i] = job.Job{Name: fmt.Sprint("past-", i), Hold: true, NoWait: true, Resources: job.Resources{GPU: 1000}, Labels: []string{fmt.Sprint("yr.program:p", i/30_000)}}
	}
	_, err := l.Submit(admin, past, false)
	l.must(err)
	l.submit("name: small, hold: true")
	l.submit("name: service, count: 100000, restart: always")
	l.submit("name: sweep, count: 100000, resources: {gpu: 1}")
	l.catchUp()
	for _, name := range []string{"small", "past-1", "service", "sweep"} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				_, err := l.Describe(admin, name)
				l.must(err)
			}
		})
	}
}
