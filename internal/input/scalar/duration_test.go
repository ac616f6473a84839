package scalar

import (
	"fmt"
	"strings"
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

func TestParseDuration(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"0": 0, "90s": 90 * time.Second, "10m": 10 * time.Minute, "1h 30m": 90 * time.Minute, "250ms": 250 * time.Millisecond,
		"3d": 72 * time.Hour, "1.5d": 36 * time.Hour, "1d12h": 36 * time.Hour,
	} {
		for _, text := range []string{text, FormatDuration(want)} {
			if got, err := ParseDuration(text); err != nil || got != want {
				t.Errorf("%q: got %v, %v; want %v", text, got, err, want)
			}
		}
	}
	for _, text := range []string{"", "5", "-1s", "1d-1h", "1d5", "1 5m", "d", "2w", "999999d", "never"} {
		if _, err := ParseDuration(text); err == nil || !strings.HasPrefix(err.Error(), fmt.Sprintf("%q", text)) {
			t.Errorf("%q: got %v", text, err)
		}
	}
}
