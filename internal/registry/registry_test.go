package registry_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/berth/berth/internal/input/refusal"
	"github.com/berth/berth/internal/registry"
	"github.com/berth/berth/internal/registry/registrytest"
	"github.com/berth/berth/job"
)

var alice = job.Login{Username: "alice", Password: "alice's secret"}

func TestResolveFindsTheDigestAndThePlatforms(t *testing.T) {
	t.Parallel()
	r := registrytest.Start(t, alice)
	lone := r.Push(t, "app:lone", registrytest.Image{})
	several := r.Push(t, "app:latest", registrytest.Image{Platforms: []string{"linux/s390x", "unknown/unknown", "linux/amd64"}})
	several.Platforms = []string{"linux/amd64", "linux/s390x"}
	for name, want := range map[string]*job.Image{
		lone.Name: lone, several.Name: several, r.Host + "/app": several,
		r.Host + "/app@" + lone.Digest: lone, several.Name + "@" + lone.Digest: lone,
	} {
		digest, platforms, err := new(registry.Resolver).Resolve(t.Context(), &job.Image{Name: name, Login: alice})
		if err != nil || digest != want.Digest || !slices.Equal(platforms, want.Platforms) {
			t.Errorf("%s is %s for %v, %v; want %s for %v", name, digest, platforms, err, want.Digest, want.Platforms)
		}
	}
}

// serve starts a web server, and returns its host.
func serve(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.Listener.Addr().String()
}

func TestEachFailureHasItsOwnErrorAndQuotesNothing(t *testing.T) {
	t.Parallel()
	r, gone := registrytest.Start(t, alice), registrytest.Start(t)
	pushed := r.Push(t, "app:1", registrytest.Image{})
	gone.Stop()
	answering := func(status int) string {
		return serve(t, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Retry-After", "3600")
			w.Header().Set("Content-Type", "application/vnd.oci.image.index.v1+json")
			w.WriteHeader(status)
			fmt.Fprint(w, `{"manifests": "secret", "errors": [{"code": "secret", "message": "secret"}]}`)
		})
	}
	for _, c := range []struct {
		image job.Image
		class refusal.Class
		want  string
	}{
		{job.Image{Name: r.Host + "/App:1"}, refusal.Invalid, "is not an image's name"},
		{job.Image{Name: "http://" + r.Host + "/app"}, refusal.Invalid, "is not an image's name"},
		{job.Image{Name: r.Host + "/app:2", Login: alice}, refusal.NotFound, "has no such image"},
		{job.Image{Name: pushed.Name}, refusal.Denied, "without a login; check the name, or run 'docker login " + r.Host + "'"},
		{job.Image{Name: r.Host + "/app@" + pushed.Digest}, refusal.Denied, "without a login"},
		{job.Image{Name: pushed.Name, Login: job.Login{Username: "alice", Password: "old secret"}}, refusal.Denied, "refused the login"},
		{job.Image{Name: gone.Host + "/app"}, refusal.Conflict, "the connection was refused"},
		{job.Image{Name: answering(http.StatusTeapot) + "/app"}, refusal.Conflict, "HTTP status 418"},
		{job.Image{Name: answering(http.StatusOK) + "/app"}, refusal.Conflict, "is not that of a registry"},
		{job.Image{Name: answering(http.StatusTooManyRequests) + "/app"}, refusal.Conflict, "limiting the rate"},
	} {
		_, _, err := new(registry.Resolver).Resolve(t.Context(), &c.image)
		text := fmt.Sprint(err)
		if refusal.ClassOf(err) != c.class || !strings.Contains(text, c.want) || strings.Contains(text, "secret") || strings.Contains(text, "%!") {
			t.Errorf("%s: got %v of class %d, want %q", c.image.Name, err, refusal.ClassOf(err), c.want)
		}
	}
}

func TestARateLimitIsWaitedOut(t *testing.T) {
	t.Parallel()
	r := registrytest.Start(t)
	pushed := r.Push(t, "app:1", registrytest.Image{})
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: r.Host})
	var asked atomic.Int32
	host := serve(t, func(w http.ResponseWriter, request *http.Request) {
		if strings.Contains(request.URL.Path, "/manifests/") && asked.Add(1) == 1 {
			w.Header().Set("Retry-After", "1")
			w.WriteHeader(http.StatusTooManyRequests)
			return
		}
		proxy.ServeHTTP(w, request)
	})
	digest, _, err := new(registry.Resolver).Resolve(t.Context(), &job.Image{Name: host + "/app:1"})
	if err != nil || digest != pushed.Digest || asked.Load() != 2 {
		t.Errorf("got %s, %v after %d requests", digest, err, asked.Load())
	}
}
