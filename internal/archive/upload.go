package archive

import (
	"archive/tar"
	"bufio"
	"cmp"
	"compress/gzip"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"strings"
)

// The limits of one upload.
const (
	// MaxBytes bounds its files together, and MaxEntries its files, links and directories.
	MaxBytes   = 1 << 30
	MaxEntries = 100_000
	// MaxPacked leaves room for the headers of files that do not compress.
	MaxPacked = MaxBytes + MaxBytes/8
)

const digestPrefix = "sha256:"

// ErrTooLarge is in the chain of the error for an upload that is past a limit.
var ErrTooLarge = fmt.Errorf("an upload may have %d GiB in %d files", MaxBytes>>30, MaxEntries)

// IsDigest reports whether text names an upload, and not a directory.
func IsDigest(text string) bool {
	digits, ok := strings.CutPrefix(text, digestPrefix)
	return ok && isHex(digits, 2*sha256.Size)
}

func isHex(text string, length int) bool {
	return len(text) == length && strings.Trim(text, "0123456789abcdef") == ""
}

// A Key is the file name of one owner's upload, on servers and on nodes. The owner is part
// of it, so that knowing a digest gives nobody another's files, nor word that they exist.
type Key string

const ownerDigits = 32

// KeyOf takes a text for which IsDigest holds.
func KeyOf(owner, digest string) Key {
	hashed := sha256.Sum256([]byte(owner))
	return Key(hex.EncodeToString(hashed[:])[:ownerDigits] + "-" + strings.TrimPrefix(digest, digestPrefix))
}

// IsValid reports whether KeyOf could have made the key, and so whether it is safe in a path.
func (k Key) IsValid() bool {
	owner, digits, _ := strings.Cut(string(k), "-")
	return isHex(owner, ownerDigits) && isHex(digits, 2*sha256.Size)
}

// Owner is the same for all of one owner's keys.
func (k Key) Owner() string { return string(k[:ownerDigits]) }

// ErrMismatch means that some bytes are not the upload that they were sent as.
var ErrMismatch = errors.New("the bytes that came do not have the upload's digest and size")

// Save stores an upload in dir under its key. It appears whole, checked and on the disk, or not at all.
func Save(dir string, key Key, from io.Reader) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	draft, err := os.CreateTemp(dir, "draft-")
	if err != nil {
		return err
	}
	defer os.Remove(draft.Name())
	defer draft.Close()
	hash := sha256.New()
	if _, err := io.Copy(io.MultiWriter(draft, hash), from); err != nil {
		return err
	}
	if !strings.HasSuffix(string(key), hex.EncodeToString(hash.Sum(nil))) {
		return ErrMismatch
	}
	if err := draft.Sync(); err != nil {
		return err
	}
	if err := os.Rename(draft.Name(), path.Join(dir, string(key))); err != nil {
		return err
	}
	parent, err := os.Open(dir)
	if err != nil {
		return err
	}
	defer parent.Close()
	return parent.Sync()
}

// RemoveDrafts removes what calls of Save have left that were cut off by a crash.
func RemoveDrafts(dir string) {
	entries, _ := os.ReadDir(dir) // without the directory there are none
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), "draft-") {
			_ = os.Remove(path.Join(dir, entry.Name())) // the next start tries again
		}
	}
}

// Upload is a directory's files, listed and within the limits.
type Upload struct {
	dir   string
	names []string
	// Size is that of the files together.
	Size int64
}

