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
	go func() {
		if err := t.sendAll(cmp.Or[io.Reader](command.Stdin, strings.NewReader(""))); err != nil {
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
