package image

import (
	"archive/tar"
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
)

// The names by which a layer removes what those beneath it have: one file, or all of a directory's.
const whiteoutPrefix, opaqueName = ".wh.", ".wh..wh..opq"

const (
	// The disk is looked at after so many bytes, or files.
	bytesPerLook, filesPerLook = 1 << 20, bytesPerLook / blockSize
	blockSize                  = 4096
)

// unpacker writes a layer as a directory of an overlay.
//
// All of it goes through an [os.Root], so no name and no link leads outside. Every file
// gets the owner's ids and is open to them. Nothing that grants a privilege is kept: no device, no
// set-id bit, and no extended attribute, by which a layer could also direct the overlay.
type unpacker struct {
	uid, gid int
	makeRoom func() error

	root   *os.Root
	record layerRecord
	// nextLook is the size at which makeRoom is called again.
	nextLook int64
	// parent is the last entry's directory, as the next is most often beside it.
	parent     *os.Root
	parentName string
	buffer     []byte
}

func (u *unpacker) unpack(packed io.Reader, dir string) (_ layerRecord, err error) {
	if err := cmp.Or(os.Mkdir(dir, 0o755), os.Chown(dir, u.uid, u.gid)); err != nil {
		return u.record, err
	}
	if u.root, err = os.OpenRoot(dir); err != nil {
		return u.record, err
	}
	defer u.root.Close()
	defer u.leaveParent()
	plain, err := decompress(packed)
	if err != nil {
		return u.record, err
	}
	defer plain.Close()
	u.buffer = make([]byte, 256<<10)
	for entries := tar.NewReader(plain); ; {
		header, err := entries.Next()
		if errors.Is(err, io.EOF) {
			return u.record, nil
		} else if err != nil {
			return u.record, err
		}
		if err := u.write(header, entries); err != nil {
			return u.record, fmt.Errorf("%.200q: %w", header.Name, err)
		}
	}
}

// decompress goes by the first bytes, as tools often give a layer the wrong media type.
func decompress(packed io.Reader) (io.ReadCloser, error) {
	from := bufio.NewReaderSize(packed, 256<<10)
	magic, _ := from.Peek(4) // a failure shows in the next read
	switch {
	case bytes.HasPrefix(magic, []byte("\x1f\x8b")):
		return gzip.NewReader(from)
	case bytes.Equal(magic, []byte("\x28\xb5\x2f\xfd")):
		plain, err := zstd.NewReader(from, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(128<<20))
		if err != nil {
			return nil, err
		}
		return plain.IOReadCloser(), nil
	default:
		return io.NopCloser(from), nil
	}
}

func localName(name string) (string, error) {
	name = path.Clean(strings.TrimLeft(name, "/"))
	if !filepath.IsLocal(name) {
		return "", errors.New("it is outside the image's root")
	}
	return name, nil
}

func (u *unpacker) write(header *tar.Header, content io.Reader) error {
	name, err := localName(header.Name)
	if err != nil || name == "." || header.Typeflag == tar.TypeXGlobalHeader {
		return err
	}
	if err := cmp.Or(u.count(blockSize), u.enterParent(path.Dir(name))); err != nil {
		return err
	}
	base := path.Base(name)
	if strings.HasPrefix(base, whiteoutPrefix) {
		return u.writeWhiteout(base)
	}
	if header.Typeflag == tar.TypeDir {
		mode := header.FileInfo().Mode() & (fs.ModePerm | fs.ModeSticky) // some programs refuse a /tmp that is not sticky
		return u.makeDir(u.parent, base, mode|0o700)
	}
	create := func() error {
		switch header.Typeflag {
		case tar.TypeReg, tar.TypeGNUSparse:
			return u.writeFile(base, header, content)
		case tar.TypeSymlink:
			if err := u.parent.Symlink(header.Linkname, base); err != nil {
				return err
			}
			return u.parent.Lchown(base, u.uid, u.gid)
		case tar.TypeLink:
			return u.link(header.Linkname, name)
		default:
			return nil // a device or a FIFO
		}
	}
	if err := create(); !errors.Is(err, fs.ErrExist) {
		return err
	}
	// The later of two entries with one name counts.
	if err := u.parent.RemoveAll(base); err != nil {
		return err
	}
	return create()
}

