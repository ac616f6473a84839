package session

import (
	"context"
	"os"
	"os/signal"
	"syscall"
	"time"
)

// HoldSignals keeps signals from ending the process until release is called.
func HoldSignals(signals ...os.Signal) (release func()) {
	held := make(chan os.Signal, 1)
	signal.Notify(held, signals...)
	return func() { signal.Stop(held) }
}

// Interruptible is for a command that has something to finish on Ctrl-C or
// SIGTERM. A later signal ends the process, but not one in the same moment:
// timeout(1) and others signal both the process and its group.
func Interruptible(ctx context.Context, more ...os.Signal) (context.Context, context.CancelFunc) {
	ctx, stop := signal.NotifyContext(ctx, append(more, os.Interrupt, syscall.SIGTERM)...)
	context.AfterFunc(ctx, func() { time.AfterFunc(time.Second, stop) })
	return ctx, stop
}
