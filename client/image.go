package client

import (
	"context"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"

	berthv1 "github.com/berth/berth/api/berth/v1"
	"github.com/berth/berth/internal/wire"
	"github.com/berth/berth/job"
)

// encodeJobs validates jobs, and gives each image that has no login the one that
// Docker's configuration has for its registry. The caller's jobs stay as they are.
func encodeJobs(ctx context.Context, jobs []job.Job) ([]*berthv1.Job, error) {
	if err := validate(jobs); err != nil {
		return nil, err
	}
	// A credential helper is a program, so it is run once for each repository.
	logins := map[string]job.Login{}
	encoded := make([]*berthv1.Job, len(jobs))
	for i, j := range jobs {
		if j.Image != nil && j.Image.Login == (job.Login{}) {
			image, repository := *j.Image, j.Image.Repository()
			login, isKnown := logins[repository]
			if !isKnown {
				var err error
				if login, err = dockerLogin(ctx, image.Name); err != nil {
					return nil, fail(ErrInvalid, "image %s: Docker's credentials cannot be read: %w; correct its configuration, or name another in DOCKER_CONFIG", image.Name, err)
				}
				logins[repository] = login
			}
			image.Login = login
			j.Image = &image
		}
		encoded[i] = wire.EncodeJob(j)
	}
	return encoded, nil
}

func dockerLogin(ctx context.Context, image string) (job.Login, error) {
	ref, err := name.ParseReference(image)
	if err != nil {
		return job.Login{}, nil //nolint:nilerr // the server says what is wrong with the name
	}
	authenticator, err := authn.Resolve(ctx, authn.DefaultKeychain, ref.Context())
	if err != nil {
		return job.Login{}, err
	}
	found, err := authn.Authorization(ctx, authenticator)
	if err != nil {
		return job.Login{}, err
	}
	return job.Login{Username: found.Username, Password: found.Password, IdentityToken: found.IdentityToken, RegistryToken: found.RegistryToken}, nil
}
