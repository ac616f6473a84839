// Package auth knows who is calling, and lets callers verify the server. It has
// the roles, the tokens, nodes' credentials, browser sessions, and the cluster's
// certificate authority.
//
// A token is an id, a secret, and the digest of the certificate authority, so
// one string both identifies its holder and tells them which server to trust.
// Only the secret's hash is stored. Each request is checked against committed
// records in the leader's memory, and never waits for the writer. That is why a
// revocation takes effect at once, and even ends open streams ([Identity.Bind]),
// which a signed token that is checked without the store could not do.
//
// A join token can only be traded for a credential that speaks for one node
// ([Authority.Enroll]). A browser never sees a token: it spends a one-time ticket
// on a session, which ends when its token does.
//
// The digest is no part of what is checked, so a token outlives the authority that
// it first named: after [Authority.Rotate], its holder puts the new digest in its place.
package auth
