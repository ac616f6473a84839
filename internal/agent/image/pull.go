package image

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"syscall"
	"time"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"golang.org/x/sync/errgroup"

	"github.com/berth/berth/internal/registry"
	"github.com/berth/berth/job"
)

const (
	// Platform is the one whose images this node runs.
	Platform = "linux/" + runtime.GOARCH
	// maxLayers is what the options of an overlay have room for. Docker builds no more than 127.
	maxLayers    = 200
	layersAtOnce = 4
)

// pull is the fetching of one image, by the holder whose turn it is.
type pull struct {
	*Hold
	wanted     *job.Image
	repository name.Repository
}

func (p *pull) run(ctx context.Context) error {
	reference, err := registry.Parse(p.wanted.Name)
	if err != nil {
		return err
	}
	if _, err := v1.NewHash(p.key.Digest); err != nil {
		return fmt.Errorf("the job has no digest for %s; submit it again", p.wanted.Name)
	}
	p.repository = reference.Context()
	var image *Image
	var packed []v1.Descriptor
	err = p.request(ctx, func(a *attempt) (err error) {
		image, packed, err = p.describe(a)
		return err
	})
	if err != nil {
		return err
	}
	layers := p.plan(image, packed)
	if !p.cache.mayFit(layers) {
		_, err := p.explain(diskFault{syscall.ENOSPC})
		return err
	}
	group, together := errgroup.WithContext(ctx)
	group.SetLimit(layersAtOnce)
	for i, l := range layers {
		group.Go(func() error {
			return l.turn.take(together, func() error { return p.getLayer(together, l, packed[i]) })
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	return p.request(ctx, func(*attempt) error { return p.keep(image) })
}

// describe reads the manifest and the settings of this platform's build.
func (p *pull) describe(a *attempt) (*Image, []v1.Descriptor, error) {
	platform := v1.Platform{OS: "linux", Architecture: runtime.GOARCH}
	found, err := remote.Image(p.repository.Digest(p.key.Digest), append(a.options, remote.WithPlatform(platform))...)
	if err != nil {
		return nil, nil, err
	}
	manifest, err := found.Manifest()
	switch {
	case err != nil:
		return nil, nil, err
	case len(manifest.Layers) > maxLayers:
		return nil, nil, badImage{fmt.Errorf("it has %d layers, and the limit is %d; build it with fewer", len(manifest.Layers), maxLayers)}
	case manifest.Config.Size < 0 || manifest.Config.Size > registry.MaxConfig:
		return nil, nil, badImage{fmt.Errorf("its settings have %d bytes, and the limit is %d", manifest.Config.Size, registry.MaxConfig)}
	}
	file, err := found.ConfigFile()
	if err != nil {
		return nil, nil, err
	}
	built := cmp.Or(file.OS, platform.OS) + "/" + cmp.Or(file.Architecture, platform.Architecture)
	if built != Platform {
		return nil, nil, badImage{fmt.Errorf("it is built for %.40s, and this node runs %s", built, Platform)}
	}
	image := &Image{Digest: p.key.Digest, Config: file.Config}
	for _, l := range manifest.Layers {
		image.Layers = append(image.Layers, p.key.nameOf(l.Digest.String()))
	}
	return image, manifest.Layers, nil
}

// plan makes the layers part of the held image, so that those which are there already stay.
func (p *pull) plan(image *Image, packed []v1.Descriptor) []*layer {
	p.cache.mu.Lock()
	defer p.cache.mu.Unlock()
	p.cache.setLayers(p.entry, image.Layers)
	for i, l := range p.entry.layers {
		l.packed = packed[i].Size
	}
	return p.entry.layers
}

// getLayer has the layer's turn, and only so may change whether it is ready.
func (p *pull) getLayer(ctx context.Context, l *layer, packed v1.Descriptor) error {
	if l.ready {
		return nil
	}
	var record layerRecord
	err := p.request(ctx, func(a *attempt) (err error) {
		record, err = p.fetchLayer(a, l, packed)
		return err
	})
	p.cache.mu.Lock()
	l.fetched = 0
	if err == nil {
		l.layerRecord, l.ready = record, true
		p.cache.size += record.Size
	}
	p.cache.mu.Unlock()
	p.cache.Trim()
	return err
}

// fetchLayer unpacks as it reads, and keeps the result only if all that it read has the digest.
func (p *pull) fetchLayer(a *attempt, l *layer, packed v1.Descriptor) (record layerRecord, _ error) {
	// By digest alone: a descriptor may name other hosts to fetch from.
	blob, err := remote.Layer(p.repository.Digest(packed.Digest.String()), a.options...)
	if err != nil {
		return record, err
	}
	body, err := blob.Compressed()
	if err != nil {
		return record, err
	}
	defer body.Close()
	draft, err := p.cache.newDraft()
	if err != nil {
		return record, diskFault{err}
	}
	defer os.RemoveAll(draft)
	from := &download{body: body, size: packed.Size, report: func(fetched int64) {
		a.touch()
		p.cache.mu.Lock()
		defer p.cache.mu.Unlock()
		l.fetched = fetched
	}}
	u := unpacker{uid: p.key.UID, gid: p.key.GID, makeRoom: func() error {
		a.touch() // a few packed bytes may take long to write
		return cmp.Or(a.ctx.Err(), p.cache.makeRoom())
	}}
	if record, err = u.unpack(from, filepath.Join(draft, filesDir)); err != nil {
		return record, cmp.Or(from.failure, a.ctx.Err(), blame(fmt.Errorf("layer %.19s: %w", packed.Digest, err)))
	}
	if _, err := io.Copy(io.Discard, from); err != nil { // the digest is checked at the end
		return record, err
	}
	final := p.cache.path(layersDir, l.name)
	// The files are on the disk before the layer has its name, or a power cut could leave it there and empty.
	if err := cmp.Or(writeJSON(filepath.Join(draft, layerFile), record), syncDisk(draft), os.RemoveAll(final)); err != nil {
		return record, diskFault{err}
	}
	if err := os.Rename(draft, final); err != nil {
		return record, diskFault{err}
	}
	return record, nil
}

// keep records an image whose layers are all there.
func (p *pull) keep(image *Image) error {
	draft, err := p.cache.newDraft()
	if err != nil {
		return diskFault{err}
	}
	defer os.RemoveAll(draft)
	file := filepath.Join(draft, p.entry.name)
	if err := writeJSON(file, image); err != nil {
		return diskFault{err}
	}
	if err := os.Rename(file, p.cache.path(imagesDir, p.entry.name)); err != nil {
		return diskFault{err}
	}
	p.cache.mu.Lock()
	defer p.cache.mu.Unlock()
	p.entry.image, p.entry.used = image, time.Now()
	p.cache.signal()
	return nil
}

// download counts a layer's bytes, and tells a failure to get them from a failure to make sense of them.
type download struct {
	body          io.Reader
	size, fetched int64
	report        func(fetched int64)
	failure       error
}

func (d *download) Read(into []byte) (int, error) {
	n, err := d.body.Read(into)
	d.fetched += int64(n)
	if d.fetched > d.size {
		n, err = 0, badImage{fmt.Errorf("a layer is larger than the %d bytes that its manifest says", d.size)}
	}
	if err != nil && err != io.EOF {
		d.failure = err
	}
	d.report(min(d.fetched, d.size))
	return n, err
}
