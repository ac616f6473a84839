package demo

import (
	"math"
	"time"

	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/job"
)

// pastUsage makes up a month that ends about where the backdrop begins: steady
// services, long training runs, nightly batches, and notebooks by day.
func pastUsage() (past []cluster.PastUse) {
	const hours = 30 * 24
	for ago := range hours + 1 {
		// wave goes from 1, at present, to 0 and back in so many hours.
		wave := func(period float64) float64 { return (1 + math.Cos(2*math.Pi*float64(ago)/period)) / 2 }
		add := func(owner string, cpus, gpus float64) {
			held := job.Resources{CPU: int64(cpus) * 1000, Memory: int64(4*cpus+24*gpus) << 30, GPU: int64(gpus) * 1000}
			past = append(past, cluster.PastUse{Owner: owner, Ago: time.Duration(ago) * time.Hour, Held: held})
		}
		trainingNodes := math.Round(8*wave(110)*(0.5+wave(410)/2)/2) * 2
		add("admin", 1000+390*wave(24), 28+12*wave(24))
		add("alice", 56*trainingNodes, 8*trainingNodes)
		add("bob", 200+830*wave(24)*wave(53), 4*math.Round(13*wave(67)))
		add("carol", 40+160*(1-wave(24)), 2+30*(1-wave(24))*(1-wave(168)))
	}
	return past
}