// NewUpload lists what git does not ignore in dir. It reads no file, so a refusal is quick.
func NewUpload(dir string) (*Upload, error) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	names, err := unignored(dir)
	if err != nil {
		return nil, err
	}
	u, sizes := &Upload{dir: dir}, map[string]int64{}
	directories := map[string]bool{".": true}
	for _, name := range names {
		if !isPlainDirectory(root, path.Dir(name), directories) {
			continue // git lists the files of a directory that a link or a file has replaced
		}
		info, err := root.Lstat(name)
		if errors.Is(err, fs.ErrNotExist) {
			continue // git lists a file that has been deleted
		} else if err != nil {
			return nil, err
		}
		u.names = append(u.names, name)
		if info.Mode().IsRegular() {
			top, _, _ := strings.Cut(name, "/")
			u.Size += info.Size()
			sizes[top] += info.Size()
		}
	}
	if u.Size > MaxBytes {
		largest := slices.MaxFunc(slices.Sorted(maps.Keys(sizes)), func(a, b string) int { return cmp.Compare(sizes[a], sizes[b]) })
		return nil, fmt.Errorf("%w, and this has %d MiB, of which %q has %d; list what the job does not need in .gitignore",
			ErrTooLarge, u.Size>>20, largest, sizes[largest]>>20)
	}
	return u, nil
}

// isPlainDirectory reports whether no part of name is a link or a file. Any other trouble shows when it is used.
func isPlainDirectory(root *os.Root, name string, known map[string]bool) bool {
	plain, ok := known[name]
	if ok {
		return plain
	}
	if isPlainDirectory(root, path.Dir(name), known) {
		info, err := root.Lstat(name)
		plain = err != nil || info.IsDir()
	}
	known[name] = plain
	return plain
}

// Pack writes the archive, and returns its digest. progress is told how much of Size has been read.
func (u *Upload) Pack(to io.Writer, progress func(read int64)) (digest string, err error) {
	root, err := os.OpenRoot(u.dir)
	if err != nil {
		return "", err
	}
	defer root.Close()
	hash := sha256.New()
	buffered := bufio.NewWriterSize(io.MultiWriter(to, hash), 64<<10)
	zipped, _ := gzip.NewWriterLevel(buffered, gzip.BestSpeed) // it fails only for an unknown level
	p := &packer{tar: tar.NewWriter(zipped), progress: progress}
	for _, name := range append([]string{"."}, u.names...) {
		if err := p.add(root, name); err != nil {
			return "", err
		}
	}
	err = cmp.Or(p.tar.Close(), zipped.Close(), buffered.Flush())
	return digestPrefix + hex.EncodeToString(hash.Sum(nil)), err
}

// eachOfUpload visits an upload's entries, and holds it to the limits however it was made.
func eachOfUpload(from io.Reader, visit func(*tar.Header, io.Reader) error) (size int64, err error) {
	unzipped, err := gzip.NewReader(from)
	if err != nil {
		return 0, fmt.Errorf("it is not a gzipped tar archive: %w", err)
	}
	entries := 0
	err = each(tar.NewReader(unzipped), func(header *tar.Header, content io.Reader) error {
		if header.Size > MaxBytes-size || entries > MaxEntries {
			return ErrTooLarge
		}
		size += header.Size
		entries++
		return visit(header, content)
	})
	return size, err
}

// UnpackUpload fills dir, and returns the size of the files.
func UnpackUpload(from io.Reader, dir string) (size int64, err error) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return 0, err
	}
	defer root.Close()
	u := &unpacker{}
	return eachOfUpload(from, func(header *tar.Header, content io.Reader) error { return u.write(root, header.Name, header, content) })
}

// RemoveUnchanged removes from dir each file that is, byte for byte, still the upload's.
func RemoveUnchanged(upload io.Reader, dir string) error {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	_, err = eachOfUpload(upload, func(header *tar.Header, content io.Reader) error {
		if header.Typeflag == tar.TypeReg && hasContent(root, header, content) {
			_ = root.Remove(header.Name) // what the job has made unwritable stays
		}
		return nil
	})
	return err
}

func hasContent(root *os.Root, header *tar.Header, content io.Reader) bool {
	info, err := root.Lstat(header.Name)
	if err != nil || !info.Mode().IsRegular() || info.Size() != header.Size {
		return false
	}
	file, err := root.Open(header.Name)
	if err != nil {
		return false
	}
	defer file.Close()
	packed, present := sha256.New(), sha256.New()
	_, packedErr := io.Copy(packed, content)
	_, presentErr := io.Copy(present, file)
	return packedErr == nil && presentErr == nil && slices.Equal(packed.Sum(nil), present.Sum(nil))
}
