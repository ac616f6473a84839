package leader

import (
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestAFullQueueMakesCallersWaitAndThenRefusesThem(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		stuck := &term{ctx: t.Context(), queue: make(chan *call, maxQueued)}
		answers := make(chan error, maxQueued+2)
		for range cap(answers) {
			go func() { answers <- stuck.send(t.Context(), nil) }()
		}
		time.Sleep(longestWait / 2)
		(<-stuck.queue).answer(nil) // which lets one of the two that wait in
		must(t, <-answers)

		if err := <-answers; !errors.Is(err, ErrUnavailable) || !strings.Contains(err.Error(), "more than 4096 requests") {
			t.Errorf("the caller with no place got %v", err)
		}
		if synctest.Wait(); len(answers) > 0 || len(stuck.queue) != maxQueued {
			t.Errorf("%d more were answered, and %d are queued", len(answers), len(stuck.queue))
		}
	})
}
