package image

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/google/go-containerregistry/pkg/v1/remote"

	"github.com/berth/berth/internal/input/refusal"
	"github.com/berth/berth/internal/registry"
)

const (
	// tries bounds the attempts at a registry that fails. A rate limit is waited out within one.
	tries = 5
	// stallAfter is how long a registry may send nothing.
	stallAfter = 2 * time.Minute
)

// NodeFault is a failure that the job is not to blame for, and that another node might not have.
type NodeFault struct{ Err error }

func (f NodeFault) Error() string { return f.Err.Error() }

// badImage is a failure that the image would have anywhere, and diskFault one of the node's disk.
type (
	badImage  struct{ error }
	diskFault struct{ error }
)

func (f diskFault) Unwrap() error { return f.error }

// attempt is one try at a request, which is given up if it stalls.
type attempt struct {
	ctx     context.Context
	options []remote.Option
	stall   *time.Timer
}

// touch says that the attempt is getting on.
func (a *attempt) touch() { a.stall.Reset(stallAfter) }

func (p *pull) attempt(ctx context.Context, do func(*attempt) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	a := &attempt{ctx: ctx, stall: time.AfterFunc(stallAfter, func() { cancel(context.DeadlineExceeded) })}
	defer a.stall.Stop()
	access := registry.Access{Login: p.wanted.Login, Patience: math.MaxInt64, OnRateLimit: func(wait time.Duration) {
		a.stall.Reset(wait + stallAfter)
		p.note("waiting out the registry's rate limit", wait)
	}}
	a.options = access.Options(ctx)
	if err := do(a); err != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	return nil
}

// request tries until it succeeds, or fails in a way that waiting will not mend.
func (p *pull) request(ctx context.Context, do func(*attempt) error) error {
	pause := p.cache.firstPause
	for try := 1; ; try++ {
		err := p.attempt(ctx, do)
		if err == nil || ctx.Err() != nil {
			return err
		}
		mayPass, err := p.explain(err)
		if !mayPass || try == tries {
			return err
		}
		p.note("the registry has failed; trying again", pause)
		select {
		case <-time.After(pause):
		case <-ctx.Done():
		}
		pause *= 2
	}
}

// note says what holds the pull up, and for how long.
func (p *pull) note(text string, wait time.Duration) {
	p.cache.mu.Lock()
	defer p.cache.mu.Unlock()
	p.entry.note, p.entry.noteUntil = text, time.Now().Add(wait)
}

// explain gives each kind of failure its own cause and fix.
func (p *pull) explain(err error) (mayPass bool, _ error) {
	_, isBad := errors.AsType[badImage](err)
	_, isDisk := errors.AsType[diskFault](err)
	switch {
	case isDisk && isFull(err):
		return false, NodeFault{fmt.Errorf("image %s: the disk that holds %s is too full for it; free some room there, or use a smaller image", p.wanted.Name, p.cache.dir)}
	case isDisk:
		return false, NodeFault{fmt.Errorf("image %s: storing it: %w", p.wanted.Name, err)}
	case isBad:
		return false, fmt.Errorf("image %s: %w", p.wanted.Name, err)
	}
	err = registry.Explain(p.wanted, err)
	if refusal.ClassOf(err) == refusal.Conflict {
		return true, NodeFault{err}
	}
	return false, err
}
