package server_test

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/berth/berth/client"
	"github.com/berth/berth/fleet"
	"github.com/berth/berth/internal/registry/registrytest"
	"github.com/berth/berth/job"
)

var annsLogin = job.Login{Username: "ann", Password: "swordfish"}

// countManifests puts a proxy before a registry, which counts the requests for a manifest with each method.
func countManifests(t *testing.T, r *registrytest.Registry) (host string, gets, heads *atomic.Int32) {
	gets, heads = new(atomic.Int32), new(atomic.Int32)
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: r.Host})
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if strings.Contains(request.URL.Path, "/manifests/") {
			map[string]*atomic.Int32{"GET": gets, "HEAD": heads}[request.Method].Add(1)
		}
		proxy.ServeHTTP(w, request)
	}))
	t.Cleanup(front.Close)
	return front.Listener.Addr().String(), gets, heads
}

func TestALargeSubmissionAsksAboutEachImageOnce(t *testing.T) {
	s, r := start(t), registrytest.Start(t, annsLogin)
	pushed := r.Push(t, "app:1", registrytest.Image{})
	host, gets, heads := countManifests(t, r)
	jobs := slices.Repeat([]job.Job{{Image: &job.Image{Name: host + "/app:1", Login: annsLogin}}}, 1200)
	answers, err := s.Admin.SubmitAll(t.Context(), jobs)
	check(t, err)
	for _, answer := range answers {
		if answer.Job.ImageDigest != pushed.Digest {
			t.Fatalf("%s has the digest %q, want %s", answer.Job.Name, answer.Job.ImageDigest, pushed.Digest)
		}
	}
	_, err = s.Admin.Submit(t.Context(), jobs[0])
	check(t, err)
	viewer := s.Client(client.Options{Token: s.Token(client.TokenRequest{Name: "eve", Role: client.RoleViewer})})
	_, err = viewer.Plan(t.Context(), jobs[:1], fleet.WhatIf{})
	check(t, err)
	if gets.Load() != 1 || heads.Load() != 1 {
		t.Errorf("two submissions and a viewer's plan took %d GETs and %d HEADs; want one of each", gets.Load(), heads.Load())
	}

	jobs = nil
	for i := range 257 {
		jobs = append(jobs, job.Job{Image: &job.Image{Name: fmt.Sprint(host, "/app:", i), Login: annsLogin}})
	}
	if _, err := s.Admin.SubmitAll(t.Context(), jobs); !errors.Is(err, client.ErrLimit) || gets.Load() != 1 {
		t.Errorf("too many images gave %v, after %d GETs", err, gets.Load())
	}
}

func TestOnlyTheRegistrySaysWhatAJobMayRun(t *testing.T) {
	s, r := start(t), registrytest.Start(t, annsLogin)
	pushed := r.Push(t, "app:1", registrytest.Image{})
	forged := &job.Image{Name: pushed.Name, Login: annsLogin, Digest: "sha256:forged", Platforms: []string{"plan9/mips"}}
	answer, err := s.Admin.Submit(t.Context(), job.Job{Name: "app", Image: forged})
	check(t, err)
	stored, err := s.Admin.Job(t.Context(), client.Named("app"))
	check(t, err)
	for _, got := range []*job.Image{answer.Job.Spec.Image, stored.Spec.Image} {
		if got.Digest != pushed.Digest || !slices.Equal(got.Platforms, pushed.Platforms) {
			t.Errorf("got %+v, want %+v", got, pushed)
		}
	}

	// The server knows the image by now, and that opens it to nobody else.
	bob := s.Client(client.Options{Token: s.Token(client.TokenRequest{Name: "bob", Role: client.RoleUser})})
	for _, name := range []string{pushed.Name, r.Host + "/app@" + pushed.Digest} {
		j := job.Job{Image: &job.Image{Name: name, Digest: pushed.Digest, Login: job.Login{Username: "bob", Password: "guess"}}}
		_, submitted := bob.Submit(t.Context(), j)
		_, previewed := bob.Submit(t.Context(), j, client.DryRun(nil))
		_, planned := bob.Plan(t.Context(), []job.Job{j}, fleet.WhatIf{})
		_, explained := bob.Explain(t.Context(), client.Question{Job: &j})
		for _, err := range []error{submitted, previewed, planned, explained} {
			if !errors.Is(err, client.ErrDenied) || !strings.Contains(err.Error(), "refused the login") {
				t.Errorf("%s with a wrong login: %v", name, err)
			}
		}
	}
}

func TestARetryGetsItsFirstAnswerWhateverTheRegistrySaysByThen(t *testing.T) {
	s, r := start(t), registrytest.Start(t, annsLogin)
	first := r.Push(t, "app:1", registrytest.Image{})
	submit := func(when string) {
		answer, err := s.Admin.Submit(t.Context(), job.Job{Image: &job.Image{Name: first.Name, Login: annsLogin}}, client.RequestID("once"))
		if err != nil || answer.Job.ID != "1" || answer.Job.Spec.Image.Digest != first.Digest {
			t.Errorf("%s: got %+v, %v", when, answer.Job, err)
		}
	}
	submit("at first")
	r.Push(t, "app:1", registrytest.Image{Files: map[string]string{"/new": ""}})
	submit("after the tag has moved")
	r.Stop()
	submit("after the registry has gone")
}

func TestNoAnswerHasALogin(t *testing.T) {
	s, r := start(t), registrytest.Start(t, annsLogin)
	pushed := r.Push(t, "app:1", registrytest.Image{})
	spec := fmt.Sprintf(`{"name": "app", "image": %q, "registryLogin": {"username": "ann", "password": "swordfish"}}`, pushed.Name)
	for _, c := range [][2]string{
		{"Submit", `{"dryRun": true, "jobs": [` + spec + `]}`}, {"Submit", `{"jobs": [` + spec + `]}`}, {"Submit", `{"jobs": [` + spec + `]}`},
		{"Plan", `{"jobs": [` + spec + `]}`}, {"Explain", `{"spec": ` + spec + `}`}, {"Explain", `{"job": "app"}`},
		{"GetJob", `{"job": "app"}`}, {"DescribeJob", `{"job": "app"}`}, {"Wait", `{"job": "app", "timeout": "0s"}`},
		{"ListJobs", "{}"}, {"ListInstances", "{}"}, {"ListEvents", "{}"}, {"GetQueue", "{}"}, {"GetSnapshot", "{}"},
	} {
		status, text := send(t, http.DefaultClient, request(t, s, s.AdminToken, "POST", api+c[0], "application/json", strings.NewReader(c[1])))
		if status != 200 || !strings.Contains(text, "app") || strings.Contains(text, "swordfish") {
			t.Errorf("%s: got %d %s", c[0], status, text)
		}
	}
}
