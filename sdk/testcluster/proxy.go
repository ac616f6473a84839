package main

import (
	"encoding/base64"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
)

const (
	// proxiedHost is known to no name server, so a client that reaches it went through the proxy.
	proxiedHost = "berth.invalid:7420"
	// tlsHandshake is the first byte that a TLS client sends.
	tlsHandshake = 0x16
)

// startProxy starts a CONNECT proxy that leads from proxiedHost to a server, and gives its URL
// with a user and password. It carries only TLS, and refuses a client that shows it a token.
func startProxy(server string) (string, error) {
	user := url.UserPassword("ann", "p@ss:w/rd+ü")
	password, _ := user.Password()
	credentials := "Basic " + base64.StdEncoding.EncodeToString([]byte(user.Username()+":"+password))
	addr, err := serve(&http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.Method != http.MethodConnect || r.RequestURI != proxiedHost || strings.Contains(fmt.Sprint(r.Header), "berth_"):
			w.WriteHeader(http.StatusForbidden)
		case r.Header.Get("Proxy-Authorization") != credentials:
			w.Header().Set("Proxy-Authenticate", `Basic realm="proxy"`)
			w.WriteHeader(http.StatusProxyAuthRequired)
		default:
			tunnel(w, r, strings.TrimPrefix(server, "https://"))
		}
	})})
	return strings.Replace(addr, "//", "//"+user.String()+"@", 1), err
}

// tunnel reports no error, since the client sees its connection close.
func tunnel(w http.ResponseWriter, r *http.Request, to string) {
	server, err := new(net.Dialer).DialContext(r.Context(), "tcp", to)
	if err != nil {
		w.WriteHeader(http.StatusBadGateway)
		return
	}
	defer server.Close()
	client, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	defer client.Close()
	_, _ = io.WriteString(client, "HTTP/1.1 200 OK\r\n\r\n")
	if first, err := buffered.Peek(1); err != nil || first[0] != tlsHandshake {
		return
	}
	go func() {
		_, _ = io.Copy(client, server)
		client.Close()
	}()
	_, _ = io.Copy(server, buffered)
}
