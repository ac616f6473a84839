package image

import (
	"archive/tar"
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/berth/berth/internal/registry/registrytest"
	"github.com/berth/berth/job"
)

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t *testing.T, dir string, bound int64) *Cache {
	c, err := Open(filepath.Join(dir, "images"), bound)
	check(t, err)
	c.firstPause = time.Millisecond
	return c
}

func keyOf(owner string, wanted *job.Image) Key {
	return Key{Owner: owner, UID: os.Geteuid(), GID: os.Getegid(), Digest: wanted.Digest}
}

// use gets an image, and does not go on holding it.
func use(t *testing.T, c *Cache, owner string, wanted *job.Image) (*Image, error) {
	hold := c.Hold(keyOf(owner, wanted))
	defer hold.Release()
	return hold.Get(t.Context(), wanted)
}

func mustUse(t *testing.T, c *Cache, wanted *job.Image) *Image {
	t.Helper()
	image, err := use(t, c, "alice", wanted)
	check(t, err)
	return image
}

func wantFailure(t *testing.T, err error, text string, ofNode bool) {
	t.Helper()
	_, isNodes := errors.AsType[NodeFault](err)
	if err == nil || !strings.Contains(err.Error(), text) || isNodes != ofNode {
		t.Errorf("got %v (the node's: %t), want %q (%t)", err, isNodes, text, ofNode)
	}
}

// front stands before a registry. A request goes on to it unless meddle has answered.
func front(t *testing.T, wanted *job.Image, meddle func(http.ResponseWriter, *http.Request) (answered bool)) *job.Image {
	host, rest, _ := strings.Cut(wanted.Name, "/")
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: host})
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !meddle(w, r) {
			proxy.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(server.Close)
	return &job.Image{Name: server.Listener.Addr().String() + "/" + rest, Digest: wanted.Digest, Login: wanted.Login}
}

// fileLayer has one file, and returns its digest too.
func fileLayer(t *testing.T, content string) (registrytest.Image, string) {
	layer, err := registrytest.Layer(registrytest.Entry{Header: tar.Header{Name: "file"}, Body: content})
	check(t, err)
	digest, err := layer.Digest()
	check(t, err)
	return registrytest.Image{Layers: []v1.Layer{layer}}, digest.String()
}

func TestPullsAreSharedAndKept(t *testing.T) {
	r, dir := registrytest.Start(t), t.TempDir()
	c := open(t, dir, 0)
	var mu sync.Mutex
	requests := map[string]int{}
	count := func(_ http.ResponseWriter, r *http.Request) bool {
		mu.Lock()
		defer mu.Unlock()
		requests[r.URL.Path]++
		return false
	}
	one := front(t, r.Push(t, "app:1", registrytest.Image{Files: map[string]string{"version": "1"}}), count)
	two := front(t, r.Push(t, "app:2", registrytest.Image{Files: map[string]string{"version": "2"}, Platforms: []string{"linux/s390x", Platform}}), count)
	var pulls sync.WaitGroup
	for _, wanted := range slices.Repeat([]*job.Image{one, two}, 8) {
		pulls.Go(func() {
			if _, err := use(t, c, "alice", wanted); err != nil {
				t.Error(err)
			}
		})
	}
	pulls.Wait()
	delete(requests, "/v2/")
	// Two manifests and an index, two configurations, and three layers.
	if len(requests) != 8 {
		t.Errorf("got %v", requests)
	}
	for path, times := range requests {
		if times != 1 {
			t.Errorf("%s was fetched %d times", path, times)
		}
	}

	r.Stop()
	c = open(t, dir, 0)
	image := mustUse(t, c, two)
	if version, _ := os.ReadFile(image.Layers[1] + "/version"); string(version) != "2" || !slices.Equal(c.Digests(), []string{two.Digest, one.Digest}) {
		t.Errorf("got version %q, and the images %v", version, c.Digests())
	}
}

