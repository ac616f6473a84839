package facts

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/berth/berth/internal/input/scalar"
)

const maxOutput = 4 << 20

// overdueError is for a program that passed its time, and was sent SIGKILL.
type overdueError struct {
	timeout time.Duration
	ended   <-chan struct{} // closed once it has died
}

func (e *overdueError) Error() string {
	return "it did not end within " + scalar.FormatDuration(e.timeout)
}

// capture returns what a program prints, even if it then fails. It keeps to its time
// even if the program cannot be killed, as happens to nvidia-smi when a driver hangs.
func capture(ctx context.Context, timeout time.Duration, program string, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	var stdout, stderr boundedText
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Env = slices.DeleteFunc(os.Environ(), func(entry string) bool {
		return strings.HasPrefix(entry, "BERTH_TOKEN=") || strings.HasPrefix(entry, "BERTH_ETCD_PASSWORD=")
	})
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	cmd.WaitDelay = time.Second // a background child may hold the pipes
	var err error
	ended := make(chan struct{})
	go func() {
		err = cmd.Run()
		close(ended)
	}()
	select {
	case <-ctx.Done():
	case <-ended:
		switch {
		case ctx.Err() != nil:
		case err != nil && !errors.Is(err, exec.ErrWaitDelay):
			lastLine := cmp.Or(stderr.lastLine(), stdout.lastLine())
			if lastLine != "" {
				err = fmt.Errorf("%w, after printing %.200q", err, lastLine)
			}
			return stdout.text.String(), err
		case stdout.cut:
			return "", fmt.Errorf("it printed more than %d MiB", maxOutput>>20)
		default:
			return stdout.text.String(), nil
		}
	}
	return "", &overdueError{timeout: timeout, ended: ended}
}

type boundedText struct {
	text strings.Builder
	cut  bool
}

func (b *boundedText) Write(data []byte) (int, error) {
	b.cut = b.cut || b.text.Len()+len(data) > maxOutput
	if !b.cut {
		b.text.Write(data)
	}
	return len(data), nil
}

func (b *boundedText) lastLine() string {
	text := strings.TrimSpace(b.text.String())
	return text[strings.LastIndexByte(text, '\n')+1:]
}
