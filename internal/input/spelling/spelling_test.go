package spelling

import (
	"slices"
	"strings"
	"testing"
)

func TestNearest(t *testing.T) {
	known := []string{"rack", "pack", "affinities", "os", "zone", "Zone", "größe"}
	for range 2 {
		for word, want := range map[string]string{
			"rak": "rack", "rakc": "rack", "RACK": "rack", "afinitis": "affinities", "OS": "os", "zone": "Zone",
			"back":  "pack", // a tie goes to the lower word
			"grose": "", "größ": "größe", "große": "größe", "gröse": "größe",
			"or": "", "disk": "", "affini": "", "": "", strings.Repeat("a", 1000): "",
		} {
			if got, ok := Nearest(word, slices.Values(known)); got != want || ok != (want != "") {
				t.Errorf("%.20s: got %q, %v; want %q", word, got, ok, want)
			}
		}
		slices.Reverse(known)
	}
}

func TestLengthsCountLettersNotBytes(t *testing.T) {
	for word, want := range map[string]string{"机架位": "机架位置", "北京": "", "cafe": "café", "мир": ""} {
		if got, _ := Nearest(word, slices.Values([]string{"机架位置", "上海", "café", "мак"})); got != want {
			t.Errorf("%s: got %q; want %q", word, got, want)
		}
	}
}

func TestHint(t *testing.T) {
	if got := Hint("rak", "rack"); got != `; did you mean "rack"?` {
		t.Errorf("got %q", got)
	}
	if got := Hint("rack", "rack"); got != "" {
		t.Errorf("a right word gets %q", got)
	}
}
