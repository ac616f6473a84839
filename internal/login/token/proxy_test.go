package token

import (
	"cmp"
	"encoding/json"
	"errors"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"testing"
)

// The other SDKs are held to the same cases. sdk/go tests a real proxy.
func TestAProxyIsChosenByTheEnvironment(t *testing.T) {
	data, err := os.ReadFile("../../../sdk/proxies.json")
	if err != nil {
		t.Fatal(err)
	}
	var cases []struct {
		Env         map[string]string
		Server, Via string
	}
	if err := json.Unmarshal(data, &cases); err != nil {
		t.Fatal(err)
	}
	for _, c := range cases {
		for _, name := range []string{"HTTPS_PROXY", "https_proxy", "NO_PROXY", "no_proxy", "HTTP_PROXY", "http_proxy", "ALL_PROXY"} {
			t.Setenv(name, c.Env[name])
		}
		proxy, err := proxyFromEnvironment()(httptest.NewRequest(http.MethodPost, c.Server, nil))
		via := "direct"
		switch {
		case errors.Is(err, errBadProxy):
			via = "refused"
		case err != nil:
			via = err.Error()
		case proxy != nil:
			via = net.JoinHostPort(proxy.Hostname(), cmp.Or(proxy.Port(), "80"))
		}
		if via != c.Via {
			t.Errorf("%s under %v: %s, want %s", c.Server, c.Env, via, c.Via)
		}
	}
}
