package client

import (
	"context"
	"errors"
	"math/rand/v2"
	"net"
	"strings"
	"time"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/proto"

	"github.com/berth/berth/internal/login/home"
	"github.com/berth/berth/internal/login/token"
)

// call makes a unary call, again and again if need be, within the time-out.
func call[Request proto.Message, Reply any](ctx context.Context, c *Client,
	method func(api, context.Context, Request) (Reply, error), request Request,
) (Reply, error) {
	ctx, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	search := search{client: c}
	for {
		s, turn := c.pick()
		reply, err := method(s.api, ctx, request)
		if err == nil {
			c.reached.Store(true)
			return reply, nil
		}
		if err = search.after(ctx, request, turn, err); err != nil {
			return reply, err
		}
	}
}

// stream hands each message of a stream to take, until that gives false. When
// the stream breaks it sends the request again, which take has kept up to date.
// One that is patient looks for its server without end, once it has had one.
func stream[Request proto.Message, Reply any](ctx context.Context, c *Client,
	method func(api, context.Context, Request) (*connect.ServerStreamForClient[Reply], error), request Request,
	patient bool, take func(*Reply) bool,
) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	silence := time.AfterFunc(c.timeout, func() { cancel(context.DeadlineExceeded) })
	defer silence.Stop()
	search := search{client: c}
	for {
		s, turn := c.pick()
		replies, err := method(s.api, ctx, request)
		heard := false
		if err == nil {
			for first := true; replies.Receive(); first = false {
				// The first message comes at once, so alone it is no progress.
				if heard = patient || !first; heard {
					silence.Stop()
				}
				c.reached.Store(true)
				if !take(replies.Msg()) {
					cancel(nil) // or Close would read the stream to its end
					replies.Close()
					return nil
				}
			}
			err = replies.Err()
			replies.Close()
		}
		if err == nil {
			return nil
		}
		if heard {
			if search.restart(patient); !patient {
				silence.Reset(c.timeout)
			}
		}
		if err = search.after(ctx, request, turn, err); err != nil {
			return err
		}
	}
}

// search is one call's hunt for a server that answers.
type search struct {
	client *Client
	// announce is set while the loss of a server has yet to be told.
	announce bool
	// failures counts attempts, and garbled those among them that connected
	// and then got no answer that made sense.
	failures, garbled int
	last              error
}

func (s *search) restart(announce bool) { *s = search{client: s.client, announce: announce} }

// after judges a failed attempt. It gives the error that ends the call, or nil
// once it is time for the next attempt.
func (s *search) after(ctx context.Context, request proto.Message, turn uint32, err error) error {
	c := s.client
	if ctx.Err() != nil {
		// A server that is paused or cut off must not get the next call too.
		if err = s.ended(ctx); !errors.Is(err, context.Canceled) {
			c.turn.CompareAndSwap(turn, turn+1)
		}
		return err
	}
	if final := s.judge(request, err); final != nil {
		return final
	}
	s.last = err
	if s.announce && c.onDisconnect != nil {
		c.onDisconnect(fail(ErrUnreachable, "lost the server at %s: %s", c.Addr(), cause(err)))
	}
	s.announce = false
	c.turn.CompareAndSwap(turn, turn+1)
	s.failures++
	count := len(*c.servers.Load())
	if s.failures%count != 0 {
		return nil
	}
	// One garbled attempt may be a crash that hid a change, and is worth waiting
	// out. Several are some other kind of server.
	if !c.reached.Load() && (s.garbled == 0 || s.garbled >= 3*count) {
		return s.unreachable()
	}
	pause := min(20*time.Millisecond<<min(s.failures/count, 8), time.Second)
	select {
	case <-ctx.Done():
		return s.ended(ctx)
	case <-time.After(pause/2 + rand.N(pause/2)):
	}
	if c.origin.addrFile != "" {
		if addr, _ := home.Read(c.origin.addrFile); addr != "" {
			return c.aim(addr)
		}
	}
	return nil
}

// judge gives nil for an error that another attempt may mend.
func (s *search) judge(request proto.Message, err error) error {
	c, code := s.client, connect.CodeOf(err)
	if connect.IsWireError(err) {
		c.reached.Store(true)
		if code == connect.CodeUnavailable || code == connect.CodeCanceled {
			return nil
		}
		return c.refused(err)
	}
	if network, ok := errors.AsType[*net.OpError](err); ok && network.Op == "dial" {
		return nil
	}
	if errors.Is(err, token.ErrUntrusted) {
		return fail(ErrUnreachable, "%s: %s", c.Addr(), cause(err))
	}
	if _, err := proto.Marshal(request); err != nil {
		return fail(ErrInvalid, "the request has text that is not UTF-8; convert it")
	}
	s.garbled++
	return nil
}

func (s *search) ended(ctx context.Context) error {
	switch {
	case !errors.Is(ctx.Err(), context.DeadlineExceeded) && !errors.Is(context.Cause(ctx), context.DeadlineExceeded):
		return ctx.Err()
	case s.last != nil:
		return s.unreachable()
	default:
		return s.client.late()
	}
}

func (s *search) unreachable() error {
	c := s.client
	var urls []string
	for _, server := range *c.servers.Load() {
		urls = append(urls, server.url)
	}
	where := strings.Join(urls, ", ")
	if connect.IsWireError(s.last) {
		return fail(ErrUnreachable, "the cluster at %s cannot serve: %s", where, message(s.last))
	}
	return fail(ErrUnreachable, "no Berth server answers at %s (from %s): %s; %s", where, c.origin.addrFrom, cause(s.last), howToStart)
}

// cause drops the layers of a network error that only repeat the address.
func cause(err error) string {
	if network, ok := errors.AsType[*net.OpError](err); ok {
		return strings.TrimPrefix(network.Err.Error(), "connect: ")
	}
	return message(err)
}
