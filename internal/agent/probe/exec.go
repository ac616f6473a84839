package probe

import (
	"bytes"
	"context"
	"fmt"
	"syscall"
	"time"

	"github.com/berth/berth/internal/agent/driver/supervisor"
)

const (
	// commandTime is how long a command may run. It is longer than answerTime, as a program must start first.
	commandTime = 10 * time.Second
	// keptOutput is how much of the end of a command's output is searched for its last line.
	keptOutput = 4 << 10
)

// Caller opens a call to an instance's supervisor.
type Caller func(context.Context, supervisor.Request) (*supervisor.Call, error)

// Exec passes if the command exits with 0. The supervisor runs it as it would for 'berth exec',
// so it has the instance's account, directory, environment and limits.
func Exec(open Caller, command []string) Check {
	return func(ctx context.Context) error {
		ctx, cancel := context.WithTimeout(ctx, commandTime)
		defer cancel()
		status, output, err := run(ctx, open, command)
		switch {
		case err != nil && ctx.Err() != nil:
			return fmt.Errorf("the command did not end within %s", commandTime)
		case err != nil:
			return fmt.Errorf("the command could not be run: %w", err)
		case status == 0:
			return nil
		case len(output) == 0:
			return fmt.Errorf("the command exited with %d", status)
		default:
			lastLine := output[bytes.LastIndexByte(output, '\n')+1:]
			return fmt.Errorf("the command exited with %d: %s", status, lastLine)
		}
	}
}

// run returns a command's status and the end of its output. It kills the command if ctx ends first.
func run(ctx context.Context, open Caller, command []string) (status int64, output []byte, err error) {
	// A command runs on when its call closes, so the call must outlast ctx by the time that a signal takes.
	calling, hangUp := context.WithCancel(context.WithoutCancel(ctx))
	defer hangUp()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(time.Second, hangUp) })()
	call, err := open(calling, supervisor.Request{Command: command})
	if err != nil {
		return 0, nil, err
	}
	// A failed send shows in Receive.
	_ = call.Send(supervisor.Frame{Kind: supervisor.FrameEOF})
	kill := supervisor.Frame{Kind: supervisor.FrameSignal, Number: int64(syscall.SIGKILL)}
	defer context.AfterFunc(ctx, func() { _ = call.Send(kill) })()
	for {
		frame, err := call.Receive()
		if err != nil {
			return 0, nil, supervisor.ErrEnded
		}
		switch frame.Kind {
		case supervisor.FrameStdout, supervisor.FrameStderr:
			output = append(output, frame.Data...)
			output = output[max(0, len(output)-keptOutput):]
		case supervisor.FrameExit:
			return frame.Number, bytes.TrimSpace(output), ctx.Err()
		}
	}
}
