package leader

import (
	"bytes"
	"runtime/pprof"
	"time"
)

// stuckFor is how long the writer has been in one step, if that is too long, or else 0.
func (t *term) stuckFor() time.Duration {
	began := t.stepBegan.Load()
	if began == nil || time.Since(*began) < t.leader.config.StuckAfter {
		return 0
	}
	return time.Since(*began)
}

// watchStep starts the watch on one step of the writer, and returns the function that ends it.
func (t *term) watchStep() (done func()) {
	began := time.Now()
	t.stepBegan.Store(&began)
	t.watchdog.Reset(t.leader.config.StuckAfter)
	return func() {
		t.stepBegan.Store(nil)
		if !t.watchdog.Stop() {
			t.leader.log.Warn("the writer is working again", "after", time.Since(began).Round(time.Millisecond))
		}
	}
}

func (t *term) reportStuck() {
	var stacks bytes.Buffer
	_ = pprof.Lookup("goroutine").WriteTo(&stacks, 1) // a buffer takes it all
	t.leader.log.Error("the writer is stuck, and no request is answered; this is a bug in Berth", "for", t.leader.config.StuckAfter, "goroutines", stacks.String())
}
