package auth

import (
	"crypto/rand"
	"crypto/x509"
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/berth/berth/internal/login/token"
)

func rotated(t *testing.T, old *Authority, graceEnds time.Time) *Authority {
	text, err := old.ca.Load().succeed(time.Now(), graceEnds)
	must(t, err)
	ca, err := parseCA(text)
	must(t, err)
	a := &Authority{}
	a.ca.Store(ca)
	return a
}

func TestTrustRunsFromTheOldAuthorityToTheNewAndOnlyForAWhile(t *testing.T) {
	first := newAuthority(t)
	// The first release's authorities allow none below them.
	pair := &first.ca.Load().pair
	pair.Leaf.MaxPathLen, pair.Leaf.MaxPathLenZero = 0, true
	der, err := x509.CreateCertificate(rand.Reader, pair.Leaf, pair.Leaf, pair.Leaf.PublicKey, pair.PrivateKey)
	must(t, err)
	pair.Leaf, err = x509.ParseCertificate(der)
	must(t, err)

	second := rotated(t, first, time.Now().Add(time.Hour))
	third := rotated(t, second, time.Now().Add(-time.Minute))
	all := []*Authority{first, second, third}
	trustedBy := [][]*Authority{{first}, {first, second}, {third}}
	for i, server := range all {
		url := "https://" + serve(t, listen(t), ownTLS(t, server))
		for j, named := range all {
			_, err := get(t, named.Digest(), "", url)
			if slices.Contains(trustedBy[i], named) && err != nil || !slices.Contains(trustedBy[i], named) && !errors.Is(err, token.ErrUntrusted) {
				t.Errorf("a server of authority %d and a token of %d: %v", i, j, err)
			}
			if replaced := server.Successor(named.Digest()) == server.Digest(); replaced != (j < i) {
				t.Errorf("authority %d says that it has replaced %d: %t", i, j, replaced)
			}
		}
	}
	if second.ServersSecret() == first.ServersSecret() || third.FirstDigest() != first.Digest() {
		t.Error("the servers' secret must change, and the first digest must not")
	}
}
