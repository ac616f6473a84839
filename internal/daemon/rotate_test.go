package daemon_test

import (
	"errors"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/daemon"
	"github.com/berth/berth/internal/daemon/daemontest"
	"github.com/berth/berth/internal/login/home"
	"github.com/berth/berth/internal/server/store/storetest"
)

func leftBehind(err error) bool {
	return errors.Is(err, client.ErrUnreachable) && strings.Contains(err.Error(), "certificate authority has been replaced")
}

func TestARotationReachesEveryServerAndOutlastsTheLeader(t *testing.T) {
	t.Parallel()
	ctx := t.Context()
	etcd := daemon.Etcd{Endpoints: storetest.Start(t, 1, nil).Endpoints()}
	var servers []*daemontest.Server
	for range 2 {
		servers = append(servers, daemontest.Start(t, daemon.Config{Etcd: etcd}))
	}
	// This one's agent hears of it through a follower.
	servers = append(servers, daemontest.Start(t, daemon.Config{Etcd: etcd, Agent: daemontest.Agent("here")}))
	over := func(s *daemontest.Server, text string) *client.Client {
		return s.Client(client.Options{Addr: "https://" + s.Addr, Token: text})
	}
	old := servers[0].AdminToken
	admin := over(servers[1], old)
	rotation, err := admin.RotateAuthority(ctx, client.RotationRequest{})
	check(t, err)
	for _, s := range servers {
		daemontest.Eventually(t, "each server's admin.token named the new authority", func() bool {
			text, _ := home.Read(filepath.Join(s.DataDir, home.TokenFile))
			return strings.HasSuffix(text, "_"+rotation.Digest)
		})
	}

	servers[0].Stop()
	daemontest.Eventually(t, "the agent told the new leader of its trust", func() bool {
		again, err := admin.RotateAuthority(ctx, client.RotationRequest{})
		return err == nil && !again.Changed && len(again.Behind) == 0
	})
	finished, err := admin.RotateAuthority(ctx, client.RotationRequest{Finish: true})
	if check(t, err); !finished.Changed || finished.Digest != rotation.Digest {
		t.Fatalf("after %+v, a new leader gave %+v", rotation, finished)
	}
	for _, s := range servers[1:] {
		daemontest.Eventually(t, "each server stopped showing the old authority", func() bool {
			_, err := over(s, old).Info(ctx)
			return leftBehind(err)
		})
		_, err := over(s, admin.Token()).Info(ctx)
		check(t, err)
	}
}

func TestTheGracePeriodEndsByItself(t *testing.T) {
	t.Parallel()
	ctx := t.Context()
	s := daemontest.Start(t, daemon.Config{})
	secure := client.Options{Addr: "https://" + s.Addr}
	first, err := s.Admin.RotateAuthority(ctx, client.RotationRequest{Grace: 2 * time.Second})
	check(t, err)
	daemontest.Eventually(t, "the server stopped showing the old authority", func() bool {
		_, err := s.Client(secure).Info(ctx)
		return leftBehind(err)
	})
	secure.Token = s.Admin.Token()
	second, err := s.Client(secure).RotateAuthority(ctx, client.RotationRequest{})
	if check(t, err); !second.Changed || second.Digest == first.Digest {
		t.Errorf("after %+v came %+v", first, second)
	}
}
