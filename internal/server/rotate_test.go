package server_test

import (
	"net"
	"net/http"
	"path/filepath"
	"sync"
	"testing"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/daemon/daemontest"
	"github.com/berth/berth/internal/server"
	"github.com/berth/berth/internal/server/auth"
	"github.com/berth/berth/internal/server/leader"
	"github.com/berth/berth/internal/server/store"
	"github.com/berth/berth/internal/server/store/storetest"
)

// peer is a server that others reach over TLS, as they would from other machines. Daemons on loopback do not.
func peer(t *testing.T, etcd []string) (*client.Client, *auth.Authority) {
	ctx := t.Context()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	address := "https://" + listener.Addr().String()
	state, err := store.Open(ctx, store.Config{Endpoints: etcd})
	check(t, err)
	l, err := leader.New(ctx, state, leader.Config{Address: address})
	check(t, err)
	authority, err := auth.Open(ctx, l)
	check(t, err)
	config, err := authority.TLSConfig(auth.TLS{})
	check(t, err)
	s, err := server.New(server.Config{Leader: l, Authority: authority, UploadDir: t.TempDir()})
	check(t, err)
	web := &http.Server{Handler: s}
	web.SetKeepAlivesEnabled(false) // so that every call is verified afresh
	var parts sync.WaitGroup
	parts.Go(func() { _ = l.Run(ctx) })
	parts.Go(func() { s.Run(ctx) })
	parts.Go(func() { authority.Follow(ctx, func() {}) })
	parts.Go(func() { _ = web.Serve(auth.Listener(listener, config)) })
	t.Cleanup(func() {
		web.Close()
		parts.Wait()
		state.Close()
	})
	admin, err := authority.AdminToken(ctx, filepath.Join(t.TempDir(), "admin.token"))
	check(t, err)
	c, err := client.New(client.Options{Addr: address, Token: admin.String()})
	check(t, err)
	return c, authority
}

func TestAFollowerStillTrustsItsLeaderAfterARotation(t *testing.T) {
	ctx, etcd := t.Context(), storetest.Start(t, 1, nil).Endpoints()
	_, leading := peer(t, etcd)
	admin, following := peer(t, etcd)
	for _, step := range []client.RotationRequest{{}, {Finish: true}, {}, {Finish: true}} {
		rotation, err := admin.RotateAuthority(ctx, step)
		if check(t, err); !rotation.Changed {
			t.Fatalf("%+v changed nothing", step)
		}
		daemontest.Eventually(t, "the servers agreed on their secret", func() bool { return following.ServersSecret() == leading.ServersSecret() })
	}
	_, err := admin.Info(ctx)
	check(t, err)
}
