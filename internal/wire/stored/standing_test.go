package stored

import (
	"testing"

	"github.com/berth/berth/internal/sched/placement"
)

func TestAStandingIsKeptWhole(t *testing.T) {
	want := placement.Standing{Rules: [6]uint16{1, 0, 256, 4096, 300, 0}, SparedGPUs: true, AvoidedCrowding: true, HeldImage: true}
	if got := decodeStanding(encodeStanding(make([]byte, 64), want)); got != want {
		t.Errorf("%v comes back as %v", want, got)
	}
	if got := decodeStanding([]byte{1, 0, 64, 0, 0, 2}); got != (placement.Standing{Rules: [6]uint16{1, 0, 64, 0, 0, 2}}) {
		t.Errorf("a record with single bytes gives %v", got)
	}
}
