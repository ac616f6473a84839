package client

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"sync/atomic"
	"time"

	berthv1 "github.com/berth/berth/api/berth/v1"
)

const (
	// inputWindow is the most input that may be on its way.
	inputWindow = 1 << 20
	// readAhead is how many reads of the input go on while none can be sent, as during a reconnection.
	readAhead = 64
)

// Input is what [Client.Attach] passes to an instance.
type Input struct {
	// Stdin's end is passed on. Attach may return while a read of it is under way.
	Stdin io.Reader
	// Resize has the sizes for a job with a terminal.
	Resize <-chan WindowSize
	// Opened, if set, is called once the instance runs, before Stdin is first read.
	Opened func()
	// Logged, if set, is told how much the instance has written to its log, whenever it has taken input.
	Logged func(bytes int64)
}

// Attach passes input to an instance, given by its id, of a job with Stdin or TTY. Read its
// output with [Client.Logs]. Attach returns nil once the instance has ended. If ctx ends first,
// the instance runs on with its input open.
//
// It outlasts restarts of the server and of the agent, and no byte is lost or repeated.
func (c *Client) Attach(ctx context.Context, instance string, input Input) error {
	ctx, end := context.WithCancelCause(ctx)
	defer end(nil)
	f := &feeder{Input: input, fail: end}
	attach := &berthv1.TunnelOpen_Attach{Writer: rand.Text()}
	for pause := 50 * time.Millisecond; ; pause = min(2*pause, 2*time.Second) {
		err := f.feed(ctx, c, &berthv1.TunnelOpen{Instance: instance, Purpose: &berthv1.TunnelOpen_Attach_{Attach: attach}})
		if !errors.Is(err, ErrUnreachable) && !errors.Is(err, ErrTimeout) || !c.reached.Load() {
			return unlessEOF(err)
		}
		attach.Resumes = true
		if f.connected {
			f.connected, pause = false, 50*time.Millisecond
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// feeder keeps the input that the instance has not acknowledged, and sends it again on each
// new tunnel. The node knows by the offsets what it has had already.
type feeder struct {
	Input
	fail context.CancelCauseFunc
	// connected is set when a tunnel opens.
	connected bool
	// reads is nil until the first tunnel has opened. It is closed at the input's end, which sets ended.
	reads chan []byte
	ended bool
	// unacknowledged starts at offset.
	unacknowledged []byte
	offset         int64
	size           *WindowSize
}

func (f *feeder) read(ctx context.Context) {
	buffer := make([]byte, piece)
	for {
		n, err := f.Stdin.Read(buffer)
		select {
		case f.reads <- bytes.Clone(buffer[:n]):
		case <-ctx.Done():
			return
		}
		if errors.Is(err, io.EOF) {
			close(f.reads)
			return
		} else if err != nil {
			f.fail(fmt.Errorf("cannot read the input: %w", err))
			return
		}
	}
}

// feed uses one tunnel, and returns why that ended.
func (f *feeder) feed(lasting context.Context, c *Client, open *berthv1.TunnelOpen) error {
	ctx, end := context.WithCancelCause(lasting)
	defer end(nil)
	t, err := c.openTunnel(ctx, open)
	if err != nil {
		return err
	}
	f.connected = true
	if f.reads == nil {
		if f.Opened != nil {
			f.Opened()
		}
		f.reads = make(chan []byte, readAhead)
		go f.read(lasting)
	}
	// The receiver never waits for the sender, which may itself be waiting for the node to read.
	var taken atomic.Int64
	acknowledged := make(chan struct{}, 1)
	go func() {
		for {
			message, err := t.receive(ctx)
			if err != nil {
				end(err)
				return
			}
			if f.Logged != nil {
				f.Logged(message.GetLogged())
			}
			taken.Store(message.GetTaken())
			select {
			case acknowledged <- struct{}{}:
			default:
			}
		}
	}()
	f.resend(t)
	for {
		reads := f.reads
		if f.ended || len(f.unacknowledged) >= inputWindow {
			reads = nil
		}
		select {
		case data, more := <-reads:
			f.pass(t, data, more)
		case size := <-f.Resize:
			f.size = &size
			t.sendSize(size)
		case <-acknowledged:
			done := min(max(taken.Load()-f.offset, 0), int64(len(f.unacknowledged)))
			f.unacknowledged, f.offset = f.unacknowledged[done:], f.offset+done
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

func (f *feeder) pass(t *tunnel, data []byte, more bool) {
	if !more {
		f.ended = true
		t.sendEOF()
		return
	}
	t.sendData(f.offset+int64(len(f.unacknowledged)), data)
	f.unacknowledged = append(f.unacknowledged, data...)
}

func (f *feeder) resend(t *tunnel) {
	if f.size != nil {
		t.sendSize(*f.size)
	}
	for at := 0; at < len(f.unacknowledged); at += piece {
		t.sendData(f.offset+int64(at), f.unacknowledged[at:min(at+piece, len(f.unacknowledged))])
	}
	if f.ended {
		t.sendEOF()
	}
}
