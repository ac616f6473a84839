// Package process is the driver that runs a job's command directly on the node,
// with the programs and files that are installed there.
package process

import (
	"context"
	"io"

	"github.com/berth/berth/internal/agent/driver"
	"github.com/berth/berth/internal/agent/driver/supervisor"
	"github.com/berth/berth/internal/input/refusal"
)

// ErrNotFound means that the node has no record of an instance.
var ErrNotFound = refusal.New(refusal.NotFound, "its node has no record of the instance; it never started there, or has aged out")

// Driver runs tasks as plain processes. It is safe for concurrent use.
type Driver struct{ table *supervisor.Table }

// New returns a driver that keeps its instances in table.
func New(table *supervisor.Table) *Driver { return &Driver{table: table} }

// Start runs a task, unless its instance has a record already. It returns no
// error, as a failure to start is an outcome like any other, and shows in Status.
func (d *Driver) Start(task driver.Task) { d.table.Start(task.Instance, task.Spec()) }

// Stop asks for SIGTERM, the grace period and then SIGKILL. It does not wait.
func (d *Driver) Stop(id string) error {
	p := d.table.Get(id)
	if p == nil {
		return ErrNotFound
	}
	return p.Stop()
}

// Kill asks for SIGKILL now. It does not wait.
func (d *Driver) Kill(id string) error {
	p := d.table.Get(id)
	if p == nil {
		return ErrNotFound
	}
	return p.Kill()
}

// Status returns nil for an instance that has no record.
func (d *Driver) Status(id string) *supervisor.Status {
	p := d.table.Get(id)
	if p == nil {
		return nil
	}
	return new(p.Status())
}

// Output emits what an instance has written, as [supervisor.Process.Output] does.
func (d *Driver) Output(ctx context.Context, id string, from supervisor.Offsets, follow bool, emit func([]supervisor.Chunk) error) (missing int64, err error) {
	p := d.table.Get(id)
	if p == nil {
		return 0, ErrNotFound
	}
	return p.Output(ctx, from, follow, emit)
}

// Tail emits the last lines that an instance has written, as [supervisor.Process.Tail] does.
func (d *Driver) Tail(ctx context.Context, id string, last supervisor.Last, follow bool, emit func([]supervisor.Chunk) error) (missing int64, err error) {
	p := d.table.Get(id)
	if p == nil {
		return 0, ErrNotFound
	}
	return p.Tail(ctx, last, follow, emit)
}

// Call opens a way to a live instance's standard input, or to a further command in it.
func (d *Driver) Call(ctx context.Context, id string, request supervisor.Request) (*supervisor.Call, error) {
	p := d.table.Get(id)
	if p == nil {
		return nil, ErrNotFound
	}
	return p.Call(ctx, request)
}

// Pack writes the archive of a path, as the instance's account can read it. trimmed
// says that the uploaded files which the instance did not change are no longer there.
func (d *Driver) Pack(ctx context.Context, id, path string, to io.Writer) (trimmed bool, err error) {
	p := d.table.Get(id)
	if p == nil {
		return false, ErrNotFound
	}
	err = p.Pack(ctx, path, to)
	return p.IsTrimmed(), err
}

// Remove deletes all that an ended instance has left on the node.
func (d *Driver) Remove(id string) error { return d.table.Remove(id) }
