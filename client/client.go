// Package client is the Go SDK of Berth, and all that its CLI uses.
//
// Calls take and return the types of the packages job, fleet and report. A call
// that loses its server tries the other addresses and then again, under the same
// request id, so that a change is never made twice. Waits, and streams that
// follow, outlast a restart of the server and resume where they were.
//
// Test errors with [errors.Is] against [ErrUnreachable] and its like.
package client

import (
	"cmp"
	"context"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	berthv1 "github.com/berth/berth/api/berth/v1"
	"github.com/berth/berth/api/berth/v1/berthv1connect"
	"github.com/berth/berth/internal/login/token"
)

// Options say how to reach a cluster. The zero value finds it as the CLI does.
type Options struct {
	// Addr is a URL or host:port, or several with commas between. If it is empty,
	// BERTH_ADDR is used, else the file of `berth login`, else the data directory.
	Addr string
	// Token is found in the same way, with BERTH_TOKEN. One from a file is used
	// only for the server that the file names.
	Token string
	// CAFile, else BERTH_CA_FILE, holds the authority of a server that was given
	// its certificate. Berth's own authority needs none: the token names it.
	CAFile string
	// DataDir is that of a server on this machine. If it is set, it comes before
	// the environment and the login file.
	DataDir string
	// Timeout bounds each call with its retries, but not a wait or a stream that
	// has begun. Zero means 30 seconds.
	Timeout time.Duration
	// OnDisconnect, if set, is told each time that a wait or a stream loses its
	// server and starts to look for it again.
	OnDisconnect func(error)
	// OnNewAuthority, if set, is told when the cluster's certificate authority has been replaced, and the token, which came
	// from the named source, must be given the new digest there. The client itself has moved on. It updates a saved login unasked.
	OnNewAuthority func(source, digest string)
}

// Client talks to one cluster. It is safe for concurrent use, and shares its
// connections between calls.
type Client struct {
	http         *http.Client
	origin       origin
	timeout      time.Duration
	onDisconnect func(error)

	// token is the origin's, with the latest authority.
	token   atomic.Pointer[token.Token]
	servers atomic.Pointer[[]server]
	// turn picks, modulo their number, the server to try first.
	turn atomic.Uint32
	// reached is set once a server has answered. Until then, finding none is final.
	reached atomic.Bool
}

type api = berthv1connect.BerthServiceClient

type server struct {
	url string
	api api
	// bulk gives each call a connection of its own.
	bulk api
}

// New makes a client. It reads settings, and connects only on the first call.
func New(options Options) (*Client, error) {
	found, err := discover(options)
	if err != nil {
		return nil, err
	}
	credential, err := token.Parse(found.token)
	if err != nil {
		return nil, fail(ErrBadToken, "the token from %s: %w", found.tokenFrom, err)
	}
	c := &Client{origin: found, timeout: cmp.Or(options.Timeout, 30*time.Second), onDisconnect: options.OnDisconnect}
	if c.http, err = token.Client(credential, found.caFile); err != nil {
		return nil, fail(ErrInvalid, "%w", err)
	}
	c.token.Store(&credential)
	token.Follow(c.http, func(next token.Token) {
		c.token.Store(&next)
		if !found.updateToken(next) && options.OnNewAuthority != nil {
			options.OnNewAuthority(found.tokenFrom, next.CA)
		}
	})
	if err := c.aim(found.addr); err != nil {
		return nil, err
	}
	return c, nil
}

func (c *Client) aim(addrs string) error {
	var servers []server
	for addr := range strings.SplitSeq(addrs, ",") {
		url, err := token.BaseURL(strings.TrimSpace(addr))
		if err != nil {
			return fail(ErrInvalid, "the address from %s: %w", c.origin.addrFrom, err)
		}
		servers = append(servers, server{url, berthv1connect.NewBerthServiceClient(c.http, url), berthv1connect.NewBerthServiceClient(token.Unshared(c.http), url)})
	}
	c.servers.Store(&servers)
	return nil
}

// Addr is the URL of the server that the next call tries first.
func (c *Client) Addr() string {
	s, _ := c.pick()
	return s.url
}

func (c *Client) pick() (server, uint32) {
	servers, turn := *c.servers.Load(), c.turn.Load()
	return servers[turn%uint32(len(servers))], turn
}

// Token is the text of the token that the client sends. It is a secret.
func (c *Client) Token() string { return c.token.Load().String() }

// Close closes the connections that no call is using.
func (c *Client) Close() { c.http.CloseIdleConnections() }

// Info says who the caller is, and which cluster answers.
type Info struct {
	Caller    Token  `json:"caller"`
	ClusterID string `json:"clusterId"`
	// Version is the leader's version of Berth.
	Version string `json:"version"`
	// Leader is the address that the leader advertises.
	Leader string `json:"leader"`
	// CACertificate is the cluster's authority in PEM, as curl's --cacert takes it.
	CACertificate string `json:"caCertificate"`
}

// Info is the cheapest call, so it also serves to check an address and a token.
func (c *Client) Info(ctx context.Context) (Info, error) {
	reply, err := call(ctx, c, api.GetInfo, &berthv1.GetInfoRequest{})
	if err != nil {
		return Info{}, err
	}
	return Info{decodeToken(reply.Caller), reply.ClusterId, reply.Version, reply.Leader, reply.CaCertificate}, nil
}
