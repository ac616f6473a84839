package registrytest

import (
	"archive/tar"
	"bytes"
	"cmp"
	"context"
	"io"
	"maps"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"

	"github.com/berth/berth/internal/registry"
	"github.com/berth/berth/job"
)

// Image is what to put on top of busybox, which is in /bin with all of its commands.
type Image struct {
	// Config has the image's own command, environment and so on. Env defaults to PATH=/bin.
	Config v1.Config
	// Files, by path, make a second layer. They may be run.
	Files map[string]string
	// Layers go on top of that.
	Layers []v1.Layer
	// Platforms makes an index, with a build for each OS/ARCH. Without any, it is a lone image for this machine.
	Platforms []string
}

// Entry is one entry of a layer. The header's size is filled in.
type Entry struct {
	tar.Header
	Body string
}

// Layer makes a layer of any entries, in their order.
func Layer(entries ...Entry) (v1.Layer, error) {
	var archive bytes.Buffer
	w := tar.NewWriter(&archive)
	for _, entry := range entries {
		entry.Size = int64(len(entry.Body))
		if err := w.WriteHeader(&entry.Header); err != nil {
			return nil, err
		}
		if _, err := io.WriteString(w, entry.Body); err != nil {
			return nil, err
		}
	}
	if err := w.Close(); err != nil {
		return nil, err
	}
	open := func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(archive.Bytes())), nil }
	return tarball.LayerFromOpener(open, tarball.WithCompressedCaching)
}

var busybox = sync.OnceValues(func() (v1.Layer, error) {
	path, err := exec.LookPath("busybox")
	if err != nil {
		return nil, err
	}
	program, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	commands, err := exec.Command(path, "--list").Output()
	if err != nil {
		return nil, err
	}
	entries := []Entry{
		{Header: tar.Header{Typeflag: tar.TypeDir, Name: "bin/", Mode: 0o755}},
		{Header: tar.Header{Typeflag: tar.TypeDir, Name: "tmp/", Mode: 0o1777}},
		{Header: tar.Header{Name: "bin/busybox", Mode: 0o755}, Body: string(program)},
	}
	for command := range strings.FieldsSeq(string(commands)) {
		if command != "busybox" {
			entries = append(entries, Entry{Header: tar.Header{Typeflag: tar.TypeSymlink, Name: "bin/" + command, Linkname: "busybox", Mode: 0o777}})
		}
	}
	return Layer(entries...)
})

func (i Image) build(platform string) (v1.Image, error) {
	base, err := busybox()
	if err != nil {
		return nil, err
	}
	layers := []v1.Layer{base}
	if len(i.Files) > 0 {
		var entries []Entry
		for _, path := range slices.Sorted(maps.Keys(i.Files)) {
			entries = append(entries, Entry{Header: tar.Header{Name: strings.TrimPrefix(path, "/"), Mode: 0o755}, Body: i.Files[path]})
		}
		files, err := Layer(entries...)
		if err != nil {
			return nil, err
		}
		layers = append(layers, files)
	}
	config := &v1.ConfigFile{Config: i.Config, RootFS: v1.RootFS{Type: "layers"}}
	config.OS, config.Architecture, _ = strings.Cut(cmp.Or(platform, "linux/"+runtime.GOARCH), "/")
	if config.Config.Env == nil {
		config.Config.Env = []string{"PATH=/bin"}
	}
	image, err := mutate.ConfigFile(empty.Image, config)
	if err != nil {
		return nil, err
	}
	return mutate.AppendLayers(image, append(layers, i.Layers...)...)
}

func (i Image) buildIndex() (v1.ImageIndex, error) {
	var index v1.ImageIndex = empty.Index
	for _, text := range i.Platforms {
		image, err := i.build(text)
		if err != nil {
			return nil, err
		}
		platform, err := v1.ParsePlatform(text)
		if err != nil {
			return nil, err
		}
		index = mutate.AppendManifests(index, mutate.IndexAddendum{Add: image, Descriptor: v1.Descriptor{Platform: platform}})
	}
	return index, nil
}

// Push stores an image as "REPOSITORY:TAG", and returns it as a job has it once the server has resolved it.
func (r *Registry) Push(t testing.TB, tag string, image Image) *job.Image {
	t.Helper()
	pushed, err := r.Store(t.Context(), tag, image)
	if err != nil {
		t.Fatal(err)
	}
	return pushed
}

// Store is Push for a program that is no test.
func (r *Registry) Store(ctx context.Context, tag string, image Image) (*job.Image, error) {
	pushed := &job.Image{Name: r.Host + "/" + tag, Login: r.Login, Platforms: slices.Sorted(slices.Values(image.Platforms))}
	ref, err := name.ParseReference(pushed.Name)
	if err != nil {
		return nil, err
	}
	var built interface {
		remote.Taggable
		Digest() (v1.Hash, error)
	}
	if len(image.Platforms) > 0 {
		built, err = image.buildIndex()
	} else {
		pushed.Platforms = []string{"linux/" + runtime.GOARCH}
		built, err = image.build("")
	}
	if err != nil {
		return nil, err
	}
	if err := remote.Push(ref, built, registry.Access{Login: r.Login}.Options(ctx)...); err != nil {
		return nil, err
	}
	digest, err := built.Digest()
	pushed.Digest = digest.String()
	return pushed, err
}
