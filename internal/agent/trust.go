package agent

import (
	"slices"
	"strings"

	"github.com/berth/berth/internal/login/token"
)

// withCredential notes that the credential's authority has taken the place of any that
// the agent has trusted before, and of the one in the token that it came by.
func (id identity) withCredential(credential, cameBy token.Token) identity {
	before, _ := token.Parse(id.Credential) // there may be none
	var trusted []string
	for _, digest := range append(strings.Fields(id.Authorities), before.CA, cameBy.CA) {
		if digest != "" && digest != credential.CA && !slices.Contains(trusted, digest) {
			trusted = append(trusted, digest)
		}
	}
	id.Credential, id.Authorities = credential.String(), strings.Join(append(trusted, credential.CA), " ")
	return id
}

// renewed gives a join token that names the authority that the agent trusts now, if it named an earlier one.
// The token often stays in a unit's files for good, and must not let the holder of a replaced key enrol the agent.
func (id identity) renewed(join token.Token) token.Token {
	trusted := strings.Fields(id.Authorities)
	if slices.Contains(trusted, join.CA) {
		join.CA = trusted[len(trusted)-1]
	}
	return join
}

// adoptAuthority moves to the authority that the server names, if it names a new one.
// The server learns of that only once it is on the disk, and repeats itself until then.
func (s *session) adoptAuthority(digest string) {
	old := *s.credential.Load()
	next, ok := old.WithAuthority(digest)
	if !ok {
		return
	}
	if err := s.home.saveIdentity(s.home.identity.withCredential(next, old)); err != nil {
		s.log.Warn("the cluster's new certificate authority cannot be stored", "why", err)
		return
	}
	s.credential.Store(&next)
	s.log.Info("the cluster's certificate authority has been replaced; only the new one is trusted now", "digest", digest)
	signal(s.probed)
}
