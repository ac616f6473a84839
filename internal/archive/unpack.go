package archive

import (
	"archive/tar"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"path"
	"path/filepath"
	"time"
)

func each(entries *tar.Reader, visit func(*tar.Header, io.Reader) error) error {
	for {
		header, err := entries.Next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if err := visit(header, entries); err != nil {
			return err
		}
	}
}

// Target is where a download goes.
type Target struct {
	// Name is the path within Dir that the file or directory gets. A directory is merged into one that is there.
	Dir, Name string
	// Files that have been modified after KeepAfter, if it is set, are not replaced. The download's
	// version is put beside each, with KeptSuffix, and Kept is told the name.
	KeepAfter time.Time
	Kept      func(name string)
}

// KeptSuffix ends the name of a downloaded file that was not allowed to replace another.
const KeptSuffix = ".downloaded"

// UnpackDownload writes nothing but the target's Name, and what is beneath that.
func UnpackDownload(from io.Reader, target Target) error {
	entries := tar.NewReader(from)
	first, err := entries.Next()
	if err != nil {
		return err
	}
	if err := os.MkdirAll(target.Dir, 0o777); err != nil {
		return err
	}
	parent, err := os.OpenRoot(target.Dir)
	if err != nil {
		return err
	}
	defer parent.Close()
	if err := checkWay(parent, target.Name, first); err != nil {
		return err
	}
	u := &unpacker{withTimes: true, keepAfter: target.KeepAfter, kept: target.Kept}
	if err := u.write(parent, target.Name, first, entries); err != nil || first.Typeflag != tar.TypeDir {
		return err
	}
	root, err := parent.OpenRoot(target.Name)
	if err != nil {
		return err
	}
	defer root.Close()
	return each(entries, func(header *tar.Header, content io.Reader) error { return u.write(root, header.Name, header, content) })
}

// checkWay refuses to reach a target through a link, which an earlier download may have brought.
func checkWay(parent *os.Root, name string, first *tar.Header) error {
	if !filepath.IsLocal(name) {
		return fmt.Errorf("%.200q is outside the directory", name)
	}
	dir := path.Clean(name)
	if first.Typeflag != tar.TypeDir {
		dir = path.Dir(dir)
	}
	if !isPlainDirectory(parent, dir, map[string]bool{".": true}) {
		return fmt.Errorf("a link or a file is in the way of the directory %.200q here; remove it, or give 'berth cp' another place", filepath.Join(parent.Name(), dir))
	}
	return nil
}

type unpacker struct {
	withTimes bool
	keepAfter time.Time
	kept      func(name string)
}

// write makes a file or a link under another name first. So a broken transfer leaves the old
// file whole, and a link that is in the way is replaced and not followed.
func (u *unpacker) write(root *os.Root, name string, header *tar.Header, content io.Reader) error {
	if !filepath.IsLocal(name) {
		return fmt.Errorf("the entry %.200q is outside the directory", name)
	}
	name = path.Clean(name)
	mode := fs.FileMode(header.Mode).Perm()
	if header.Typeflag == tar.TypeDir {
		return root.MkdirAll(name, mode|0o700) // or nothing could be put in it, or removed from it
	}
	if err := root.MkdirAll(path.Dir(name), 0o777); err != nil {
		return err
	}
	draft := path.Join(path.Dir(name), fmt.Sprintf(".berth-%x", rand.Uint64()))
	var err error
	switch header.Typeflag {
	case tar.TypeReg:
		err = u.writeFile(root, draft, header, content)
	case tar.TypeSymlink:
		err = root.Symlink(header.Linkname, draft)
	default:
		return fmt.Errorf("the entry %.200q is not a file, a directory or a symbolic link", name)
	}
	if err == nil {
		err = root.Rename(draft, u.finalName(root, name, header))
	}
	if err != nil {
		_ = root.Remove(draft) // it may never have been made
		return fmt.Errorf("writing %.200q: %w", name, err)
	}
	return nil
}

func (u *unpacker) writeFile(root *os.Root, name string, header *tar.Header, content io.Reader) error {
	file, err := root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, fs.FileMode(header.Mode).Perm())
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	if err = cmp.Or(err, file.Close()); err != nil || !u.withTimes {
		return err
	}
	return root.Chtimes(name, time.Time{}, header.ModTime)
}

func (u *unpacker) finalName(root *os.Root, name string, header *tar.Header) string {
	if u.keepAfter.IsZero() {
		return name
	}
	old, err := root.Lstat(name)
	if err != nil || !old.ModTime().After(u.keepAfter) {
		return name
	}
	if old.ModTime().Equal(header.ModTime) && old.Size() == header.Size {
		return name // it is this very file, from an earlier attempt
	}
	u.kept(filepath.Join(root.Name(), name))
	return name + KeptSuffix
}
