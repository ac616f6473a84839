package token

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"strconv"
	"strings"
)

// DefaultPort is the port of an address that gives neither port nor scheme.
const DefaultPort = "7420"

// BaseURL turns HOST, HOST:PORT or a URL into a URL with no trailing slash.
// Without a scheme, loopback is plain HTTP and anything else is TLS: a server
// takes plain HTTP over loopback whatever address it listens on (auth.Listener).
func BaseURL(addr string) (string, error) {
	text := strings.TrimSpace(addr)
	if strings.Contains(text, "@") { // not repeated, as it may hold a password
		return "", errors.New("a server's address takes no user or password; write HOST:PORT or https://HOST:PORT, and give a token")
	}
	bare := !strings.Contains(text, "://")
	if bare {
		if ip, err := netip.ParseAddr(text); err == nil {
			text = net.JoinHostPort(ip.String(), DefaultPort)
		}
		text = "//" + text
	}
	u, err := url.Parse(text)
	if err != nil || u.Host == "" || u.RawQuery != "" || u.Fragment != "" || !isPort(u.Port()) {
		return "", fmt.Errorf("%q is not a server's address; write HOST:PORT or https://HOST:PORT", addr)
	}
	host := u.Hostname()
	if ip, err := netip.ParseAddr(host); host == "" || err == nil && ip.IsUnspecified() {
		// People paste the address that the server listens on; to dial it means this host.
		host = "127.0.0.1"
		u.Host = net.JoinHostPort(host, cmp.Or(u.Port(), DefaultPort))
	}
	switch {
	case bare:
		u.Host = net.JoinHostPort(host, cmp.Or(u.Port(), DefaultPort))
		u.Scheme = "https"
		if IsLoopback(host) {
			u.Scheme = "http"
		}
	case u.Scheme == "http" && !IsLoopback(host):
		return "", errInClear(u.Host)
	case u.Scheme != "http" && u.Scheme != "https":
		return "", fmt.Errorf("%q: Berth does not speak %s; write HOST:PORT or https://HOST:PORT", addr, u.Scheme)
	}
	return strings.TrimRight(u.String(), "/"), nil
}

func isPort(text string) bool {
	n, err := strconv.ParseUint(text, 10, 16)
	return text == "" || err == nil && n > 0
}

// IsLoopback reports whether host, a name or an IP address without a port, means this machine only.
func IsLoopback(host string) bool {
	ip, err := netip.ParseAddr(host)
	return strings.EqualFold(host, "localhost") || err == nil && ip.IsLoopback()
}

func errInClear(host string) error {
	return fmt.Errorf("http://%s would send the token in clear across the network; write https://%[1]s", host)
}
