// Package storetest runs real etcd members for tests of servers that share an external etcd.
package storetest

import (
	"fmt"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"go.etcd.io/etcd/server/v3/embed"
	"go.etcd.io/etcd/server/v3/etcdserver/api/v3client"
	"go.uber.org/zap"
)

// Etcd is a cluster in this process. Its members take clients on Unix sockets.
type Etcd struct {
	t       testing.TB
	configs []*embed.Config
	members []*embed.Etcd
}

// Start runs members until the test ends. adjust, if not nil, sees each one's settings first.
func Start(t testing.TB, members int, adjust func(*embed.Config)) *Etcd {
	t.Helper()
	dir, err := os.MkdirTemp("", "etcd") //nolint:usetesting // a socket's path must be short
	if err != nil {
		t.Fatal(err)
	}
	e := &Etcd{t: t, members: make([]*embed.Etcd, members)}
	t.Cleanup(func() {
		for i := range e.members {
			e.Stop(i)
		}
		os.RemoveAll(dir)
	})
	var peers []string
	reserved := make([]net.Listener, members) // members must know each other's ports before they start
	for i := range members {
		c := embed.NewConfig()
		c.Name = fmt.Sprint("m", i)
		c.Dir = filepath.Join(dir, c.Name)
		c.ListenClientUrls = []url.URL{{Scheme: "unix", Path: c.Dir + ".client"}}
		if reserved[i], err = net.Listen("tcp", "127.0.0.1:0"); err != nil {
			t.Fatal(err)
		}
		c.ListenPeerUrls = []url.URL{{Scheme: "http", Host: reserved[i].Addr().String()}}
		c.AdvertiseClientUrls, c.AdvertisePeerUrls = c.ListenClientUrls, c.ListenPeerUrls
		c.TickMs, c.ElectionMs = 50, 500
		c.ZapLoggerBuilder = embed.NewZapLoggerBuilder(zap.NewNop())
		if adjust != nil {
			adjust(c)
		}
		e.configs, peers = append(e.configs, c), append(peers, c.Name+"="+c.AdvertisePeerUrls[0].String())
	}
	for i, c := range e.configs {
		c.InitialCluster = strings.Join(peers, ",")
		reserved[i].Close()
		e.launch(i)
	}
	for i := range members {
		e.await(i)
	}
	return e
}

func (e *Etcd) launch(i int) {
	var err error
	if e.members[i], err = embed.StartEtcd(e.configs[i]); err != nil {
		e.t.Fatal(err)
	}
}

func (e *Etcd) await(i int) {
	select {
	case <-e.members[i].Server.ReadyNotify():
	case <-time.After(time.Minute):
		e.t.Fatalf("etcd member %d did not become ready", i)
	}
}

// Endpoints are the members' URLs, for store.Config.
func (e *Etcd) Endpoints() []string {
	var urls []string
	for _, m := range e.members {
		if addr := m.Clients[0].Addr(); addr.Network() == "tcp" {
			urls = append(urls, m.Config().ListenClientUrls[0].Scheme+"://"+addr.String())
		} else {
			urls = append(urls, "unix://"+addr.String())
		}
	}
	return urls
}

// Leader is the member that leads etcd itself.
func (e *Etcd) Leader() int {
	for i, m := range e.members {
		if m != nil && m.Server.Leader() == m.Server.MemberID() {
			return i
		}
	}
	return 0
}

// Stop ends a member without the courtesy of handing over its lead.
func (e *Etcd) Stop(i int) {
	if m := e.members[i]; m != nil {
		m.Server.HardStop()
		m.Close()
		e.members[i] = nil
	}
}

// ExpireLeases does to every server what a pause longer than its lease would.
func (e *Etcd) ExpireLeases() error {
	client := v3client.New(e.members[e.Leader()].Server)
	defer client.Close()
	list, err := client.Leases(e.t.Context())
	if err != nil {
		return err
	}
	for _, lease := range list.Leases {
		if _, err := client.Revoke(e.t.Context(), lease.ID); err != nil {
			return err
		}
	}
	return nil
}
