package store

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

// lockDirectory makes dir private and takes it for this process. Without the
// lock, a second etcd on one directory would wait forever.
func lockDirectory(dir string) (*os.File, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, fmt.Errorf("cannot make the data directory: %w; choose another with --data-dir", err)
	}
	lock, err := os.OpenFile(filepath.Join(dir, "store.lock"), os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return nil, fmt.Errorf("cannot lock the data directory: %w; choose another with --data-dir", err)
	}
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err != nil {
		lock.Close()
		if errors.Is(err, syscall.EWOULDBLOCK) {
			return nil, fmt.Errorf("the data directory %s is in use by another server; stop that one, or choose another with --data-dir", dir)
		}
		return nil, fmt.Errorf("cannot lock the data directory %s: %w", dir, err)
	}
	return lock, nil
}

// checkFormatFile reads a copy of the format that lies outside etcd, because
// merely starting etcd rewrites its files.
func checkFormatFile(dir string) error {
	path := filepath.Join(dir, "format")
	text, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if len(text) > 0 {
		if err := checkFormat(dir, string(text)); err != nil || string(text) == formatText+"\n" {
			return err
		}
	}
	return os.WriteFile(path, []byte(formatText+"\n"), 0o600)
}

func freeDisk(dir string) (int64, error) {
	var stat syscall.Statfs_t
	if err := syscall.Statfs(dir, &stat); err != nil {
		return 0, err
	}
	if stat.Blocks == 0 {
		return 0, errors.ErrUnsupported // some file systems do not count
	}
	return int64(stat.Bavail * uint64(stat.Bsize)), nil
}
