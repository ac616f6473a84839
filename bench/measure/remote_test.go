package measure

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/berth/berth/bench/process"
)

func TestSettlingLastsWhileServersWorkAndCountsTheirCPU(t *testing.T) {
	for busy, want := range map[time.Duration]time.Duration{0: 0, 450 * time.Millisecond: 450 * time.Millisecond, time.Hour: 2 * time.Second} {
		synctest.Test(t, func(t *testing.T) {
			began := time.Now()
			used, err := Settle(func() (process.Usage, error) {
				return process.Usage{CPU: time.Minute + min(time.Since(began), busy)}, nil
			})
			if err != nil || used != want {
				t.Errorf("servers that were busy for %s used %s, %v; want %s", busy, used, err, want)
			}
		})
	}
}
