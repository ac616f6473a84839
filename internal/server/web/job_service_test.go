package web_test

import (
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strconv"
	"strings"
	"testing"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/daemon/daemontest"
	"github.com/berth/berth/internal/registry/registrytest"
	"github.com/berth/berth/report"
)

func TestAServiceThroughARolloverAndItsRollbacks(t *testing.T) {
	s := startWithAgent(t)
	serve := func(probe, line string) {
		berth(t, s, "run", "-d", "--name", "api", "--restart", "always", "--count", "2", "--port", "http", "--ready", "exec:"+probe, "--", "sh", "-c", line)
	}
	serve("true", "exec sleep 300")
	p := signIn(t, s.Admin)
	p.visit("#/jobs/api")
	p.sees(".heading", "2 of 2 instances placed, 2 ready")
	first, err := s.Admin.Endpoints(t.Context(), client.EndpointQuery{Job: client.Named("api")})
	check(t, err)
	serving := func() {
		t.Helper()
		for _, endpoint := range first {
			p.sees(".endpoints tr", "here", addressOf(endpoint), "http")
		}
	}
	serving()
	p.sees(".instances tr", "ready", "http "+addressOf(first[0]))
	p.sees("dl", "http (any free)", "exec:true")

	serve("false", "exec sleep 301")
	p.sees(".card.rollout", "Rollover", "Running", "2 still of an earlier version", "2 ready, of 2 wanted", "To version 2")
	p.sees(".instances tr", "Not ready", "version 2")
	p.sees(".legend", "1 running", "1 not ready")
	serving()
	p.press("button", "Roll back")
	p.agree("Roll back", "from version 2 back to version 1")
	p.sees(".card.rollout", "Rollback", "Done", "From version 2 back to 1")

	serve("false", "echo 'bad config' >&2; exit 4")
	p.sees(".card.rollout", "Rolled back", "back to 1", "bad config")
	p.lacks(".rollout .bar")
	p.until(`() => !document.querySelector('.heading').textContent.includes('Roll back')`) // no earlier version is kept
	p.sees(".logs .about", "api/0", "Running")                                             // and not its failed successor, which is newer
	serving()
	p.fitsAPhone()
}

func addressOf(endpoint report.Endpoint) string {
	return net.JoinHostPort(endpoint.Address, strconv.Itoa(endpoint.Ports["http"]))
}

func TestAnImagesPullAndDigest(t *testing.T) {
	needProgram(t, "this needs the package runc", "runc")
	s := startWithAgent(t)
	var why string
	daemontest.Eventually(t, "the node said whether it runs images", func() bool {
		n, _ := s.Admin.Node(t.Context(), "here")
		why = n.NoImages
		return n.Platform+why != ""
	})
	if why != "" {
		t.Skip(why)
	}
	registry := registrytest.Start(t)
	image := registry.Push(t, "app:1", registrytest.Image{})
	// This sends half of each layer, and the rest once it is let.
	rest, let := io.Pipe()
	slow := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: registry.Host})
	slow.FlushInterval = -1
	slow.ModifyResponse = func(r *http.Response) error {
		if r.ContentLength > 100_000 {
			r.Body = struct {
				io.Reader
				io.Closer
			}{io.MultiReader(io.LimitReader(r.Body, r.ContentLength/2), rest, r.Body), r.Body}
		}
		return nil
	}
	front := httptest.NewServer(slow)
	defer front.Close()
	defer let.Close()
	name := strings.TrimPrefix(front.URL, "http://") + "/app:1"
	p := signIn(t, s.Admin)
	berth(t, s, "run", "-d", "--name", "app", "--image", name, "--", "echo", "inside")
	p.visit("#/jobs/app")
	p.sees("dl", name, image.Digest)
	p.until(`() => Number(document.querySelector('.pull i')?.style.getPropertyValue('--share')) > 0.3`)
	p.sees(".instances tr:has(.pull)", "pulling "+name)
	p.fitsAPhone()
	check(t, let.Close())
	p.logEnds("inside")
	p.lacks(".pull")
}
