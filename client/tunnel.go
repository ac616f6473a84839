package client

import (
	"context"
	"errors"
	"io"
	"sync"

	"connectrpc.com/connect"

	berthv1 "github.com/berth/berth/api/berth/v1"
	"github.com/berth/berth/internal/wire"
)

// piece is the most bytes that one message carries.
const piece = 32 << 10

// WindowSize is a terminal's size, in characters.
type WindowSize struct{ Rows, Columns int }

func (s WindowSize) encode() *berthv1.WindowSize {
	return &berthv1.WindowSize{Rows: uint32(s.Rows), Columns: uint32(s.Columns)}
}

// tunnel is one stream to an instance, on a connection of its own. It lasts until the
// context that it was opened with ends. Sends are safe for concurrent use, and have no
// error to give: a broken tunnel shows in receive, with the reason.
type tunnel struct {
	client  *Client
	stream  *connect.BidiStreamForClientSimple[berthv1.TunnelRequest, berthv1.TunnelResponse]
	sending sync.Mutex
}

// openTunnel makes one attempt, as a second might run a command twice.
func (c *Client) openTunnel(ctx context.Context, open *berthv1.TunnelOpen) (*tunnel, error) {
	s, err := c.findServer(ctx)
	if err != nil {
		return nil, err
	}
	t := &tunnel{client: c}
	if t.stream, err = s.bulk.Tunnel(ctx); err != nil {
		return nil, c.broken(ctx, err)
	}
	// HTTP/2 does not notice the context while it waits for more of the request.
	context.AfterFunc(ctx, func() {
		_ = t.stream.CloseRequest()
		_ = t.stream.CloseResponse()
	})
	if err := t.stream.Send(&berthv1.TunnelRequest{Message: &berthv1.TunnelRequest_Open{Open: open}}); connect.CodeOf(err) == connect.CodeInternal {
		return nil, fail(ErrInvalid, "the request has text that is not UTF-8; convert it")
	}
	_, err = t.receive(ctx)
	return t, err
}

// findServer is for a call that cannot be repeated, and so leaves the search to one that can.
func (c *Client) findServer(ctx context.Context) (server, error) {
	_, err := c.Info(ctx)
	s, _ := c.pick()
	return s, err
}

// broken types the error of a call that is not repeated.
func (c *Client) broken(ctx context.Context, err error) error {
	switch {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case connect.IsWireError(err) && connect.CodeOf(err) != connect.CodeCanceled:
		return c.refused(err)
	default:
		return fail(ErrUnreachable, "the connection to %s broke: %s", c.Addr(), cause(err))
	}
}

// receive gives io.EOF itself only if the tunnel has ended in order.
func (t *tunnel) receive(ctx context.Context) (*berthv1.TunnelResponse, error) {
	message, err := t.stream.Receive()
	switch {
	case err == nil:
		return message, nil
	case errors.Is(err, io.EOF):
		return nil, io.EOF
	default:
		return nil, t.client.broken(ctx, err)
	}
}

func (t *tunnel) send(message *berthv1.TunnelRequest) (sent bool) {
	t.sending.Lock()
	defer t.sending.Unlock()
	return t.stream.Send(message) == nil
}

func (t *tunnel) sendData(offset int64, data []byte) bool {
	return t.send(&berthv1.TunnelRequest{Message: &berthv1.TunnelRequest_Data{Data: &berthv1.TunnelData{Offset: offset, Bytes: data}}})
}

func (t *tunnel) sendEOF() {
	t.send(&berthv1.TunnelRequest{Message: &berthv1.TunnelRequest_Eof{Eof: true}})
}

func (t *tunnel) sendSize(size WindowSize) {
	t.send(&berthv1.TunnelRequest{Message: &berthv1.TunnelRequest_Resize{Resize: size.encode()}})
}

// sendAll returns only the reader's error.
func (t *tunnel) sendAll(from io.Reader) error {
	buffer := make([]byte, piece)
	for {
		n, err := from.Read(buffer)
		if n > 0 && !t.sendData(0, buffer[:n]) {
			return nil
		}
		if errors.Is(err, io.EOF) {
			t.sendEOF()
			return nil
		} else if err != nil {
			return err
		}
	}
}

// Forward joins conn to a port on which an instance, given by its id, listens at its node's
// loopback. It returns when both directions have ended, and leaves conn to be closed. The
// error is [ErrNotFound] if nothing listens there, and [ErrDenied] if another process does.
func (c *Client) Forward(ctx context.Context, instance string, port int, conn HalfCloser) error {
	ctx, end := context.WithCancelCause(ctx)
	defer end(nil)
	t, err := c.openTunnel(ctx, forwardTo(instance, port, false))
	if err != nil {
		return err
	}
	go func() {
		if err := t.sendAll(conn); err != nil {
			end(err)
		}
	}()
	for err == nil {
		var message *berthv1.TunnelResponse
		switch message, err = t.receive(ctx); {
		case err != nil:
		case message.GetEof():
			err = conn.CloseWrite()
		default:
			_, err = conn.Write(message.GetData())
		}
	}
	return unlessEOF(err)
}

// HalfCloser is a connection whose directions end separately, as a [net.TCPConn]'s do.
type HalfCloser interface {
	io.ReadWriter
	CloseWrite() error
}

// CheckForward gives the error that [Client.Forward] would open with, and connects to nothing.
func (c *Client) CheckForward(ctx context.Context, instance string, port int) error {
	ctx, end := context.WithCancel(ctx)
	defer end()
	_, err := c.openTunnel(ctx, forwardTo(instance, port, true))
	return err
}

func forwardTo(instance string, port int, checkOnly bool) *berthv1.TunnelOpen {
	forward := &berthv1.TunnelOpen_Forward{Port: wire.EncodeInt(port), CheckOnly: checkOnly}
	return &berthv1.TunnelOpen{Instance: instance, Purpose: &berthv1.TunnelOpen_Forward_{Forward: forward}}
}

func unlessEOF(err error) error {
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}
