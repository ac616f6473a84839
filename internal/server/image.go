package server

import (
	"context"

	"golang.org/x/sync/errgroup"

	berthv1 "github.com/berth/berth/api/berth/v1"
	"github.com/berth/berth/internal/input/refusal"
	"github.com/berth/berth/internal/registry"
	"github.com/berth/berth/internal/server/auth"
	"github.com/berth/berth/job"
)

const (
	// mostImages bounds the different images of one request, and resolvedAtOnce how many are asked about together.
	mostImages     = 256
	resolvedAtOnce = 8
)

// resolveImages sets the digest and the platforms of each job's image, whatever the caller gave. It runs
// before the writer is asked for anything, and asks a registry once for each different name and login.
func (s *service) resolveImages(ctx context.Context, jobs []job.Job) error {
	type question struct {
		name  string
		login job.Login
	}
	// A viewer may plan, but makes the server dial nobody. Their images count as built for every platform.
	identity, _ := auth.FromContext(ctx)
	var asking map[question][]*job.Image
	for i := range jobs {
		image := jobs[i].Image
		if image == nil {
			continue
		}
		image.Digest, image.Platforms = "", nil
		// No registry is asked for the sake of a job that is not valid. The cluster refuses that, with its place in the request.
		q := question{image.Name, image.Login}
		if identity.Role == auth.Viewer || asking[q] == nil && jobs[i].Validate() != nil {
			continue
		}
		if asking == nil {
			asking = map[question][]*job.Image{}
		}
		asking[q] = append(asking[q], image)
	}
	if len(asking) == 0 {
		return nil
	}
	if len(asking) > mostImages {
		return refusal.New(refusal.TooLarge, "the jobs name %d different images; the limit is %d for one request, so send them in parts", len(asking), mostImages)
	}
	ctx, cancel := context.WithTimeout(ctx, registry.LongestResolve)
	defer cancel()
	all, ctx := errgroup.WithContext(ctx)
	all.SetLimit(resolvedAtOnce)
	for _, images := range asking {
		all.Go(func() error {
			digest, platforms, err := s.images.Resolve(ctx, images[0])
			for _, image := range images {
				image.Digest, image.Platforms = digest, platforms
			}
			return err
		})
	}
	return all.Wait()
}

// echoImage corrects the spec that an answer repeats from its request. For a retry,
// the digest is the one that was stored, though the tag may have moved since.
func echoImage(status *berthv1.JobStatus, resolved *job.Image) {
	spec := status.Spec
	spec.RegistryLogin, spec.ImageDigest, spec.ImagePlatforms = nil, status.ImageDigest, nil
	if resolved != nil && resolved.Digest == status.ImageDigest {
		spec.ImagePlatforms = resolved.Platforms
	}
}
