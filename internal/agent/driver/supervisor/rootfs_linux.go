package supervisor

import (
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

const (
	// stage is a tmpfs that only one supervisor sees, with its container's bundle and runc's state. It cannot be
	// in the data directory, which the container's root may not enter. So it covers a directory
	// that every node has, and that a container's supervisor has no use for.
	stage  = "/dev/pts"
	rootfs = stage + "/rootfs"
)

// detachMounts keeps this process's mounts from reaching the node, and gives it a /proc for its PID namespace.
func detachMounts() error {
	syscall.Umask(0o022)
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_SLAVE, ""); err != nil {
		return fmt.Errorf("making a mount namespace: %w", err)
	}
	if err := unix.Mount("proc", "/proc", "proc", unix.MS_NOSUID|unix.MS_NODEV|unix.MS_NOEXEC, ""); err != nil {
		return fmt.Errorf("mounting /proc for a container: %w", err)
	}
	return nil
}

// mountOverlay mounts the layers at rootfs, under a new directory that takes what is written.
func (c *Container) mountOverlay(dir string, layers []string, owner account) error {
	upper, work, empty := filepath.Join(dir, upperDir), filepath.Join(dir, workDir), filepath.Join(dir, emptyDir)
	if err := cmp.Or(os.Mkdir(upper, 0o755), os.Chown(upper, owner.uid, owner.gid), os.Mkdir(work, 0o700), os.Mkdir(empty, 0o755)); err != nil {
		return err
	}
	return c.mountLayers(slices.Concat([]string{empty}, layers), upper, work)
}

// mountView mounts the same files again, to be read. Once what was written has been removed, the image's
// files would pass for the job's. So there is then only an empty directory, in which mount points can be made.
func (c *Container) mountView(dir string, layers []string, owner account) error {
	upper := filepath.Join(dir, upperDir)
	if isMissing(upper) {
		return cmp.Or(mountStage(), os.Chown(rootfs, owner.uid, owner.gid))
	}
	return c.mountLayers(slices.Concat([]string{filepath.Join(dir, emptyDir)}, layers, []string{upper}), "", "")
}

func mountStage() error {
	if err := unix.Mount("berth", stage, "tmpfs", unix.MS_NOSUID|unix.MS_NODEV, "mode=755"); err != nil {
		return fmt.Errorf("mounting a tmpfs on %s: %w", stage, err)
	}
	return os.Mkdir(rootfs, 0o755)
}

func (c *Container) mountLayers(layers []string, upper, work string) (err error) {
	// The options must fit in a page, and cannot hold every character, so they name descriptors.
	var opened []*os.File
	shorten := func(path string) string {
		dir, failure := os.Open(path)
		opened, err = append(opened, dir), cmp.Or(err, failure)
		return fmt.Sprint("/proc/self/fd/", dir.Fd())
	}
	defer func() {
		for _, dir := range opened {
			dir.Close()
		}
	}()
	var lower []string
	for _, layer := range slices.Backward(layers) {
		lower = append(lower, shorten(layer))
	}
	// Without these two, the upper directory stands by itself, and can be a layer of a view.
	options := "index=off,metacopy=off,lowerdir=" + strings.Join(lower, ":")
	if upper != "" {
		options += ",upperdir=" + shorten(upper) + ",workdir=" + shorten(work)
	}
	if c.Rootless {
		options += ",userxattr"
	}
	if err != nil {
		return err
	}
	if err := mountStage(); err != nil {
		return err
	}
	if err := unix.Mount("overlay", rootfs, "overlay", unix.MS_NOSUID|unix.MS_NODEV, options); err != nil {
		return fmt.Errorf("mounting an overlay: %w; it needs Linux 5.12 or later with the module overlay, and the data directory on a local file system such as ext4 or XFS", err)
	}
	return nil
}

// A mountTree is a copy of the mounts at and beneath a path of the node, which is not yet attached anywhere.
type mountTree struct {
	Mount
	fd    int
	isDir bool
}

