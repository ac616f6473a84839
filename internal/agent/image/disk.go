package image

import (
	"errors"
	"path/filepath"
	"slices"
	"syscall"
)

// statDisk gives 0 for a file system that does not count. One that is nearly out of inodes has nothing free.
func statDisk(dir string) (size, free int64) {
	const fewInodes = 4 * filesPerLook
	var stat syscall.Statfs_t
	if syscall.Statfs(dir, &stat) != nil {
		return 0, 0
	}
	block := int64(stat.Bsize) //nolint:unconvert // its type differs between systems
	if stat.Files > 0 && stat.Ffree < fewInodes {
		stat.Bavail = 0
	}
	return int64(stat.Blocks) * block, int64(stat.Bavail) * block
}

// makeRoom removes images while the disk is short, and fails if that is not enough. So a
// pull ends well before the disk is full, and neither closes the node nor cuts its logs.
func (c *Cache) makeRoom() error {
	for {
		size, free := statDisk(c.dir)
		if free >= reserve(size) {
			return nil
		}
		if !c.evict(0) {
			return syscall.ENOSPC
		}
	}
}

// reserve is what a pull leaves free on a disk.
func reserve(size int64) int64 { return min(1<<30, size/4) }

// mayFit is false if some layers would not fit even as they are packed, and with all that is unused removed.
// Then nothing is fetched, and nobody loses an image for it.
func (c *Cache) mayFit(layers []*layer) bool {
	size, free := statDisk(filepath.Dir(c.dir))
	c.mu.Lock()
	defer c.mu.Unlock()
	room := free - reserve(size) + c.size
	held := map[*layer]bool{}
	for _, e := range c.entries {
		for _, l := range e.layers {
			if e.holds > 0 && !held[l] {
				held[l] = true
				room -= l.Size
			}
		}
	}
	missing := map[*layer]bool{}
	for _, l := range layers {
		if !l.ready && !missing[l] {
			missing[l] = true
			room -= l.packed - l.fetched
		}
	}
	return size == 0 || len(missing) == 0 || room >= 0
}

func isFull(err error) bool { return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) }

// blame says whether a failure to unpack is the disk's or the layer's.
func blame(err error) error {
	ofDisks := []error{syscall.EIO, syscall.EROFS, syscall.EMFILE, syscall.ENFILE, syscall.ENOMEM, syscall.ENOTSUP, syscall.EPERM}
	if isFull(err) || slices.ContainsFunc(ofDisks, func(target error) bool { return errors.Is(err, target) }) {
		return diskFault{err}
	}
	return badImage{err}
}
