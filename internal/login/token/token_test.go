package token

import (
	"bytes"
	"encoding/pem"
	"errors"
	"io"
	"log"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
)

var someCA = strings.Repeat("a", digestLength)

func TestATokenReadsBackAsPeopleSaveIt(t *testing.T) {
	for _, want := range []Token{New(""), New(someCA)} {
		for _, text := range []string{want.String(), "\ufeff" + want.String() + "\r\n", "  " + want.String() + "\n\n"} {
			if got, err := Parse(text); err != nil || got != want {
				t.Errorf("Parse(%q) = %v, %v", text, got, err)
			}
		}
	}
	if a, b := New(""), New(""); a.ID == b.ID || a.Secret == b.Secret {
		t.Error("two new tokens have something in common")
	}
}

func TestNeitherErrorsNorLogsShowTheSecret(t *testing.T) {
	good := New(someCA)
	text := good.String()
	for _, bad := range []string{"", good.Secret, text[:len(text)-1], text + "_x", text[:30], strings.ToUpper(text), text[:70] + "\n" + text[71:]} {
		if _, err := Parse(bad); err == nil || strings.Contains(strings.ToLower(err.Error()), good.Secret[:8]) {
			t.Errorf("Parse(%q): %v", bad, err)
		}
	}
	var out bytes.Buffer
	slog.New(slog.NewJSONHandler(&out, nil)).Info("", "token", good)
	if !strings.Contains(out.String(), good.ID) || strings.Contains(out.String(), good.Secret) {
		t.Error(out.String())
	}
}

func TestBaseURL(t *testing.T) {
	for addr, want := range map[string]string{
		"127.0.0.1:7420":            "http://127.0.0.1:7420",
		"localhost":                 "http://localhost:7420",
		"::1":                       "http://[::1]:7420",
		"[::1]:80":                  "http://[::1]:80",
		":7000":                     "http://127.0.0.1:7000",
		"0.0.0.0:7000":              "http://127.0.0.1:7000",
		"head.example":              "https://head.example:7420",
		"localhost.example:1":       "https://localhost.example:1",
		"192.0.2.1:7000/":           "https://192.0.2.1:7000",
		"https://127.0.0.1:7420/":   "https://127.0.0.1:7420",
		"HTTPS://lb.example/berth/": "https://lb.example/berth",
		"http://head.example:7420":  "in clear",
		"grpc://head.example":       "does not speak grpc",
		"":                          "not a server's address",
		"head.example:port":         "not a server's address",
		"head.example:70000":        "not a server's address",
		"me@head.example":           "takes no user or password",
	} {
		got, err := BaseURL(addr)
		if strings.HasPrefix(want, "http") && got != want || !strings.HasPrefix(want, "http") && (err == nil || !strings.Contains(err.Error(), want)) {
			t.Errorf("BaseURL(%q) = %q, %v; want %s", addr, got, err, want)
		}
	}
}

// echo answers with the protocol and the token that it got.
func echo(t *testing.T) (server *httptest.Server, requests *atomic.Int64) {
	requests = new(atomic.Int64)
	server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if requests.Add(1); r.URL.Path == "/away" {
			w.Header().Set("Location", "/")
			w.WriteHeader(http.StatusFound)
		}
		_, _ = io.WriteString(w, r.Proto+" "+r.Header.Get("Authorization"))
	}))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	t.Cleanup(server.Close)
	return server, requests
}

func get(t Token, caFile, url string) (string, error) {
	client, err := Client(t, caFile)
	if err != nil {
		return "", err
	}
	defer client.CloseIdleConnections()
	response, err := client.Get(url)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	return string(body), err
}

func TestLoopbackIsPlainHTTP2WithoutRedirects(t *testing.T) {
	server, requests := echo(t)
	server.Config.Protocols = new(http.Protocols)
	server.Config.Protocols.SetUnencryptedHTTP2(true)
	server.Start()
	token := New(someCA)
	if got, err := get(token, "", server.URL+"/away"); got != "HTTP/2.0 Bearer "+token.String() || requests.Load() != 1 {
		t.Errorf("got %q, %v, in %d requests", got, err, requests.Load())
	}
	if got, err := get(Token{CA: someCA}, "", server.URL); got != "HTTP/2.0 " {
		t.Errorf("with no secret, got %q, %v", got, err)
	}
}

func TestPlainHTTPStaysOnLoopback(t *testing.T) {
	// Both guards act before there is any connection.
	rt := &transport{trust: &trust{}, origins: map[origin]*http.Transport{}}
	rt.token.Store(new(New("")))
	rt.origins[origin{"http", "head.example"}] = &http.Transport{Proxy: func(*http.Request) (*url.URL, error) {
		return nil, errors.New("the request got past the guard")
	}}
	request := httptest.NewRequest(http.MethodGet, "http://head.example", nil)
	if _, err := rt.RoundTrip(request); err == nil || !strings.Contains(err.Error(), "in clear") { //nolint:bodyclose // there is no response
		t.Errorf("by name: %v", err)
	}
	if requireLoopback("tcp", "192.0.2.1:7420", nil) == nil || requireLoopback("tcp", "[::1]:7420", nil) != nil {
		t.Error("the resolved address is not checked")
	}
}

func TestAnotherAuthorityNeedsItsFileAndTheRightName(t *testing.T) {
	server, requests := echo(t)
	server.EnableHTTP2 = true
	server.StartTLS()
	caFile := filepath.Join(t.TempDir(), "ca.pem")
	if err := os.WriteFile(caFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600); err != nil {
		t.Fatal(err)
	}
	token := New(someCA)
	if _, err := get(token, "", server.URL); !errors.Is(err, ErrUntrusted) {
		t.Errorf("without the file: %v", err)
	}
	if _, err := get(token, caFile, strings.Replace(server.URL, "127.0.0.1", "localhost", 1)); !errors.Is(err, ErrUntrusted) {
		t.Errorf("under a name that the certificate lacks: %v", err)
	}
	if requests.Load() != 0 {
		t.Error("a server that is not trusted got a request")
	}
	if got, err := get(token, caFile, server.URL); got != "HTTP/2.0 Bearer "+token.String() {
		t.Errorf("got %q, %v", got, err)
	}
	if _, err := get(token, os.DevNull, server.URL); err == nil || !strings.Contains(err.Error(), "holds no certificate") {
		t.Errorf("with an empty file: %v", err)
	}
}
