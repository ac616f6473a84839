package supervisor

import (
	"context"
	"errors"
	"math/bits"
	"os"
	"path/filepath"
	"syscall"
)

// An order is one byte in the control FIFO, so that none can be half written.
const (
	orderStop = 's'
	orderKill = 'k'
	// orderLogLimit, plus n, bounds the log at 2^n bytes.
	orderLogLimit = 0x80
)

// Stop asks for SIGTERM, the grace period and then SIGKILL, and does not wait.
// Asking again changes nothing.
func (p *Process) Stop() error { return p.order(orderStop) }

// Kill asks for SIGKILL now, and does not wait.
func (p *Process) Kill() error {
	if p.version == 1 && p.Status().Outcome == nil {
		p.killStrays() // with the supervisor, which knows no such order
	}
	return p.order(orderKill)
}

// limitLog takes a power of two.
func (p *Process) limitLog(bytes int64) {
	if p.version > 1 {
		_ = p.order(orderLogLimit | byte(bits.TrailingZeros64(uint64(bytes)))) // the log still yields to a short disk
	}
}

func (p *Process) order(order byte) error {
	if p.Status().Outcome != nil {
		return nil
	}
	control, err := syscall.Open(filepath.Join(p.dir, controlFile), syscall.O_WRONLY|syscall.O_NONBLOCK|syscall.O_CLOEXEC, 0)
	if err == nil {
		defer syscall.Close(control)
		_, err = syscall.Write(control, []byte{order})
	}
	for _, harmless := range []error{syscall.ENXIO, syscall.EPIPE, syscall.EAGAIN} { // no supervisor, or asked already
		if errors.Is(err, harmless) {
			return nil
		}
	}
	return err
}

// readOrders is the supervisor's end. It passes on the orders to stop and to kill, until ctx ends or control is closed.
func readOrders(ctx context.Context, control *os.File, output *recorder) <-chan byte {
	orders := make(chan byte)
	go func() {
		for order := make([]byte, 1); ; {
			if _, err := control.Read(order); err != nil {
				return
			}
			if order[0] >= orderLogLimit {
				output.setLimit(1 << (order[0] - orderLogLimit))
				continue
			}
			select {
			case orders <- order[0]:
			case <-ctx.Done():
				return
			}
		}
	}()
	return orders
}
