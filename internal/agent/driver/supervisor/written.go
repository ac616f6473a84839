package supervisor

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

// In an instance's directory: what its container has written, the overlay's own files, and a layer with nothing in it.
const upperDir, workDir, emptyDir = "files", "overlay", "empty"

// WrittenSize is the disk space taken by what an ended container wrote outside its mounts and its upload.
// It is 0 for any other instance.
func (p *Process) WrittenSize() int64 {
	if p.Status().Outcome == nil {
		return 0
	}
	p.measureWritten.Do(func() {
		// The second may have what a killed agent was removing.
		p.written.Store(diskUsage(filepath.Join(p.dir, upperDir)) + diskUsage(filepath.Join(p.dir, workDir)))
	})
	return p.written.Load()
}

func diskUsage(dir string) (size int64) {
	const blockSize = 512
	_ = filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error {
		if err != nil {
			return nil //nolint:nilerr // what cannot be read is not counted
		}
		if info, err := entry.Info(); err == nil {
			size += info.Sys().(*syscall.Stat_t).Blocks * blockSize
		}
		return nil
	})
	return size
}

// RemoveWritten removes what [Process.WrittenSize] counts, unless it is being downloaded. The logs stay.
func (p *Process) RemoveWritten() error {
	if p.WrittenSize() == 0 || !p.downloads.TryLock() {
		return nil
	}
	defer p.downloads.Unlock()
	p.written.Store(0)
	// It first leaves its place, so that a part of it is never taken for the whole.
	work := filepath.Join(p.dir, workDir)
	err := os.Rename(filepath.Join(p.dir, upperDir), filepath.Join(work, upperDir))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return removeScratch(work)
}

// IsWrittenRemoved reports whether [Process.RemoveWritten] has removed anything.
func (p *Process) IsWrittenRemoved() bool {
	return p.Status().Started && p.Spec().Container != nil && isMissing(filepath.Join(p.dir, upperDir))
}

func isMissing(path string) bool {
	_, err := os.Stat(path)
	return errors.Is(err, fs.ErrNotExist)
}
