package main

import (
	"context"
	"os"
	"path/filepath"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/berth/berth/internal/registry/registrytest"
	"github.com/berth/berth/job"
)

// credentialHelper is docker-credential-berth-test. It knows one registry.
const credentialHelper = `#!/bin/sh
[ "$1 $(cat)" = "get r.invalid" ] || { echo credentials not found in native keychain; exit 1; }
echo '{"Username": "ann", "Secret": "swordfish"}'
`

// startRegistry serves one private image, and keeps a developer's own Docker credentials out of the tests.
func (c *cluster) startRegistry(ctx context.Context) (err error) {
	dir := filepath.Join(c.dir, "registry")
	if err := os.Mkdir(dir, 0o700); err != nil {
		return err
	}
	if err := os.WriteFile(filepath.Join(dir, "docker-credential-berth-test"), []byte(credentialHelper), 0o700); err != nil {
		return err
	}
	c.registry, err = registrytest.Run(dir, job.Login{Username: "ann", Password: "swordfish"})
	if err != nil {
		return err
	}
	image, err := c.registry.Store(ctx, "app:1", registrytest.Image{Config: v1.Config{Cmd: []string{"echo", "hello"}}})
	if err != nil {
		return err
	}
	c.set("TEST_IMAGE", image.Name)
	c.set("TEST_IMAGE_DIGEST", image.Digest)
	c.env = append(c.env, "DOCKER_CONFIG="+dir, "PATH="+os.Getenv("PATH")+string(os.PathListSeparator)+dir)
	return nil
}
