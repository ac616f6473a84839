package registry

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/netip"
	"strconv"
	"syscall"
	"time"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/v1/remote"

	"github.com/berth/berth/job"
)

var (
	errPlainText = errors.New("the registry has no TLS, and Berth sends no login in plain text; give the registry a certificate, or open it to pulls and log out of it")
	errLinkLocal = errors.New("the registry has a link-local address, which Berth does not dial; give it another")
)

// Access is how one caller reaches a registry.
type Access struct {
	Login job.Login
	// Patience is the longest that a request waits out a rate limit. It also ends with its context's deadline.
	Patience time.Duration
	// OnRateLimit, if set, is told of each wait before it begins.
	OnRateLimit func(wait time.Duration)
}

// Options are for the calls of [remote]. Pass their errors to [Explain].
func (a Access) Options(ctx context.Context) []remote.Option {
	authenticator := authn.Anonymous
	if a.Login != (job.Login{}) {
		authenticator = authn.FromConfig(authn.AuthConfig{
			Username: a.Login.Username, Password: a.Login.Password, IdentityToken: a.Login.IdentityToken, RegistryToken: a.Login.RegistryToken,
		})
	}
	return []remote.Option{
		remote.WithContext(ctx), remote.WithAuth(authenticator), remote.WithTransport(patientTransport{a}), remote.WithUserAgent("berth"),
		// The library would also repeat a request that met a rate limit, and pay no heed to Retry-After.
		remote.WithRetryStatusCodes(http.StatusRequestTimeout, http.StatusInternalServerError, http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout),
	}
}

// connections is shared by all callers. A login is in a request's headers, so no connection belongs to one.
var connections = func() *http.Transport {
	t := remote.DefaultTransport.(*http.Transport).Clone()
	t.DialContext = (&net.Dialer{Timeout: 10 * time.Second, Control: refuseLinkLocal}).DialContext
	t.ResponseHeaderTimeout = time.Minute
	return t
}()

func refuseLinkLocal(_, address string, _ syscall.RawConn) error {
	peer, err := netip.ParseAddrPort(address)
	if err == nil && peer.Addr().Unmap().IsLinkLocalUnicast() {
		return errLinkLocal
	}
	return nil
}

// exposesLogin reports whether a request could carry the login across a network unencrypted.
func (a Access) exposesLogin(r *http.Request) bool {
	host := r.URL.Hostname()
	address, _ := netip.ParseAddr(host)
	isLoopback := host == "localhost" || address.IsLoopback()
	hasSecret := r.Header.Get("Authorization") != "" || r.Method == http.MethodPost
	return a.Login != (job.Login{}) && hasSecret && r.URL.Scheme != "https" && !isLoopback
}

// patientTransport waits out rate limits. Once its patience is spent, it passes the refusal on.
type patientTransport struct{ Access }

func (t patientTransport) RoundTrip(r *http.Request) (*http.Response, error) {
	if t.exposesLogin(r) {
		return nil, errPlainText
	}
	ctx := r.Context()
	giveUpAt := time.Now().Add(t.Patience)
	if deadline, ok := ctx.Deadline(); ok && deadline.Before(giveUpAt) {
		giveUpAt = deadline
	}
	for backoff := time.Second; ; backoff = min(2*backoff, time.Minute) {
		response, err := connections.RoundTrip(r)
		if err != nil || response.StatusCode != http.StatusTooManyRequests {
			return response, err
		}
		wait := max(retryAfter(response.Header), backoff)
		if wait > time.Until(giveUpAt) {
			return response, nil
		}
		response.Body.Close()
		if t.OnRateLimit != nil {
			t.OnRateLimit(wait)
		}
		select {
		case <-time.After(wait):
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
		if r.GetBody != nil {
			r = r.Clone(ctx)
			if r.Body, err = r.GetBody(); err != nil {
				return nil, err
			}
		}
	}
}

// retryAfter reads a number of seconds or a date, and gives 0 for anything else.
func retryAfter(header http.Header) time.Duration {
	text := header.Get("Retry-After")
	if seconds, err := strconv.ParseUint(text, 10, 31); err == nil {
		return time.Duration(seconds) * time.Second
	}
	if date, err := http.ParseTime(text); err == nil {
		return time.Until(date)
	}
	return 0
}
