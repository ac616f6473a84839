package probe

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"syscall"
	"time"
)

const (
	// answerTime is how long an instance has to answer a request or take a connection.
	answerTime = 5 * time.Second
	// longestAnswer bounds what is read of an answer's headers, and of its body.
	longestAnswer = 64 << 10
	// addressTime bounds the try of the node's own address, whose name may be slow to resolve.
	addressTime = time.Second
)

// Port is a TCP port of this node.
type Port struct {
	Number int
	// Address is the one at which peers reach the node. It is tried after the loopback, for an
	// instance that listens on that address alone.
	Address string
}

// TCP passes if the port takes a connection.
func TCP(port Port) Check {
	return func(ctx context.Context) error {
		ctx, cancel := context.WithTimeout(ctx, answerTime)
		defer cancel()
		conn, err := port.dial(ctx)
		if err != nil {
			return port.explain(ctx, err)
		}
		conn.Close()
		return nil
	}
}

// HTTP passes if a GET of the path gets a status from 200 to 399. It uses no proxy and follows no
// redirect, so a job cannot send its node's agent anywhere else.
func HTTP(port Port, path string) Check {
	transport := &http.Transport{
		DisableKeepAlives:      true, // an open connection would hide a listener that has closed
		DisableCompression:     true,
		MaxResponseHeaderBytes: longestAnswer,
		DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
			// The transport lets a dial outlive its request.
			ctx, cancel := context.WithTimeout(ctx, answerTime)
			defer cancel()
			return port.dial(ctx)
		},
	}
	return func(ctx context.Context) error {
		ctx, cancel := context.WithTimeout(ctx, answerTime)
		defer cancel()
		request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+port.on("localhost")+path, nil)
		if err != nil {
			return err
		}
		request.Header.Set("User-Agent", "berth-probe")
		response, err := transport.RoundTrip(request)
		if err != nil {
			return port.explain(ctx, err)
		}
		defer response.Body.Close()
		// Only the status counts, but many servers log an error if the caller leaves early.
		_, _ = io.CopyN(io.Discard, response.Body, longestAnswer)
		if response.StatusCode < http.StatusOK || response.StatusCode >= http.StatusBadRequest {
			return fmt.Errorf("GET %s got status %d", path, response.StatusCode)
		}
		return nil
	}
}

func (p Port) on(host string) string { return net.JoinHostPort(host, strconv.Itoa(p.Number)) }

// dial gives the first address's error if all fail, as the node may not have the others.
func (p Port) dial(ctx context.Context) (net.Conn, error) {
	var dialer net.Dialer
	conn, first := dialer.DialContext(ctx, "tcp", p.on("127.0.0.1"))
	if first == nil {
		return conn, nil
	}
	ctx, cancel := context.WithTimeout(ctx, addressTime)
	defer cancel()
	for _, host := range []string{"::1", p.Address} {
		if conn, err := dialer.DialContext(ctx, "tcp", p.on(host)); err == nil {
			return conn, nil
		}
	}
	return nil, first
}

// explain words a failure without the probe's own port, which differs each time.
func (p Port) explain(ctx context.Context, err error) error {
	switch {
	case errors.Is(err, syscall.ECONNREFUSED):
		return fmt.Errorf("nothing listens on port %d", p.Number)
	case ctx.Err() != nil:
		return fmt.Errorf("port %d did not answer within %s", p.Number, answerTime)
	case errors.Is(err, io.EOF), errors.Is(err, syscall.ECONNRESET):
		return fmt.Errorf("port %d closed the connection without an answer", p.Number)
	}
	if failed, ok := errors.AsType[*net.OpError](err); ok {
		err = failed.Err
	}
	return fmt.Errorf("port %d: %w", p.Number, err)
}
