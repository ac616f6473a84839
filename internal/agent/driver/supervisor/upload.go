package supervisor

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/berth/berth/internal/archive"
)

// An instance with an upload gets its supervisor at once, and the supervisor waits for the
// agent to supply the archive. So the wait is recorded like any other part of an instance's
// life: it can be stopped, and it goes on through a restart of the agent.

// SupplyUpload gives the instance a hard link to its archive, so that the node's cache may drop its own at any time.
func (p *Process) SupplyUpload(path string) error {
	err := os.Link(path, filepath.Join(p.dir, uploadFile))
	if errors.Is(err, fs.ErrExist) {
		return nil
	}
	return err
}

// FailUpload ends an instance that waits for its archive. With byNode, it is placed again elsewhere.
func (p *Process) FailUpload(why error, byNode bool) error {
	return p.failSupply(noUploadFile, why, byNode)
}

func (p *Process) failSupply(record string, why error, byNode bool) error {
	outcome := cannotStart(why)
	if byNode {
		outcome = declined(why)
	}
	return writeRecord(p.dir, record, outcome)
}

// awaitSupply returns a file that the agent supplies, or else the instance's outcome.
func awaitSupply(dir, name, failure string, orders <-chan byte) (*os.File, Outcome) {
	for pause := time.Millisecond; ; pause = min(2*pause, 100*time.Millisecond) {
		if file, err := os.Open(filepath.Join(dir, name)); err == nil {
			return file, Outcome{}
		}
		var outcome Outcome
		if readRecord(dir, failure, &outcome) == nil {
			return nil, outcome
		}
		select {
		case <-orders:
			return nil, Outcome{Stopped: true, ExitCode: new(128 + int(syscall.SIGTERM))}
		case <-time.After(pause):
		}
	}
}

// unpack runs as the account, in the scratch directory.
func (l *launch) unpack() (err error) {
	if l.upload == nil {
		return nil
	}
	defer l.upload.Close()
	l.created.Unpacked, err = archive.UnpackUpload(l.upload, ".")
	if err == nil {
		return nil
	}
	err = fmt.Errorf("unpacking its upload in %s: %w", l.created.Scratch, err)
	if errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) {
		return nodeFault{err}
	}
	return err
}

// UploadCopy says what an ended instance's private copy of its upload takes, until it has been trimmed.
func (p *Process) UploadCopy() (key archive.Key, size int64, ok bool) {
	info, err := os.Stat(filepath.Join(p.dir, uploadFile))
	if err != nil || p.Status().Outcome == nil {
		return "", 0, false
	}
	return p.Spec().Upload, info.Size() + p.created().Unpacked, true
}

// TrimUpload removes from an ended instance's directory the uploaded files that it did not change. Its results stay.
func (p *Process) TrimUpload(ctx context.Context) error {
	var err error
	if p.Status().Started {
		err = p.runHelper(ctx, nil, helpTrim, "")
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	return errors.Join(err, os.Remove(filepath.Join(p.dir, uploadFile)))
}

// IsTrimmed reports whether TrimUpload has run.
func (p *Process) IsTrimmed() bool {
	_, _, whole := p.UploadCopy()
	return !whole && p.Status().Outcome != nil && p.Spec().Upload != ""
}
