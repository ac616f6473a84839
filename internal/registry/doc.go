// Package registry speaks to container registries, for the server, which
// resolves a job's image, and for agents, which pull it.
//
// The protocol is go-containerregistry's. What is Berth's own is that the name
// comes from a user, while the request leaves from a server or a node. So an
// error says what kind of answer came and never what it held, a login travels
// only over TLS or loopback, and link-local addresses, where clouds keep a
// machine's own credentials, are never dialled.
package registry
