package token

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

// ErrUntrusted means that a server could not prove who it is, and so was sent nothing.
var ErrUntrusted = errors.New("the server's certificate is not trusted, so the token was not sent")

// AuthorityHeader is the header in which a reply gives the digest of the certificate authority
// that has replaced the one that the request's token names.
const AuthorityHeader = "Berth-Authority"

// Client returns an HTTP client on Transport that follows no redirect.
func Client(t Token, caFile string) (*http.Client, error) {
	rt, err := Transport(t, caFile)
	if err != nil {
		return nil, err
	}
	return &http.Client{
		Transport:     rt,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}, nil
}

// Unshared returns a client like the given one, which must be from Client, that gives each
// request a connection of its own. HTTP/2's flow control and TCP's queue are shared by the
// streams of a connection, so one that is busy, or is not being read, would delay the rest.
func Unshared(client *http.Client) *http.Client {
	shared := client.Transport.(*transport)
	unshared := *client
	unshared.Transport = &transport{trust: shared.trust, unshared: true}
	return &unshared
}

// Trust makes a client from Client, and its unshared ones, trust another authority in place of its token's.
func Trust(client *http.Client, digest string) {
	client.Transport.(*transport).replace(digest)
}

// Follow makes such a client do so whenever a server that it trusts says that the authority
// has been replaced, and then call replaced with the token as it now is. Call it before any request.
func Follow(client *http.Client, replaced func(Token)) {
	client.Transport.(*transport).replaced = replaced
}

// Transport speaks HTTP/2, with pings that find a dead peer, and adds t to each
// request that has no Authorization header. A t with only its CA set adds nothing.
//
// It trusts a server whose chain ends in the authority that t names. Any other
// server needs a certificate for its host name from an authority in caFile or,
// if that is empty, from one that the system trusts. Plain HTTP goes to loopback only.
// TLS to any other host goes through HTTPS_PROXY, unless NO_PROXY names the host.
func Transport(t Token, caFile string) (http.RoundTripper, error) {
	rt := &transport{trust: &trust{}, origins: map[origin]*http.Transport{}}
	rt.token.Store(&t)
	if caFile != "" {
		pem, err := os.ReadFile(caFile)
		if err != nil {
			return nil, fmt.Errorf("cannot read the certificate authority: %w", err)
		}
		rt.roots = x509.NewCertPool()
		if !rt.roots.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf(`%s holds no certificate; it should be PEM text with "BEGIN CERTIFICATE"`, caFile)
		}
	}
	return rt, nil
}

type origin struct{ scheme, host string }

// trust is what a transport has in common with its unshared ones.
type trust struct {
	token    atomic.Pointer[Token]
	roots    *x509.CertPool // nil means the system's
	replaced func(Token)    // nil unless it follows
}

// replace reports whether it changed anything.
func (t *trust) replace(digest string) bool {
	old := t.token.Load()
	next, ok := old.WithAuthority(digest)
	return ok && t.token.CompareAndSwap(old, &next)
}

type transport struct {
	*trust
	unshared bool

	mu sync.Mutex
	// origins has a transport for each host, because a TLS callback is not told which IP address was dialled.
	origins map[origin]*http.Transport
}

func (t *transport) RoundTrip(r *http.Request) (*http.Response, error) {
	to := origin{r.URL.Scheme, r.URL.Hostname()}
	if to.scheme != "https" && !IsLoopback(to.host) {
		if r.Body != nil {
			r.Body.Close()
		}
		return nil, errInClear(r.URL.Host)
	}
	token := t.token.Load()
	if token.Secret != "" && r.Header.Get("Authorization") == "" {
		r = r.Clone(r.Context())
		r.Header.Set("Authorization", "Bearer "+token.String())
	}
	reply, err := t.pick(to).RoundTrip(r)
	if err == nil && t.replaced != nil && t.replace(reply.Header.Get(AuthorityHeader)) {
		t.replaced(*t.token.Load())
	}
	return reply, blameProxy(err)
}

func (t *transport) pick(to origin) *http.Transport {
	if t.unshared {
		next := t.connect(to)
		next.DisableKeepAlives = true // so the connection ends with its request
		return next
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.origins[to] == nil {
		t.origins[to] = t.connect(to)
	}
	return t.origins[to]
}

// CloseIdleConnections is called by http.Client's method of that name.
func (t *transport) CloseIdleConnections() {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, next := range t.origins {
		next.CloseIdleConnections()
	}
}

func (t *transport) connect(to origin) *http.Transport {
	dialer := &net.Dialer{Timeout: 5 * time.Second}
	next := &http.Transport{
		DialContext:         dialer.DialContext,
		Protocols:           new(http.Protocols),
		HTTP2:               &http.HTTP2Config{SendPingTimeout: 5 * time.Second, PingTimeout: 10 * time.Second},
		TLSHandshakeTimeout: 10 * time.Second,
		IdleConnTimeout:     90 * time.Second,
	}
	if to.scheme != "https" {
		next.Protocols.SetUnencryptedHTTP2(true)
		dialer.Control = requireLoopback
		// Without TLS, net/http counts this from the dial and not from the last
		// use, so it would replace a busy connection. The server closes idle ones.
		next.IdleConnTimeout = 0
		return next
	}
	next.Protocols.SetHTTP2(true)
	next.Protocols.SetHTTP1(true)
	next.Proxy = proxyFromEnvironment()
	next.OnProxyConnectResponse = requireTunnel
	next.TLSClientConfig = &tls.Config{
		MinVersion:         tls.VersionTLS12,
		InsecureSkipVerify: true, // VerifyConnection does the whole check
		VerifyConnection:   func(s tls.ConnectionState) error { return t.verify(to.host, s.PeerCertificates) },
	}
	return next
}

// requireLoopback checks the resolved address: a resolver is free to send "localhost" elsewhere.
func requireLoopback(_, address string, _ syscall.RawConn) error {
	if host, _, _ := net.SplitHostPort(address); !IsLoopback(host) {
		return errInClear(address)
	}
	return nil
}

func (t *transport) verify(host string, chain []*x509.Certificate) error {
	options := x509.VerifyOptions{DNSName: host, Roots: t.roots, Intermediates: x509.NewCertPool()}
	digest, pinned := t.token.Load().CA, false
	for _, cert := range chain[1:] {
		if Digest(cert) != digest {
			options.Intermediates.AddCert(cert)
			continue
		}
		// The cluster's authority signs only its servers, and any of them will do.
		// Leaving the name unchecked lets aliases and translated addresses work.
		pinned, options.DNSName, options.Roots = true, "", x509.NewCertPool()
		options.Roots.AddCert(cert)
	}
	_, err := chain[0].Verify(options)
	switch {
	case err == nil:
		return nil
	case pinned:
		return fmt.Errorf("%w: %w; check the clocks of both hosts", ErrUntrusted, err)
	case digest != "":
		return fmt.Errorf("%w: %s is not of the cluster that issued the token, or that cluster's certificate authority has been replaced since (%w); check the address, or ask an admin for a new token", ErrUntrusted, host, err)
	default:
		return fmt.Errorf("%w: %w; give the file of the authority that signed it", ErrUntrusted, err)
	}
}
