package registry

import (
	"context"
	"regexp"
	"slices"
	"sync"
	"time"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"

	"github.com/berth/berth/internal/input/refusal"
	"github.com/berth/berth/job"
)

const (
	// LongestResolve bounds a resolution, with its waits for a rate limit. It is below the time that clients give a call.
	LongestResolve = 25 * time.Second
	// MaxConfig bounds an image's configuration, which the library reads whole, up to the size that the manifest states.
	MaxConfig      = 8 << 20
	maxPlatforms   = 64
	mostRemembered = 4096
)

// platformWord is what an OS or an architecture looks like. They are shown to users, so nothing else is taken from a registry.
var platformWord = regexp.MustCompile(`^[a-z0-9]{1,16}$`)

// Resolver finds what the names of images mean. The zero value is ready for use.
//
// It asks the registry every time, even about a name with a digest, since the answer is the proof that a login
// may pull the image. What it remembers only lets it ask with a HEAD, which Docker Hub does not count as a pull.
type Resolver struct {
	mu   sync.Mutex
	last map[string]resolution
}

type resolution struct {
	digest    string
	platforms []string
}

// Resolve asks the registry, with the image's login, what its name means now. The caller must not change the list.
func (r *Resolver) Resolve(ctx context.Context, image *job.Image) (digest string, platforms []string, err error) {
	ref, err := Parse(image.Name)
	if err != nil {
		return "", nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, LongestResolve)
	defer cancel()
	options := Access{Login: image.Login, Patience: LongestResolve}.Options(ctx)
	r.mu.Lock()
	last, isKnown := r.last[image.Name]
	r.mu.Unlock()
	if isKnown {
		// A registry need not answer a HEAD well, so any failure is left to the GET.
		head, err := remote.Head(ref, options...)
		if err == nil && head.Digest.String() == last.digest {
			return last.digest, last.platforms, nil
		}
	}
	digest, platforms, err = fetch(image, ref, options)
	if err != nil {
		return "", nil, err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.last == nil || len(r.last) >= mostRemembered {
		r.last = map[string]resolution{}
	}
	r.last[image.Name] = resolution{digest, platforms}
	return digest, platforms, nil
}

func fetch(image *job.Image, ref name.Reference, options []remote.Option) (digest string, platforms []string, _ error) {
	manifest, err := remote.Get(ref, options...)
	if err != nil {
		return "", nil, Explain(image, err)
	}
	builds, err := buildsOf(manifest)
	if err != nil {
		return "", nil, Explain(image, err)
	}
	for _, build := range builds {
		// Signatures and attestations stand in an index as unknown/unknown.
		if build != nil && build.OS != "unknown" && platformWord.MatchString(build.OS) && platformWord.MatchString(build.Architecture) {
			platforms = append(platforms, build.OS+"/"+build.Architecture)
		}
	}
	if len(platforms) == 0 {
		return "", nil, refusal.New(refusal.Invalid, "image %s: it has no build for any platform, so it is some other artifact or of an old format; name a container image", image.Name)
	}
	slices.Sort(platforms)
	platforms = slices.Compact(platforms)
	return manifest.Digest.String(), platforms[:min(len(platforms), maxPlatforms)], nil
}

// buildsOf reads the platforms from an index, or from the configuration of a lone image. Some may be nil.
func buildsOf(manifest *remote.Descriptor) ([]*v1.Platform, error) {
	switch {
	case manifest.MediaType.IsIndex():
		return buildsOfIndex(manifest)
	case !manifest.MediaType.IsImage():
		return nil, nil
	}
	image, err := manifest.Image()
	if err != nil {
		return nil, err
	}
	parts, err := image.Manifest()
	if err != nil {
		return nil, err
	}
	if !parts.Config.MediaType.IsConfig() || parts.Config.Size < 0 || parts.Config.Size > MaxConfig {
		return nil, nil
	}
	config, err := image.ConfigFile()
	if err != nil {
		return nil, err
	}
	return []*v1.Platform{config.Platform()}, nil
}

func buildsOfIndex(manifest *remote.Descriptor) (builds []*v1.Platform, _ error) {
	index, err := manifest.ImageIndex()
	if err != nil {
		return nil, err
	}
	entries, err := index.IndexManifest()
	if err != nil {
		return nil, err
	}
	for _, entry := range entries.Manifests {
		builds = append(builds, entry.Platform)
	}
	return builds, nil
}
