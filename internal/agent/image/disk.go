package image

import (
	"errors"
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
		if free >= min(1<<30, size/4) {
			return nil
		}
		if !c.evict(0) {
			return syscall.ENOSPC
		}
	}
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
