package auth

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/berth/berth/internal/login/token"
)

func newAuthority(t *testing.T) *Authority {
	text, err := makeCA()
	must(t, err)
	ca, err := parseCA(text)
	must(t, err)
	a := &Authority{}
	a.ca.Store(ca)
	return a
}

func listen(t *testing.T) net.Listener {
	inner, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	return inner
}

func serve(t *testing.T, inner net.Listener, config *tls.Config) string {
	server := &http.Server{ErrorLog: log.New(io.Discard, "", 0), Protocols: new(http.Protocols)}
	server.Protocols.SetHTTP1(true)
	server.Protocols.SetHTTP2(true)
	server.Protocols.SetUnencryptedHTTP2(true)
	server.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { _, _ = io.WriteString(w, r.Proto) })
	go func() { _ = server.Serve(Listener(inner, config)) }()
	t.Cleanup(func() { server.Close() })
	return inner.Addr().String()
}

func get(t *testing.T, digest, caFile, url string) (string, error) {
	client, err := token.Client(token.New(digest), caFile)
	must(t, err)
	defer client.CloseIdleConnections()
	response, err := client.Get(url)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	return string(body), err
}

func ownTLS(t *testing.T, a *Authority) *tls.Config {
	config, err := a.TLSConfig(TLS{Hosts: []string{"head.example", "", "not a näme"}})
	must(t, err)
	return config
}

func TestLoopbackTakesPlainHTTPAndTLSOnOnePort(t *testing.T) {
	a := newAuthority(t)
	addr := serve(t, listen(t), ownTLS(t, a))
	silent, err := net.Dial("tcp", addr)
	must(t, err)
	defer silent.Close()
	for _, scheme := range []string{"http://", "https://"} {
		if got, err := get(t, a.Digest(), "", scheme+addr); got != "HTTP/2.0" {
			t.Errorf("%s: got %q, %v", scheme, got, err)
		}
	}
	// This is what curl --cacert does.
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(a.CertificatePEM())
	for _, name := range []string{"127.0.0.1", "head.example"} {
		conn, err := tls.Dial("tcp", addr, &tls.Config{RootCAs: roots, ServerName: name})
		must(t, err)
		conn.Close()
	}
}

// afar makes loopback connections look as if they came from another host.
type afar struct{ net.Listener }

type afarConn struct{ net.Conn }

func (l afar) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	return afarConn{conn}, err
}

func (afarConn) RemoteAddr() net.Addr { return &net.TCPAddr{IP: net.IPv4(192, 0, 2, 1)} }

func TestOtherHostsGetOnlyTLS(t *testing.T) {
	a := newAuthority(t)
	addr := serve(t, afar{listen(t)}, ownTLS(t, a))
	if got, err := get(t, a.Digest(), "", "http://"+addr); err == nil {
		t.Errorf("plain HTTP got %q", got)
	}
	if got, err := get(t, a.Digest(), "", "https://"+addr); got != "HTTP/2.0" {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestATokenTrustsOnlyWhatItsAuthoritySigned(t *testing.T) {
	ours, theirs := newAuthority(t), newAuthority(t)
	issue := func(by *Authority, at time.Time) *tls.Certificate {
		cert, err := by.ca.Load().issue([]string{"elsewhere.example"}, at)
		must(t, err)
		return cert
	}
	mixed := issue(theirs, time.Now())
	mixed.Certificate = append(mixed.Certificate, ours.ca.Load().pair.Leaf.Raw)
	for name, c := range map[string]struct {
		cert *tls.Certificate
		want error
	}{
		"ours, under another name":      {issue(ours, time.Now()), nil},
		"ours, expired":                 {issue(ours, time.Now().Add(-2*certificateLife)), token.ErrUntrusted},
		"another cluster's":             {issue(theirs, time.Now()), token.ErrUntrusted},
		"another's, with our authority": {mixed, token.ErrUntrusted},
	} {
		addr := serve(t, listen(t), &tls.Config{Certificates: []tls.Certificate{*c.cert}})
		if _, err := get(t, ours.Digest(), "", "https://"+addr); !errors.Is(err, c.want) {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestACertificateIsRenewedAndAFailureKeepsTheOldOne(t *testing.T) {
	a, now := newAuthority(t), time.Now()
	var failure error
	r := renewer{every: renewEvery, fetch: func(now time.Time) (*tls.Certificate, error) {
		cert, _ := a.ca.Load().issue(nil, now)
		return cert, failure
	}}
	at := func(d time.Duration) *tls.Certificate {
		cert, err := r.get(now.Add(d))
		must(t, err)
		return cert
	}
	first := at(0)
	if at(time.Minute) != first {
		t.Error("it is made again for each connection")
	}
	renewed := at(certificateLife / 2)
	if failure = errors.New("half written"); renewed == first || at(certificateLife) != renewed {
		t.Error("it was not renewed, or not kept")
	}
}

func TestGivenCertificatesAreShown(t *testing.T) {
	company, dir := newAuthority(t), t.TempDir()
	cert, err := company.ca.Load().issue([]string{"127.0.0.1"}, time.Now())
	must(t, err)
	key, err := x509.MarshalPKCS8PrivateKey(cert.PrivateKey)
	must(t, err)
	file := func(name string, data []byte) string {
		must(t, os.WriteFile(filepath.Join(dir, name), data, 0o600))
		return filepath.Join(dir, name)
	}
	given := TLS{
		CertFile: file("cert.pem", pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert.Certificate[0]})),
		KeyFile:  file("key.pem", pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})),
	}
	a := newAuthority(t)
	config, err := a.TLSConfig(given)
	must(t, err)
	url := "https://" + serve(t, listen(t), config)
	if _, err := get(t, a.Digest(), "", url); !errors.Is(err, token.ErrUntrusted) {
		t.Errorf("without the company's authority: %v", err)
	}
	_, err = get(t, a.Digest(), file("ca.pem", company.CertificatePEM()), url)
	must(t, err)

	if _, err := a.TLSConfig(TLS{CertFile: given.KeyFile, KeyFile: given.CertFile}); err == nil || !strings.Contains(err.Error(), "key.pem") {
		t.Errorf("with the files swapped: %v", err)
	}
	if _, err := a.TLSConfig(TLS{KeyFile: given.KeyFile}); err == nil {
		t.Error("a key without a certificate was ignored")
	}
}
