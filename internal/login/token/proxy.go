package token

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"

	"golang.org/x/net/http/httpproxy"
)

// The variable's text is not repeated, as it may hold a password.
var errBadProxy = errors.New("HTTPS_PROXY is not a proxy that Berth can use; write http://HOST:PORT or " +
	"http://USER:PASSWORD@HOST:PORT, with signs in the password percent-encoded, or name the server in NO_PROXY")

// proxyFromEnvironment is like http.ProxyFromEnvironment, but refuses a proxy that it cannot
// use, where that would dial a piece of its text or go round it. sdk/proxies.json has the cases.
func proxyFromEnvironment() func(*http.Request) (*url.URL, error) {
	// Capitals come first, as in net/http. httpproxy.FromEnvironment has them second.
	text := strings.TrimSpace(cmp.Or(os.Getenv("HTTPS_PROXY"), os.Getenv("https_proxy")))
	noProxy := cmp.Or(os.Getenv("NO_PROXY"), os.Getenv("no_proxy"))
	// The library is asked only whether NO_PROXY spares a server, so any proxy will do for it.
	applies := (&httpproxy.Config{HTTPSProxy: "proxy", NoProxy: noProxy}).ProxyFunc()
	return func(r *http.Request) (*url.URL, error) {
		if text == "" || IsLoopback(r.URL.Hostname()) {
			return nil, nil
		}
		if proxy, err := applies(r.URL); proxy == nil {
			return nil, err
		}
		return parseProxy(text)
	}
}

func parseProxy(text string) (*url.URL, error) {
	if !strings.Contains(text, "://") {
		text = "http://" + text
	}
	proxy, err := url.Parse(text)
	if err != nil || proxy.Hostname() == "" || !isPort(proxy.Port()) {
		return nil, errBadProxy
	}
	// Anything after the host is the rest of a password with a bare slash or the like in it.
	if proxy.RequestURI() != "/" || proxy.Fragment != "" {
		return nil, errBadProxy
	}
	// With https://, net/http would hold the proxy to the check that is meant for the server.
	if !slices.Contains([]string{"http", "socks5", "socks5h"}, proxy.Scheme) {
		return nil, errBadProxy
	}
	return proxy, nil
}

// blameProxy makes a failure to reach the proxy a failure to dial, which callers know sent nothing.
func blameProxy(err error) error {
	if network, ok := errors.AsType[*net.OpError](err); ok && network.Op == "proxyconnect" {
		return &net.OpError{Op: "dial", Err: fmt.Errorf("through the proxy (from HTTPS_PROXY): %w", network.Err)}
	}
	return err
}

// requireTunnel names the proxy, whose refusal would otherwise read as the server's.
func requireTunnel(_ context.Context, proxy *url.URL, _ *http.Request, reply *http.Response) error {
	if reply.StatusCode == http.StatusOK {
		return nil
	}
	return fmt.Errorf("the proxy %s (from HTTPS_PROXY) answered %s", proxy.Host, reply.Status)
}