func TestThoseWhoWaitShareAFailure(t *testing.T) {
	c := open(t, t.TempDir(), 0)
	var requests atomic.Int32
	wanted := front(t, &job.Image{Name: "127.0.0.1/app:1", Digest: "sha256:" + strings.Repeat("0", 64)}, func(w http.ResponseWriter, r *http.Request) bool {
		requests.Add(1)
		http.NotFound(w, r)
		return true
	})
	hold := c.Hold(keyOf("alice", wanted))
	_, err := hold.Get(t.Context(), wanted)
	wantFailure(t, err, "has no such image", false)
	once := requests.Load()
	_, _ = hold.Get(t.Context(), wanted)
	if requests.Load() != 2*once {
		t.Error("one who came after the failure did not try")
	}
	hold.entry.failure.at = time.Now().Add(time.Hour) // as for one who asked before it
	_, err = hold.Get(t.Context(), wanted)
	wantFailure(t, err, "has no such image", false)
	if requests.Load() != 2*once {
		t.Error("one who waited tried again")
	}
}

func TestOwnersShareNothing(t *testing.T) {
	private := registrytest.Start(t, job.Login{Username: "alice", Password: "secret"})
	content, secretLayer := fileLayer(t, "trade secret")
	alices := private.Push(t, "app:1", content)
	c := open(t, t.TempDir(), 0)
	mustUse(t, c, alices)

	_, err := use(t, c, "bob", &job.Image{Name: alices.Name, Digest: alices.Digest})
	wantFailure(t, err, "without a login", false)
	_, err = use(t, c, "bob", &job.Image{Name: alices.Name, Digest: alices.Digest, Login: job.Login{Username: "alice", Password: "guess"}})
	wantFailure(t, err, "refused the login", false)

	// Bob's registry has a manifest that names her layer, but not the layer.
	bobs := front(t, registrytest.Start(t).Push(t, "app:1", content), func(w http.ResponseWriter, r *http.Request) bool {
		lacks := strings.HasSuffix(r.URL.Path, secretLayer)
		if lacks {
			http.NotFound(w, r)
		}
		return lacks
	})
	_, err = use(t, c, "bob", bobs)
	wantFailure(t, err, "has no such image", false)
}

func TestRegistryThatMisbehaves(t *testing.T) {
	r := registrytest.Start(t)
	content, digest := fileLayer(t, "right")
	pushed := r.Push(t, "app:1", content)
	onLayer := func(answer func(http.ResponseWriter) bool) *job.Image {
		return front(t, pushed, func(w http.ResponseWriter, r *http.Request) bool {
			return strings.HasSuffix(r.URL.Path, digest) && answer(w)
		})
	}
	packed := func(content registrytest.Image) []byte {
		body, err := content.Layers[0].Compressed()
		check(t, err)
		data, err := io.ReadAll(body)
		check(t, err)
		return data
	}

	t.Run("other content is never kept", func(t *testing.T) {
		c := open(t, t.TempDir(), 0)
		forged, _ := fileLayer(t, "")
		_, err := use(t, c, "alice", onLayer(func(w http.ResponseWriter) bool { _, _ = w.Write(packed(forged)); return true }))
		if err == nil || len(c.Digests()) > 0 {
			t.Errorf("got %v, and the images %v", err, c.Digests())
		}
		if kept, _ := os.ReadFile(mustUse(t, c, pushed).Layers[1] + "/file"); string(kept) != "right" {
			t.Errorf("got %q", kept)
		}
	})
	t.Run("a broken download is tried again", func(t *testing.T) {
		var tried atomic.Int32
		mustUse(t, open(t, t.TempDir(), 0), onLayer(func(w http.ResponseWriter) bool {
			if tried.Add(1) > 2 {
				return false
			}
			w.Header().Set("Content-Length", fmt.Sprint(len(packed(content))))
			_, _ = w.Write(packed(content)[:30])
			return true
		}))
	})
	t.Run("a rate limit is waited out, and shown", func(t *testing.T) {
		var lifted atomic.Bool
		limited := onLayer(func(w http.ResponseWriter) bool {
			if lifted.Load() {
				return false
			}
			w.Header().Set("Retry-After", "1")
			w.WriteHeader(http.StatusTooManyRequests)
			return true
		})
		hold := open(t, t.TempDir(), 0).Hold(keyOf("alice", limited))
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		go func() {
			for rest := int64(len(packed(content))); ctx.Err() == nil && !lifted.Load(); time.Sleep(time.Millisecond) {
				p := hold.Progress()
				lifted.Store(strings.Contains(p.Note, "rate limit") && p.Done > 0 && p.Done == p.Total-rest)
			}
		}()
		_, err := hold.Get(ctx, limited)
		check(t, err)
	})
	t.Run("a build for another machine", func(t *testing.T) {
		_, err := use(t, open(t, t.TempDir(), 0), "alice", r.Push(t, "app:other", registrytest.Image{Platforms: []string{"linux/s390x"}}))
		if err == nil {
			t.Error("it was taken")
		}
	})
	t.Run("one that is down is left to another node", func(t *testing.T) {
		r.Stop()
		_, err := use(t, open(t, t.TempDir(), 0), "alice", pushed)
		wantFailure(t, err, "cannot reach", true)
	})
}

