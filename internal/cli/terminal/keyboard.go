package terminal

import (
	"context"
	"io"
	"os"
	"os/signal"
	"sync"
	"syscall"

	"golang.org/x/term"
)

// Keyboard is standard input where that is a terminal.
type Keyboard struct{ fd int }

// KeyboardOf returns nil if stdin is no terminal.
func KeyboardOf(stdin io.Reader) *Keyboard {
	if !IsTerminal(stdin) {
		return nil
	}
	return &Keyboard{int(stdin.(*os.File).Fd())}
}

// Size gives zeros if the terminal does not say.
func (k *Keyboard) Size() (rows, columns int) {
	columns, rows, err := term.GetSize(k.fd)
	if err != nil {
		return 0, 0
	}
	return rows, columns
}

// WatchSize calls resized at once, and then whenever the window changes, until ctx ends.
func (k *Keyboard) WatchSize(ctx context.Context, resized func(rows, columns int)) {
	changes := make(chan os.Signal, 1)
	signal.Notify(changes, syscall.SIGWINCH)
	defer signal.Stop(changes)
	for {
		resized(k.Size())
		select {
		case <-changes:
		case <-ctx.Done():
			return
		}
	}
}

// MakeRaw passes on every key as it is typed, Ctrl-C too, until restore is called. A signal
// that would end the process restores the terminal first, and then has its usual effect.
// Meanwhile, the lines of notes return to the margin by themselves.
func (k *Keyboard) MakeRaw(notes *Screen) (restore func(), err error) {
	fatal := make(chan os.Signal, 1)
	signal.Notify(fatal, syscall.SIGHUP, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM)
	before, err := term.MakeRaw(k.fd)
	if err != nil {
		signal.Stop(fatal)
		return nil, err
	}
	notes.raw.Store(notes.IsTerminal())
	restore = sync.OnceFunc(func() {
		_ = term.Restore(k.fd, before) // it fails only if the terminal has gone
		notes.raw.Store(false)
		signal.Stop(fatal)
		close(fatal)
	})
	go func() {
		if caught, ok := <-fatal; ok {
			restore()
			_ = syscall.Kill(os.Getpid(), caught.(syscall.Signal))
		}
	}()
	return restore, nil
}
