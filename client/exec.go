package client

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"strings"
	"syscall"

	berthv1 "github.com/berth/berth/api/berth/v1"
)

// Command is what [Client.Exec] runs.
type Command struct {
	// Args are the program and its arguments. No shell reads them.
	Args []string
	// A nil Stdin is empty, and nil for the others discards. Exec may return while a read of Stdin is under way.
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	// Terminal gives the command one of that size, and of the type Term. All its output then goes to Stdout.
	Terminal *WindowSize
	Term     string
	Resize   <-chan WindowSize
	// Signals go to the command's process group: SIGHUP, SIGINT, SIGKILL or SIGTERM.
	Signals <-chan syscall.Signal
}

// Exec runs a command with the account, environment, directory, devices and limits of a live
// instance, given by its id, and returns the exit status. The command ends with the instance.
//
// If ctx ends or the connection breaks, a command with a terminal is hung up. Any other runs on,
// with its input closed and its output discarded.
func (c *Client) Exec(ctx context.Context, instance string, command Command) (int, error) {
	ctx, end := context.WithCancelCause(ctx)
	defer end(nil)
	exec := &berthv1.TunnelOpen_Exec{Command: command.Args, Term: command.Term}
	if command.Terminal != nil {
		exec.Terminal = command.Terminal.encode()
	}
	t, err := c.openTunnel(ctx, &berthv1.TunnelOpen{Instance: instance, Purpose: &berthv1.TunnelOpen_Exec_{Exec: exec}})
	if err != nil {
		return 0, err
	}
	input := &windowedInput{ctx, cmp.Or[io.Reader](command.Stdin, strings.NewReader("")), make(chan struct{}, unansweredPieces)}
	go func() {
		if err := t.sendAll(input); err != nil {
			end(fmt.Errorf("cannot read the input: %w", err))
		}
	}()
	go t.sendControls(ctx, command)
	stdout, stderr := cmp.Or(command.Stdout, io.Discard), cmp.Or(command.Stderr, io.Discard)
	var unwritten error
	for {
		message, err := t.receive(ctx)
		if err != nil {
			return 0, cmp.Or(unwritten, err)
		}
		switch m := message.GetMessage().(type) {
		case *berthv1.TunnelResponse_Data:
			_, err = stdout.Write(m.Data)
		case *berthv1.TunnelResponse_Stderr:
			_, err = stderr.Write(m.Stderr)
		case *berthv1.TunnelResponse_Taken:
			input.release()
		case *berthv1.TunnelResponse_ExitCode:
			return int(m.ExitCode), unwritten
		}
		if err != nil && unwritten == nil {
			// In place of the SIGPIPE that it would get here.
			unwritten = fmt.Errorf("cannot pass on the output: %w", err)
			go t.sendSignal(syscall.SIGTERM)
		}
	}
}

// unansweredPieces is how many pieces of a command's input its node will queue.
const unansweredPieces = 16

// windowedInput gives no more than the node will queue, so that a signal
// is never stuck in the tunnel behind input that the command does not read.
type windowedInput struct {
	ctx        context.Context
	from       io.Reader
	unanswered chan struct{}
}

func (w *windowedInput) Read(p []byte) (int, error) {
	select {
	case w.unanswered <- struct{}{}:
	case <-w.ctx.Done():
		return 0, w.ctx.Err()
	}
	n, err := w.from.Read(p)
	if n == 0 {
		w.release()
	}
	return n, err
}

func (w *windowedInput) release() {
	select {
	case <-w.unanswered:
	default:
	}
}

func (t *tunnel) sendControls(ctx context.Context, command Command) {
	for {
		select {
		case size := <-command.Resize:
			t.sendSize(size)
		case signal := <-command.Signals:
			t.sendSignal(signal)
		case <-ctx.Done():
			return
		}
	}
}

func (t *tunnel) sendSignal(signal syscall.Signal) {
	t.send(&berthv1.TunnelRequest{Message: &berthv1.TunnelRequest_Signal{Signal: int32(signal)}})
}
