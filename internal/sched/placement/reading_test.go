package placement

import (
	"cmp"
	"testing"

	"github.com/berth/berth/fleet"
)

// Neighbours here round to the same float.
func TestNumbersAreComparedExactly(t *testing.T) {
	rising := []string{"-1", "0.99999999999999999999", "1", "1.00000000000000000001", "4503599627370495", "4503599627370495.1", "9007199254740992", "9007199254740993"}
	for i, low := range rising {
		for k, high := range rising {
			a, b := reading{text: low}, reading{text: high}
			if !a.is(fleet.Number) || !b.is(fleet.Number) || a.compare(fleet.Number, &b) != cmp.Compare(i, k) {
				t.Errorf("%s and %s are in the wrong order", low, high)
			}
		}
	}
}
