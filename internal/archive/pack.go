package archive

import (
	"archive/tar"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"syscall"
	"time"
)

type packer struct {
	tar       *tar.Writer
	withTimes bool
	// progress, if set, is told how many bytes of files have been read in all.
	progress func(read int64)
	read     int64
}

// unreadable is the error for an entry of which nothing has been written, so that the archive can go on.
type unreadable struct{ error }

func (u unreadable) Unwrap() error { return u.error }

// add passes over sockets, devices and the like.
func (p *packer) add(root *os.Root, name string) error {
	info, err := root.Lstat(name)
	switch {
	case err != nil:
		return unreadable{err}
	case info.IsDir():
		return p.tar.WriteHeader(&tar.Header{Typeflag: tar.TypeDir, Name: name + "/", Mode: int64(info.Mode().Perm())})
	case info.Mode()&fs.ModeSymlink != 0:
		target, err := root.Readlink(name)
		if err != nil {
			return unreadable{err}
		}
		return p.tar.WriteHeader(&tar.Header{Typeflag: tar.TypeSymlink, Name: name, Linkname: target, Mode: 0o777})
	case !info.Mode().IsRegular():
		return nil
	}
	file, err := root.OpenFile(name, readWithoutWaiting, 0)
	if err != nil {
		return unreadable{err}
	}
	defer file.Close()
	return p.addFile(file, name)
}

// readWithoutWaiting keeps the opening of a FIFO from hanging.
const readWithoutWaiting = os.O_RDONLY | syscall.O_NONBLOCK

// addFile takes as much of a growing file as there was when it began.
func (p *packer) addFile(file *os.File, name string) error {
	info, err := file.Stat()
	if err != nil {
		return unreadable{err}
	}
	if !info.Mode().IsRegular() {
		return unreadable{fmt.Errorf("%s is neither a file nor a directory", name)}
	}
	header := &tar.Header{Typeflag: tar.TypeReg, Name: name, Mode: int64(info.Mode().Perm()), Size: info.Size()}
	if p.withTimes {
		header.ModTime = info.ModTime().Truncate(time.Second) // the writer would round it, perhaps into the future
	}
	if err := p.tar.WriteHeader(header); err != nil {
		return err
	}
	if _, err = io.CopyN(p, file, info.Size()); errors.Is(err, io.EOF) {
		return fmt.Errorf("%s became shorter while it was read; try again", name)
	}
	return err
}

func (p *packer) Write(content []byte) (int, error) {
	n, err := p.tar.Write(content)
	p.read += int64(n)
	if p.progress != nil {
		p.progress(p.read)
	}
	return n, err
}

// PackDownload writes the archive of a file or a directory. It follows a link only at source
// itself. It goes on past what it cannot read, and returns the first such error at the end.
func PackDownload(to io.Writer, source string) error {
	p := &packer{tar: tar.NewWriter(to), withTimes: true}
	file, err := os.OpenFile(source, readWithoutWaiting, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	if info, err := file.Stat(); err != nil || !info.IsDir() {
		if err := p.addFile(file, filepath.Base(source)); err != nil {
			return err
		}
		return p.tar.Close()
	}
	root, err := os.OpenRoot(source)
	if err != nil {
		return err
	}
	defer root.Close()
	var missed error
	if err := p.addTree(root, ".", &missed); err != nil {
		return err
	}
	if missed != nil {
		missed = fmt.Errorf("not everything in %s could be read: %s", source, missed.Error())
	}
	return cmp.Or(p.tar.Close(), missed)
}

// addTree does without [fs.WalkDir], which refuses names that are not UTF-8.
func (p *packer) addTree(root *os.Root, name string, missed *error) error {
	err := p.add(root, name)
	var children []string
	if err == nil {
		children, err = childrenOf(root, name)
	}
	if _, ok := errors.AsType[unreadable](err); ok {
		// What a running job has just removed is not missed.
		if !errors.Is(err, fs.ErrNotExist) {
			*missed = cmp.Or(*missed, err)
		}
		return nil
	}
	for _, child := range children {
		if err := p.addTree(root, path.Join(name, child), missed); err != nil {
			return err
		}
	}
	return err
}

func childrenOf(root *os.Root, name string) ([]string, error) {
	if info, err := root.Lstat(name); err != nil || !info.IsDir() {
		return nil, nil // it is a file, or has just been removed
	}
	dir, err := root.OpenFile(name, readWithoutWaiting, 0)
	if err != nil {
		return nil, unreadable{err}
	}
	defer dir.Close()
	children, err := dir.Readdirnames(0)
	if err != nil {
		return nil, unreadable{err}
	}
	slices.Sort(children)
	return children, nil
}
