package server

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httputil"
	"net/url"
	"sync"
	"time"

	"connectrpc.com/connect"

	berthv1 "github.com/berth/berth/api/berth/v1"
	"github.com/berth/berth/api/berth/v1/berthv1connect"
	"github.com/berth/berth/internal/login/token"
	"github.com/berth/berth/internal/server/auth"
	"github.com/berth/berth/internal/server/leader"
)

// forwardedHeader keeps two servers that each think the other leads from passing a request round for ever.
const forwardedHeader = "Berth-Forwarded"

var errDeposed = fmt.Errorf("%w: the leader has changed", leader.ErrUnavailable)

// proxy passes a follower's requests on, with the caller's own token: a
// follower has no credential, and decides nothing.
type proxy struct {
	leader    *leader.Leader
	authority *auth.Authority
	client    *http.Client
	refuse    func(http.ResponseWriter, *http.Request, error)

	mu      sync.Mutex
	address string
	// reign ends when address no longer leads. A leader that is paused or cut off
	// closes no connection, so its callers would otherwise hang.
	reign context.Context
	end   context.CancelCauseFunc
}

func newProxy(config Config, refuse func(http.ResponseWriter, *http.Request, error)) (*proxy, error) {
	client, err := token.Client(token.Token{CA: config.Authority.Digest()}, config.CAFile)
	return &proxy{leader: config.Leader, authority: config.Authority, client: client, refuse: refuse}, err
}

func (p *proxy) run(ctx context.Context) {
	defer p.client.CloseIdleConnections()
	for pause(ctx, 250*time.Millisecond) == nil {
		p.follow()
	}
}

func (p *proxy) follow() (address string, reign context.Context) {
	p.mu.Lock()
	defer p.mu.Unlock()
	token.Trust(p.client, p.authority.Digest())
	if address := p.leader.Status().Leader; address != p.address || p.reign == nil {
		if p.end != nil {
			p.end(errDeposed)
		}
		p.address = address
		p.reign, p.end = context.WithCancelCause(context.Background())
	}
	return p.address, p.reign
}

func (p *proxy) target(r *http.Request) (*url.URL, context.Context, error) {
	address, reign := p.follow()
	if address == "" || r.Header.Get(forwardedHeader) != "" {
		return nil, nil, fmt.Errorf("%w: the servers do not agree on a leader; try again, and if this lasts, check that each one's --advertise is its own address", leader.ErrUnavailable)
	}
	base, err := token.BaseURL(address)
	if err != nil {
		return nil, nil, err
	}
	target, err := url.Parse(base)
	return target, reign, err
}

func (p *proxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	target, reign, err := p.target(r)
	if err != nil {
		p.refuse(w, r, err)
		return
	}
	ctx, untie := tie(r.Context(), reign)
	defer untie()
	client := p.client
	if routes[r.URL.Path].bulk {
		client = token.Unshared(client)
	}
	reverse := httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) {
			r.SetURL(target)
			r.Out.Host = r.In.Host // the leader compares a browser's Origin with it
			r.Out.Header.Set(forwardedHeader, "1")
		},
		Transport:     client.Transport,
		FlushInterval: -1,
		ErrorLog:      slog.NewLogLogger(slog.DiscardHandler, 0),
		ErrorHandler:  func(w http.ResponseWriter, r *http.Request, err error) { p.refuse(w, r, errNoAnswer(target, err)) },
	}
	if r.ProtoMajor > 1 {
		reverse.ModifyResponse = func(reply *http.Response) error {
			reply.Body = duplexBody{reply.Body, r.Body}
			return nil
		}
	}
	reverse.ServeHTTP(w, r.WithContext(ctx))
}

// duplexBody lets a stream end when the leader ends it. Closing a reply waits for the
// request's copying to stop, and that may be waiting for a caller who has no more to say.
type duplexBody struct {
	io.ReadCloser
	request io.Closer
}

func (b duplexBody) Close() error {
	b.request.Close()
	return b.ReadCloser.Close()
}

func errNoAnswer(target *url.URL, err error) error {
	return fmt.Errorf("%w: the leader at %s does not answer it (%s)", leader.ErrUnavailable, target.Host, err.Error())
}

// vouch asks the leader whether r has a viewer's token.
func (p *proxy) vouch(r *http.Request) error {
	target, _, err := p.target(r)
	if err != nil {
		return err
	}
	ctx, info := connect.NewClientContext(r.Context())
	info.RequestHeader().Set("Authorization", r.Header.Get("Authorization"))
	info.RequestHeader().Set(forwardedHeader, "1")
	_, err = berthv1connect.NewBerthServiceClient(p.client, target.String()).GetInfo(ctx, &berthv1.GetInfoRequest{})
	if err != nil && !connect.IsWireError(err) {
		return errNoAnswer(target, err)
	}
	return err
}
