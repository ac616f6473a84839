//go:build testcluster

package main

import (
	"errors"
	"os"
	"strings"
	"testing"

	"github.com/berth/berth/client"
	"github.com/berth/berth/job"
)

func TestAProxyLeadsToAServerThatProvesItself(t *testing.T) {
	const behind = "berth.invalid"
	proxy, dead, token := os.Getenv("BERTH_TEST_PROXY"), os.Getenv("BERTH_TEST_DEAD_ADDR"), os.Getenv("BERTH_TEST_TLS_TOKEN")
	t.Setenv("NO_PROXY", "other.invalid")
	t.Setenv("HTTPS_PROXY", proxy)
	lands(t, connect(t, client.Options{Addr: behind, Token: token}), "t1", job.Job{})()

	_, proxyHost, _ := strings.Cut(proxy, "@")
	for _, c := range []struct{ proxy, token, want string }{
		{proxy, os.Getenv("BERTH_TOKEN"), "the token was not sent"},
		{"http://ann:wrong@" + proxyHost, token, "(from HTTPS_PROXY) answered 407"},
		{"https://ann:wrong@" + proxyHost, token, "HTTPS_PROXY is not a proxy that Berth can use"},
		{dead, token, "through the proxy (from HTTPS_PROXY)"},
	} {
		t.Setenv("HTTPS_PROXY", c.proxy)
		_, err := connect(t, client.Options{Addr: behind, Token: c.token}).Info(t.Context())
		if !errors.Is(err, client.ErrUnreachable) || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "wrong") {
			t.Errorf("through %s: %v, want %q", c.proxy, err, c.want)
		}
	}

	t.Setenv("HTTPS_PROXY", dead)
	lands(t, connect(t, client.Options{Addr: os.Getenv("BERTH_TEST_TLS_ADDR"), Token: token}), "t1", job.Job{})()
}
