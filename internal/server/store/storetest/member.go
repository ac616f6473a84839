package storetest

import (
	"fmt"
	"net/url"
	"os"

	"go.etcd.io/etcd/server/v3/embed"
)

// MemberName is the first argument that makes BeMember take a test binary over.
const MemberName = "etcd-member"

// BeMember lets a test binary stand in for etcd, so that a member can be killed.
// Call it first in TestMain. Started as "etcd-member NAME DIR CLIENT PEER CLUSTER",
// it serves with etcd's defaults, prints "ready" once it has a quorum, and never returns.
func BeMember() {
	if len(os.Args) != 7 || os.Args[1] != MemberName {
		return
	}
	c := embed.NewConfig()
	c.Name, c.Dir, c.InitialCluster, c.LogLevel = os.Args[2], os.Args[3], os.Args[6], "error"
	c.ListenClientUrls, c.ListenPeerUrls = []url.URL{{Scheme: "http", Host: os.Args[4]}}, []url.URL{{Scheme: "http", Host: os.Args[5]}}
	c.AdvertiseClientUrls, c.AdvertisePeerUrls = c.ListenClientUrls, c.ListenPeerUrls
	member, err := embed.StartEtcd(c)
	if err == nil {
		<-member.Server.ReadyNotify()
		fmt.Println("ready")
		err = <-member.Err()
	}
	fmt.Fprintln(os.Stderr, err)
	os.Exit(1)
}
