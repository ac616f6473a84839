package e2e

import (
	"context"
	"os"
	"path/filepath"
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/rogpeppe/go-internal/testscript"

	"github.com/berth/berth/internal/registry/registrytest"
	"github.com/berth/berth/job"
)

func startRegistry(ts *testscript.TestScript, args []string) {
	s := stageOf(ts)
	if err := registrytest.Installed(); err != nil && os.Getenv("CI") == "" {
		s.env.T().Skip(err)
	}
	var logins []job.Login
	for pair := range slices.Chunk(args, 2) {
		logins = append(logins, job.Login{Username: pair[0], Password: pair[1]})
	}
	dir, err := os.MkdirTemp(s.path(), "registry")
	ts.Check(err)
	s.registry, err = registrytest.Run(dir, logins...)
	ts.Check(err)
	ts.Defer(s.registry.Stop)
	ts.Setenv("REGISTRY", s.registry.Host)
}

func push(ts *testscript.TestScript, args []string) {
	image := registrytest.Image{Platforms: args[1:]}
	dash := slices.Index(args, "--")
	if dash > 0 {
		image = registrytest.Image{Platforms: args[1:dash], Config: v1.Config{Cmd: args[dash+1:]}}
	}
	pushed, err := stageOf(ts).registry.Store(context.Background(), args[0], image)
	ts.Check(err)
	ts.Setenv("DIGEST", pushed.Digest)
}

func login(ts *testscript.TestScript, args []string) {
	dir := filepath.Join(ts.Getenv("HOME"), ".docker")
	ts.Check(stageOf(ts).registry.WriteDockerConfig(dir, job.Login{Username: args[0], Password: args[1]}))
}