func imagesOfSizes(t *testing.T, r *registrytest.Registry, sizes ...int) (images []*job.Image) {
	for _, size := range sizes {
		content, _ := fileLayer(t, rand.Text()+string(bytes.Repeat([]byte{'x'}, size)))
		images = append(images, r.Push(t, fmt.Sprint("app:", len(images)), content))
	}
	return images
}

func TestLeastRecentlyUsedGoesFirst(t *testing.T) {
	images, dir := imagesOfSizes(t, registrytest.Start(t), 1<<20, 1<<20, 1<<20, 1<<20), t.TempDir()
	c := open(t, dir, 0)
	held := c.Hold(keyOf("alice", images[0]))
	_, err := held.Get(t.Context(), images[0])
	check(t, err)
	c.bound = c.size + 5<<19 // room for two more, which share its base
	for _, i := range []int{1, 2, 1, 3} {
		mustUse(t, c, images[i])
	}
	want := []string{images[3].Digest, images[1].Digest, images[0].Digest}
	for _, cache := range []*Cache{c, open(t, dir, 0)} {
		if got := cache.Digests(); !slices.Equal(got, want) || cache.size != c.size {
			t.Errorf("got %v in %d bytes, want %v in %d", got, cache.size, want, c.size)
		}
	}
	c.bound = 1
	held.Release()
	if left, _ := filepath.Glob(c.path("*", "*")); len(left) > 0 || c.size != 0 {
		t.Errorf("%d bytes are left, in %v", c.size, left)
	}
}

func TestFullDisk(t *testing.T) {
	r := registrytest.Start(t)
	images, dir := imagesOfSizes(t, r, 5<<20, 5<<20, 12<<20), t.TempDir()
	noise := make([]byte, 10<<20)
	_, _ = rand.Read(noise)
	content, _ := fileLayer(t, string(noise))
	dense := r.Push(t, "dense:1", content)
	// The cache's goroutines run on any thread, so they reach this one's mounts through /proc.
	runtime.LockOSThread()
	if syscall.Unshare(syscall.CLONE_NEWNS) != nil {
		t.Skip("a small disk needs a mount namespace")
	}
	check(t, syscall.Mount("", "/", "", syscall.MS_REC|syscall.MS_PRIVATE, ""))
	check(t, syscall.Mount("small", dir, "tmpfs", 0, "size=12m"))
	defer func() { check(t, syscall.Unmount(dir, syscall.MNT_DETACH)) }()
	c := open(t, fmt.Sprintf("/proc/self/task/%d/root%s", syscall.Gettid(), dir), 1<<30)

	mustUse(t, c, images[0])
	mustUse(t, c, images[1])
	if !slices.Equal(c.Digests(), []string{images[1].Digest}) {
		t.Errorf("the older image did not make room: %v", c.Digests())
	}
	_, err := use(t, c, "alice", dense)
	wantFailure(t, err, "is too full for it", true)
	if len(c.Digests()) == 0 {
		t.Error("an image was removed for one that could never fit")
	}
	_, err = use(t, c, "alice", images[2])
	wantFailure(t, err, "is too full for it", true)
	if size, free := statDisk(dir); free < size/2 {
		t.Errorf("only %d bytes are free after it", free)
	}
}
