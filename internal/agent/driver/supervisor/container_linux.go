package supervisor

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// isolate has a supervisor or a helper born in namespaces of its own, if it is for a container.
func (c *Container) isolate(attributes *syscall.SysProcAttr) {
	if c == nil {
		return
	}
	attributes.Cloneflags = syscall.CLONE_NEWNS | syscall.CLONE_NEWPID
	if c.Rootless {
		attributes.Cloneflags |= syscall.CLONE_NEWUSER
		attributes.UidMappings = []syscall.SysProcIDMap{{HostID: os.Geteuid(), Size: 1}}
		attributes.GidMappings = []syscall.SysProcIDMap{{HostID: os.Getegid(), Size: 1}}
	}
}

// startContainer is [launch.start] for an image. dir is the instance's.
func (l *launch) startContainer(dir string) (err error) {
	hasOwnCommand := len(l.spec.Command) > 0
	if !hasOwnCommand {
		l.spec.Command = slices.Concat(l.image.Entrypoint, l.image.Cmd)
	}
	if len(l.spec.Command) == 0 {
		return errors.New("the image has no command of its own; give one after --")
	}
	if l.account, err = l.spec.account(); err != nil {
		return err
	}
	if l.account.uid == 0 && !l.spec.Container.Rootless {
		return errors.New("an image never runs as the node's root; use a token that is bound to another account, or to none")
	}
	if l.spec.Note != "" {
		l.output.note(l.spec.Note)
	}
	if err := detachMounts(); err != nil {
		return nodeFault{err}
	}
	l.env = map[string]string{}
	if err := l.makeNodeFiles(); err != nil {
		return err
	}
	if err := l.makeRoot(dir); err != nil {
		return err
	}
	if err := l.cgroup.create(l.spec); err != nil {
		return nodeFault{fmt.Errorf("setting up a cgroup: %w", err)}
	}
	var terminal *WindowSize
	if l.spec.TTY {
		terminal = new(takeWindowSize(l.env))
	}
	if err := l.runContainer(terminal); err != nil {
		_, isNotFound := errors.AsType[notFound](err)
		if isNotFound && hasOwnCommand && len(l.image.Entrypoint) > 0 {
			return fmt.Errorf("%w; a command replaces the image's ENTRYPOINT, so to give that arguments, start with %.200s", err, quoteWords(l.image.Entrypoint))
		}
		return err
	}
	for s, from := range l.streams.outputs {
		l.output.capture(stream(s), from)
	}
	return nil
}

// makeNodeFiles makes the upload's copy and the peers file on the node, where they are kept and trimmed as a process's are.
func (l *launch) makeNodeFiles() error {
	defer func() { _ = os.Chdir("/") }()
	if l.upload == nil {
		return l.account.impersonate(l.writePeers)
	}
	return l.account.impersonate(l.enterScratch, l.unpack, l.writePeers)
}

// mounts adds to the job's own those of the files that were made for it.
func (c *Container) mounts(created started) []Mount {
	mounts := slices.Clone(c.Mounts)
	if created.Scratch != "" {
		mounts = slices.Insert(mounts, 0, Mount{Source: created.Scratch, Target: containerUpload})
	}
	if created.PeersFile != "" {
		mounts = slices.Insert(mounts, 0, Mount{Source: created.PeersFile, Target: containerPeers})
	}
	return mounts
}

// makeRoot puts together all that the container sees, but for what runc adds.
func (l *launch) makeRoot(dir string) error {
	var trees []mountTree
	for _, m := range l.spec.Container.mounts(l.created) {
		tree, err := openTree(m, l.account)
		if err != nil {
			return fmt.Errorf("--mount: %s", l.whyNot(m.Source, err))
		}
		defer tree.close()
		trees = append(trees, tree)
	}
	network := map[string][]byte{}
	if host, err := os.Hostname(); err == nil {
		network["/etc/hostname"] = []byte(host + "\n")
	}
	for _, name := range []string{"/etc/hosts", "/etc/resolv.conf"} {
		if text, err := os.ReadFile(name); err == nil {
			network[name] = text
		}
	}
	if err := l.spec.Container.mountOverlay(dir, l.image.Layers, l.account); err != nil {
		return nodeFault{err}
	}
	err := inRoot(func() error {
		// Before the job's mounts, so that nothing of the node is changed.
		if err := l.account.impersonate(func() error { return l.adaptImage(network) }); err != nil {
			return fmt.Errorf("preparing the image: %w", err)
		}
		if err := unix.Mount("shm", "/dev/shm", "tmpfs", unix.MS_NOSUID|unix.MS_NODEV, "mode=1777"); err != nil {
			return nodeFault{fmt.Errorf("mounting /dev/shm: %w", err)}
		}
		for _, tree := range trees {
			if err := tree.attach(l.account); err != nil {
				return err
			}
		}
		return l.account.impersonate(l.chooseContainerWorkdir)
	})
	if errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) {
		return nodeFault{err}
	}
	return err
}

