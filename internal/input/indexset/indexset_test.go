package indexset

import (
	"fmt"
	"strings"
	"testing"
)

func TestSetsAreWrittenInOrderAsRanges(t *testing.T) {
	for text, want := range map[string]string{"0": "0", "10-20, 7,3": "3,7,10-20", "7,8,9": "7-9", "0-20:10,100": "0,10,20,100", "1-5:2000000000": "1"} {
		set, err := Parse(text, 100)
		if err != nil || set.String() != want {
			t.Errorf("%q gives %q, %v; want %q", text, set, err, want)
		}
	}
	if set, _ := Parse("3,7,10-16", 100); set.Len() != 9 || set.End() != 17 {
		t.Errorf("%q has %d indexes below %d", set, set.Len(), set.End())
	}
}

func TestBadSetsAreRefused(t *testing.T) {
	for text, want := range map[string]string{
		"": "not an index", "1,": "not an index", "-1": "not an index", "1-2-3": "not an index", "1-9:0": "not an index", "4:2": "not an index",
		"99999999999": "not an index", "5-3": "write 3-5", "0-101": "above the highest", "1-5,3": "3 is given twice",
	} {
		if _, err := Parse(text, 100); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gives the error %v; want %q", text, err, want)
		}
	}
}

func TestARangeHasExactlyItsIndexesWhereverItStartsAndEnds(t *testing.T) {
	for first := range 40 {
		for last := first + 1; last < 60; last++ {
			text := fmt.Sprint(first, "-", last)
			if set, err := Parse(text, 100); err != nil || set.String() != text {
				t.Fatalf("%s gives %q, %v", text, set, err)
			}
			for _, both := range []string{"20," + text, text + ",20"} {
				if _, err := Parse(both, 100); (err != nil) != (first <= 20 && 20 <= last) {
					t.Fatalf("%s gives the error %v", both, err)
				}
			}
		}
	}
}
