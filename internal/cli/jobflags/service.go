package jobflags

import (
	"time"

	"github.com/berth/berth/internal/cli/cmdline"
	"github.com/berth/berth/job"
)

func (s builder) addService() {
	s.word("ready", "the `PROBE` that says when an instance serves: http:PORT/PATH, tcp:PORT or exec:COMMAND, where PORT is a --port's name (default: once it has been up for 10s)",
		func(j *job.Job, text string) { j.Ready = text })
	s.time("ready-timeout", "readyTimeout", "restart a restartable instance, or roll its new version back, once it has failed --ready for this `TIME` (default 10m at its start, 1m later)",
		func(j *job.Job) *time.Duration { return &j.ReadyTimeout })
	s.one("parallel", "parallel", "replace `N` instances of a service at a time, in a rollover, drain or rebalance (default 1)", func(j *job.Job, text string) (err error) {
		j.Parallel, err = cmdline.WholeNumber(text, 1)
		return err
	})
}