// adaptImage runs in the image, as the account. It gives the job the node's names, an entry in /etc/passwd, and its variables.
func (l *launch) adaptImage(files map[string][]byte) error {
	users, groups := readHead("/etc/passwd"), readHead("/etc/group")
	a := l.account
	home := cmp.Or(l.image.Env["HOME"], homeOf(l.image.User, users))
	files["/etc/passwd"] = fmt.Appendf(nil, "%s:x:%d:%d::%s:/bin/sh\n%s", a.name, a.uid, a.gid, home, users)
	files["/etc/group"] = fmt.Appendf(nil, "%s:x:%d:\n%s", a.name, a.gid, groups)
	for _, dir := range []string{"/etc", "/tmp", "/dev/shm", cmp.Or(l.image.Workdir, "/")} {
		if err := os.MkdirAll(dir, 0o755); err != nil {
			return err
		}
	}
	for _, dir := range append([]string{home}, l.image.Volumes...) {
		_ = os.MkdirAll(dir, 0o755) // some accounts are meant to have no home, and some volumes are files
	}
	for name, text := range files {
		_ = os.Remove(name) // it may be a link that leads nowhere
		if err := os.WriteFile(name, text, 0o644); err != nil {
			return err
		}
	}
	l.env = map[string]string{"PATH": "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin", "HOME": home, "USER": a.name, "LOGNAME": a.name}
	maps.Copy(l.env, l.image.Env)
	maps.Copy(l.env, l.spec.Env)
	maps.Copy(l.env, l.spec.Container.Env)
	if l.created.PeersFile != "" {
		l.env["BERTH_PEERS_FILE"] = containerPeers
	}
	return nil
}

// readHead is bounded, as the file is the image's and the memory is the supervisor's.
func readHead(name string) string {
	file, err := os.Open(name)
	if err != nil {
		return ""
	}
	defer file.Close()
	text, _ := io.ReadAll(io.LimitReader(file, 1<<20))
	return string(text)
}

// homeOf finds the home of an image's USER, which is where its build left its settings.
func homeOf(user, passwd string) string {
	const nameField, idField, homeField = 0, 2, 5
	user, _, _ = strings.Cut(cmp.Or(user, "0"), ":")
	for line := range strings.Lines(passwd) {
		fields := strings.Split(line, ":")
		if len(fields) > homeField && (fields[nameField] == user || fields[idField] == user) {
			return fields[homeField]
		}
	}
	return "/root"
}

// chooseContainerWorkdir runs in the image, as the account.
func (l *launch) chooseContainerWorkdir() error {
	dir := cmp.Or(l.spec.Workdir, l.image.Workdir, "/")
	if l.created.Scratch != "" {
		dir = containerUpload
	}
	if !strings.HasPrefix(dir, "/") {
		dir = "/" + dir
	}
	err := os.Chdir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("workdir %s does not exist in the image; show a directory of the node there with --mount", dir)
	} else if err != nil {
		return fmt.Errorf("workdir %s", l.whyNot(dir, err))
	}
	l.env["PWD"], l.created.Workdir = dir, dir
	return nil
}

// enterFiles makes a container's files, as they are now, the root of a helper. It works on the
// layers and not on the container, which may have ended.
func (c *Container) enterFiles(dir string, a account, created started) error {
	var image Image
	if err := cmp.Or(readRecord(dir, imageFile, &image), detachMounts()); err != nil {
		return err
	}
	var trees []mountTree
	for _, m := range c.mounts(created) {
		tree, err := openTree(m, a)
		if errors.Is(err, fs.ErrNotExist) {
			continue // as the peers file is, once the instance has ended
		} else if err != nil {
			return err
		}
		trees = append(trees, tree)
	}
	if slices.ContainsFunc(image.Layers, isMissing) {
		image.Layers = nil // some without the rest would show files that the image had removed or replaced
	}
	if err := c.mountView(dir, image.Layers, a); err != nil {
		return err
	}
	if err := cmp.Or(unix.Chroot(rootfs), os.Chdir("/")); err != nil {
		return err
	}
	for _, tree := range trees {
		if err := tree.attach(a); err != nil && !errors.Is(err, syscall.EROFS) { // its place may have gone with the layers
			return err
		}
	}
	return nil
}
