package measure

import (
	"runtime"
	"strings"
	"testing"

	"github.com/berth/berth/bench/workload"
)

// idle places nothing, and calls work.
type idle struct{ work func() }

func (s idle) Work() error   { s.work(); return nil }
func (s idle) Finish() error { return nil }

func TestASampleNeedsItsCollections(t *testing.T) {
	w := &workload.Workload{}
	steady := &Steady{Scheduler: idle{runtime.GC}, Stream: workload.NewStream(w), Checker: workload.NewChecker(w)}
	sample, err := steady.Sample(Span{Collections: 3})
	if err != nil || sample.Collections < 3 {
		t.Errorf("got %+v, %v; want 3 collections", sample, err)
	}

	usual := patience
	t.Cleanup(func() { patience = usual })
	patience = 0
	steady.Scheduler = idle{func() {}}
	_, err = steady.Sample(Span{Collections: 3})
	if err == nil || !strings.Contains(err.Error(), "a sample needs 3") {
		t.Errorf("a sample with no collection gave %v", err)
	}
}
