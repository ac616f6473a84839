//go:build !linux

package supervisor

import (
	"os"
	"syscall"
)

func ownBinary() string {
	path, _ := os.Executable() // an empty path fails to start, with a message
	return path
}

// openEvents leaves the FIFO blocking, as kqueue does not report its end.
func openEvents(path string) (*os.File, error) {
	fd, err := syscall.Open(path, syscall.O_RDONLY|syscall.O_NONBLOCK|syscall.O_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	if err := syscall.SetNonblock(fd, false); err != nil {
		syscall.Close(fd)
		return nil, err
	}
	return os.NewFile(uintptr(fd), path), nil
}

func socketPath(dir *os.File) string { return dir.Name() + "/" + socketFile }

func commandAttributes() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setsid: true} }

// Only Linux can follow a process that leaves its group or outlives its supervisor.
func becomeSubreaper(uint64) error { return nil }
func killMarked(uint64) int        { return 0 }

// tree is the command's process group.
type tree struct{ main int }

func (f *tree) terminate() { _ = syscall.Kill(-f.main, syscall.SIGTERM) }
func (f *tree) kill()      { _ = syscall.Kill(-f.main, syscall.SIGKILL) }

// abandon kills what the command left in its group, as there is no way to wait for it.
func (f *tree) abandon() { f.kill() }

// HoldsSocket cannot tell here, and so says no.
func (p *Process) HoldsSocket(uint64, uint32) bool { return false }
