package auth

import (
	"strings"
	"testing"
	"time"
)

func TestAHoldersNameHasUpTo128Letters(t *testing.T) {
	for letters, valid := range map[int]bool{128: true, 129: false} {
		if _, err := (Grant{Name: strings.Repeat("é", letters), Role: Viewer}).record(time.Now()); (err == nil) != valid {
			t.Errorf("%d letters: %v", letters, err)
		}
	}
}
