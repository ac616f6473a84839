package scalar

import (
	"testing"
	"time"
)

func TestFormatDuration(t *testing.T) {
	for d, want := range map[time.Duration]string{
		0: "0s", 250 * time.Millisecond: "250ms", 90 * time.Second: "1m30s", 10 * time.Minute: "10m",
		90 * time.Minute: "1h30m", 36 * time.Hour: "36h", 48 * time.Hour: "2d",
	} {
		if got := FormatDuration(d); got != want {
			t.Errorf("%v: got %s; want %s", d, got, want)
		}
	}
}