// openTree looks the source up as the account, and from then on goes by the descriptor. So neither a link,
// nor a closed directory on the way, nor a change in between shows what the account could not reach.
func openTree(m Mount, a account) (mountTree, error) {
	var source int
	var stat unix.Stat_t
	tree := mountTree{Mount: m}
	err := a.impersonate(func() (err error) {
		// The links in /proc/self/fd would lead to what the supervisor has open.
		source, err = unix.Openat2(unix.AT_FDCWD, m.Source, &unix.OpenHow{Flags: unix.O_PATH | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_MAGICLINKS})
		if err != nil {
			return &fs.PathError{Op: "open", Path: m.Source, Err: err}
		}
		// Only a look inside sets off an automount.
		inside, notDir := unix.Openat2(unix.AT_FDCWD, m.Source+"/.", &unix.OpenHow{Flags: unix.O_PATH | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_MAGICLINKS})
		if notDir == nil {
			unix.Close(source)
			source = inside
		}
		return os.NewSyscallError("fstat", unix.Fstat(source, &stat))
	})
	if err != nil {
		return tree, err
	}
	defer unix.Close(source)
	tree.isDir = stat.Mode&unix.S_IFMT == unix.S_IFDIR
	if tree.fd, err = unix.OpenTree(source, "", unix.OPEN_TREE_CLONE|unix.OPEN_TREE_CLOEXEC|unix.AT_EMPTY_PATH|unix.AT_RECURSIVE); err != nil {
		return tree, os.NewSyscallError("open_tree", err)
	}
	attributes := &unix.MountAttr{Attr_set: unix.MOUNT_ATTR_NOSUID}
	if m.ReadOnly {
		attributes.Attr_set |= unix.MOUNT_ATTR_RDONLY
	}
	return tree, os.NewSyscallError("mount_setattr", unix.MountSetattr(tree.fd, "", unix.AT_EMPTY_PATH|unix.AT_RECURSIVE, attributes))
}

func (t mountTree) close() { unix.Close(t.fd) }

// attach runs in the image. The account makes the mount point, as that may be inside an earlier mount.
func (t mountTree) attach(a account) error {
	var point *os.File
	err := a.impersonate(t.makePoint, func() (err error) {
		point, err = os.OpenFile(t.Target, unix.O_PATH, 0)
		return err
	})
	if err == nil {
		defer point.Close()
		err = unix.MoveMount(t.fd, "", int(point.Fd()), "", unix.MOVE_MOUNT_F_EMPTY_PATH|unix.MOVE_MOUNT_T_EMPTY_PATH)
	}
	if err != nil {
		return fmt.Errorf("--mount: %s cannot be mounted on %s: %w", t.Source, t.Target, err)
	}
	return nil
}

func (t mountTree) makePoint() error {
	if t.isDir {
		return os.MkdirAll(t.Target, 0o755)
	}
	if info, err := os.Stat(t.Target); err == nil && info.IsDir() {
		return syscall.EISDIR
	} else if err == nil {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(t.Target), 0o755); err != nil {
		return err
	}
	return os.WriteFile(t.Target, nil, 0o644)
}

// inRoot runs a step to which rootfs is the root, so that no link of the image leads out of it.
func inRoot(step func() error) error {
	return onOwnThread(unix.CLONE_FS, func() error {
		if err := cmp.Or(unix.Chroot(rootfs), os.Chdir("/")); err != nil {
			return nodeFault{fmt.Errorf("entering the image: %w", err)}
		}
		return step()
	})
}

// onOwnThread runs a step on a thread that has unshared something, and that ends with the step.
func onOwnThread(unshare int, step func() error) error {
	done := make(chan error)
	go func() {
		runtime.LockOSThread()
		if err := unix.Unshare(unshare); err != nil {
			done <- nodeFault{os.NewSyscallError("unshare", err)}
			return
		}
		done <- step()
	}()
	return <-done
}