// link cannot reach a lower layer, as a layer is unpacked once for all the images that have it, whatever lies beneath it in each.
func (u *unpacker) link(target, name string) error {
	target, err := localName(target)
	if err != nil {
		return fmt.Errorf("its link: %w", err)
	}
	err = u.root.Link(target, name)
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("it is a hard link to %.200q, which is not a file of the same layer; build the image with both in one layer, or with a copy", target)
	}
	return err
}

// enterParent also makes the directories that the layer has no entry for.
func (u *unpacker) enterParent(name string) (err error) {
	if u.parent != nil && u.parentName == name {
		return nil
	}
	u.leaveParent()
	if err := u.makeAll(name); err != nil {
		return err
	}
	u.parent, err = u.root.OpenRoot(name)
	u.parentName = name
	return err
}

func (u *unpacker) leaveParent() {
	if u.parent != nil {
		u.parent.Close()
		u.parent = nil
	}
}

func (u *unpacker) makeAll(name string) error {
	const deepest = 256 // each level costs a walk from the root
	if strings.Count(name, "/") > deepest {
		return fmt.Errorf("it is more than %d directories deep", deepest)
	}
	info, err := u.root.Stat(name)
	if err == nil && info.IsDir() {
		return nil
	}
	if link, _ := u.root.Readlink(name); link != "" {
		return fmt.Errorf("it is beneath a link to %.200q, which is not a directory of the layer", link)
	}
	if name == "." {
		return err
	}
	if err := cmp.Or(u.count(blockSize), u.makeAll(path.Dir(name))); err != nil {
		return err
	}
	return u.makeDir(u.root, name, 0o755)
}

// makeDir keeps a directory that is there. Anything else, a whiteout too, has hidden the layers beneath, and so must the directory.
func (u *unpacker) makeDir(in *os.Root, name string, mode fs.FileMode) error {
	old, err := in.Lstat(name)
	replaces := err == nil && !old.IsDir()
	if replaces {
		if err := in.Remove(name); err != nil {
			return err
		}
	}
	if err := in.Mkdir(name, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return withDir(in, name, func(dir *os.File) error {
		if replaces {
			if err := makeOpaque(dir); err != nil {
				return err
			}
		}
		return cmp.Or(dir.Chown(u.uid, u.gid), dir.Chmod(mode))
	})
}

func withDir(in *os.Root, name string, use func(*os.File) error) error {
	dir, err := in.Open(name)
	if err != nil {
		return err
	}
	defer dir.Close()
	return use(dir)
}

// writeWhiteout removes nothing of this layer's own.
func (u *unpacker) writeWhiteout(base string) error {
	hidden := strings.TrimPrefix(base, whiteoutPrefix)
	switch {
	case base == opaqueName && u.parentName == ".":
		u.record.Opaque = true // an overlay does not look for the mark there
		return nil
	case base == opaqueName:
		return withDir(u.parent, ".", makeOpaque)
	case hidden == "" || hidden == "." || hidden == "..":
		return errors.New("it is a whiteout that names no file")
	}
	own, err := u.parent.Lstat(hidden)
	switch {
	case err != nil:
		return withDir(u.parent, ".", func(dir *os.File) error { return whiteOut(dir, hidden) })
	case own.IsDir():
		return withDir(u.parent, hidden, makeOpaque)
	default:
		return nil
	}
}

func (u *unpacker) writeFile(base string, header *tar.Header, content io.Reader) error {
	file, err := u.parent.OpenFile(base, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = io.CopyBuffer(countedFile{u, file}, content, u.buffer)
	mode := fs.FileMode(header.Mode).Perm() | 0o600
	// Python's compiled files and make go by the times.
	return cmp.Or(err, file.Chown(u.uid, u.gid), file.Chmod(mode), file.Close(), u.parent.Chtimes(base, header.ModTime, header.ModTime))
}

// count adds to the layer's size what is about to be written, and fails if the disk has no room.
func (u *unpacker) count(bytes int64) error {
	u.record.Size += bytes
	if u.record.Size < u.nextLook {
		return nil
	}
	u.nextLook = u.record.Size + bytesPerLook
	return u.makeRoom()
}

type countedFile struct {
	unpacker *unpacker
	file     *os.File
}

func (c countedFile) Write(data []byte) (int, error) {
	if err := c.unpacker.count(int64(len(data))); err != nil {
		return 0, err
	}
	return c.file.Write(data)
}
