package uploads

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/berth/berth/internal/archive"
	"github.com/berth/berth/internal/input/refusal"
)

func keyOf(owner, content string) archive.Key {
	return archive.KeyOf(owner, fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(content))))
}

func put(s *Store, owner, content string, needed Needs) error {
	return s.Put(keyOf(owner, content), int64(len(content)), strings.NewReader(content), func() (Needs, error) { return needed, nil })
}

func TestAFullQuotaEvictsOnlyWhatNoLiveJobNeeds(t *testing.T) {
	s := Open(filepath.Join(t.TempDir(), "uploads"))
	live, older, newer, fresh := keyOf("ann", "live"), keyOf("ann", "older"), keyOf("ann", "newer"), keyOf("ann", "fresh")
	for key, age := range map[archive.Key]time.Duration{live: 3 * time.Hour, older: 2 * time.Hour, newer: time.Hour, fresh: 0} {
		s.items[key] = item{OwnerQuota / 4, time.Now().Add(-age)}
	}
	err := put(s, "ann", "refused", Needs{live: true, older: true, newer: true})
	if refusal.ClassOf(err) != refusal.TooLarge || len(s.items) != 4 {
		t.Fatalf("with nothing to spare: %v, and %d are left", err, len(s.items))
	}
	if err := put(s, "bob", "another owner's", nil); err != nil {
		t.Fatal(err)
	}
	err = put(s, "ann", "taken", Needs{live: true, older: false, newer: false})
	if err != nil || s.Has(older) || !s.Has(live) || !s.Has(newer) || !s.Has(fresh) {
		t.Fatalf("got %v, with %v", err, s.items)
	}
}

func TestTooMuchIsRefusedUnread(t *testing.T) {
	s := Open(filepath.Join(t.TempDir(), "uploads"))
	err := s.Put(keyOf("ann", ""), archive.MaxPacked+1, iotest.ErrReader(fmt.Errorf("it was read")), nil)
	if refusal.ClassOf(err) != refusal.TooLarge {
		t.Errorf("got %v", err)
	}
}

func TestASweepSparesTheNeededAndTheRecent(t *testing.T) {
	s := Open(filepath.Join(t.TempDir(), "uploads"))
	for _, content := range []string{"kept", "forgotten"} {
		if err := put(s, "ann", content, nil); err != nil {
			t.Fatal(err)
		}
	}
	needed := Needs{keyOf("ann", "kept"): false}
	if s.Sweep(needed, time.Now()); len(s.items) != 2 {
		t.Errorf("an upload went before its job could come")
	}
	s.Sweep(needed, time.Now().Add(2*grace))
	if reopened := Open(s.dir); len(reopened.items) != 1 || !reopened.Has(keyOf("ann", "kept")) {
		t.Errorf("the disk has %v", reopened.items)
	}
}

func TestOnlyServersMayMirror(t *testing.T) {
	s := Open(filepath.Join(t.TempDir(), "uploads"))
	if err := put(s, "ann", "private", nil); err != nil {
		t.Fatal(err)
	}
	for secret, want := range map[string]int{"": 401, "wrong": 401, "right": 200} {
		request, reply := httptest.NewRequest(http.MethodGet, Route+string(keyOf("ann", "private")), nil), httptest.NewRecorder()
		request.Header.Set("Authorization", secret)
		s.Handler(t.Context(), func() string { return "right" }).ServeHTTP(reply, request)
		if reply.Code != want || (reply.Body.String() == "private") != (want == 200) {
			t.Errorf("with %q: %d %s", secret, reply.Code, reply.Body)
		}
	}
}
