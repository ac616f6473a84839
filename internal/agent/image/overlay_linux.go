package image

import (
	"os"

	"golang.org/x/sys/unix"
)

// whiteOut marks a name as removed from the layers beneath.
func whiteOut(dir *os.File, name string) error {
	return os.NewSyscallError("mknod", unix.Mknodat(int(dir.Fd()), name, unix.S_IFCHR, 0))
}

// makeOpaque hides what the layers beneath have in a directory. An agent that is not root mounts its overlays with userxattr.
func makeOpaque(dir *os.File) error {
	attribute := "trusted.overlay.opaque"
	if os.Geteuid() != 0 {
		attribute = "user.overlay.opaque"
	}
	return os.NewSyscallError("setxattr", unix.Fsetxattr(int(dir.Fd()), attribute, []byte("y"), 0))
}

// syncDisk is far quicker than a sync of each file.
func syncDisk(path string) error {
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	defer dir.Close()
	return os.NewSyscallError("syncfs", unix.Syncfs(int(dir.Fd())))
}
