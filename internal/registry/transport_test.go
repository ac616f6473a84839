package registry

import (
	"net/http/httptest"
	"testing"

	"github.com/berth/berth/job"
)

// These tests ask the guards directly, and dial nothing.

func TestLinkLocalAddressesAreRefused(t *testing.T) {
	for address, want := range map[string]error{
		"169.254.7.7:80": errLinkLocal, "[::ffff:169.254.7.7]:80": errLinkLocal, "[fe80::7%eth0]:443": errLinkLocal,
		"127.0.0.1:5000": nil, "192.0.2.7:443": nil,
	} {
		if got := refuseLinkLocal("tcp", address, nil); got != want { //nolint:errorlint // it is not wrapped
			t.Errorf("%s: got %v, want %v", address, got, want)
		}
	}
}

func TestALoginTravelsOnlyOverTLSOrLoopback(t *testing.T) {
	for url, want := range map[string]bool{
		"http://192.0.2.7:5000/v2/": true, "https://192.0.2.7/v2/": false,
		"http://127.0.0.1:5000/v2/": false, "http://[::1]:5000/v2/": false, "http://localhost:5000/v2/": false,
	} {
		r := httptest.NewRequest("GET", url, nil)
		r.Header.Set("Authorization", "Basic x")
		if got := (Access{Login: job.Login{Password: "x"}}).exposesLogin(r); got != want {
			t.Errorf("%s: got %v, want %v", url, got, want)
		}
		if (Access{}).exposesLogin(r) {
			t.Errorf("%s: an anonymous caller has nothing to expose", url)
		}
	}
}
