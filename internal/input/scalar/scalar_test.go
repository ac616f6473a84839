package scalar

import (
	"cmp"
	"strings"
	"testing"
)

func TestNumber(t *testing.T) {
	for text, want := range map[string]string{
		"8": "8", "8.0": "8", "010": "10", "08": "8", "-.5": "-1/2", "+5.": "5", "0.1": "1/10", "1e3": "1000", "1E-2": "1/100",
		"-2147483648Gi": "-2305843009213693952", "9000000000Gi": "9663676416000000000", "3Mi": "3145728",
		"500m": "1/2", "2k": "2000", "4G": "4000000000", "4GB": "4000000000", "40Gi": "42949672960", "1 KiB": "1024", "7B": "7",
		"1E": "1000000000000000000", "9007199254740993": "9007199254740993",
	} {
		if got, ok := Number(text); !ok || got.RatString() != want {
			t.Errorf("%s: got %v; want %s", text, got, want)
		}
	}
	for _, text := range []string{"", ".", "Gi", "1MGi", "1i", "1,5", "1_000", "0x10", "1/2", "1.2.3", "1e100", "NaN", "4gb", " 4", "4 ", "4\n", "８"} {
		if got, ok := Number(text); ok {
			t.Errorf("%q reads as %v", text, got)
		}
	}
}

func TestVersionOrder(t *testing.T) {
	// Each line is above the one before, and equal within itself.
	ladder := strings.Split(`0 0.0
		1.0-alpha 1.0.0alpha
		1.0-alpha.2
		1.0-beta
		1.0rc1 1.0-RC1 1rc01
		1.0rc2
		1.0rc10
		1 v1 V1.0 1.00.0
		1.0+rc1
		3.9
		3.10 3.10.0
		5.15
		5.15.0-99-generic
		5.15.0-134-generic
		5.15.1
		550.9
		550.90.07 550.90.7
		99999999999999999999999`, "\n")
	rungs := map[string]int{}
	for i, line := range ladder {
		for text := range strings.FieldsSeq(line) {
			rungs[text] = i
		}
	}
	for a, i := range rungs {
		for b, j := range rungs {
			v, vOK := ParseVersion(a)
			w, wOK := ParseVersion(b)
			if got := v.Compare(w); !vOK || !wOK || got != cmp.Compare(i, j) {
				t.Errorf("%s against %s: got %d", a, b, got)
			}
		}
	}
	for _, text := range []string{"", "v", "latest", "1.", "1-", "1..2", "40Gi", "3A06", "1.2 beta", "-1"} {
		if _, ok := ParseVersion(text); ok {
			t.Errorf("%q reads as a version", text)
		}
	}
}

func TestNamesAndValues(t *testing.T) {
	for text, want := range map[string]struct{ name, value bool }{
		"a.io/b_c-1": {true, true}, "机架": {true, true}, "हिन्दी": {true, true},
		"": {false, true}, "a b": {false, true}, "a:b": {false, true},
		"a\tb": {}, "a\u0085": {}, "a\xff": {},
		strings.Repeat("a", MaxName): {true, true}, strings.Repeat("a", MaxName+1): {false, true},
		strings.Repeat("a", MaxValue): {false, true}, strings.Repeat("a", MaxValue+1): {},
	} {
		if name, value := CheckName(text), CheckValue(text); (name == nil) != want.name || (value == nil) != want.value {
			t.Errorf("%.20q: as a name %v, as a value %v", text, name, value)
		}
	}
}
