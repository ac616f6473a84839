package image

import (
	"archive/tar"
	"bytes"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/klauspost/compress/zstd"
	"pgregory.net/rapid"
)

// tarOf gives each file its name as content.
func tarOf(headers ...tar.Header) *bytes.Buffer {
	var packed bytes.Buffer
	w := tar.NewWriter(&packed)
	for _, header := range headers {
		if header.Typeflag == tar.TypeReg {
			header.Size = int64(len(header.Name))
		}
		if w.WriteHeader(&header) == nil && header.Size > 0 {
			_, _ = io.WriteString(w, header.Name)
		}
	}
	w.Close()
	return &packed
}

func unpackInto(dir string, from io.Reader) (layerRecord, error) {
	u := unpacker{uid: os.Geteuid(), gid: os.Getegid(), makeRoom: func() error { return nil }}
	if u.uid == 0 {
		u.uid, u.gid = 1234, 1234
	}
	return u.unpack(from, dir)
}

func TestNoLayerWritesOutsideItsRoot(t *testing.T) {
	base := t.TempDir()
	outside, layer := filepath.Join(base, "outside"), filepath.Join(base, "layer")
	check(t, os.Mkdir(outside, 0o750))
	check(t, os.WriteFile(outside+"/victim", []byte("safe"), 0o640))
	// Any change to a file, to its links or to its owner changes this time.
	state := func() (times []syscall.Timespec) {
		for _, path := range []string{outside, outside + "/victim"} {
			info, err := os.Lstat(path)
			check(t, err)
			times = append(times, info.Sys().(*syscall.Stat_t).Ctim)
		}
		return times
	}
	before := state()
	names := rapid.SampledFrom([]string{"a", "b", "a/victim", "a/new", "a/b/victim", "a/.wh.victim", "a/.wh..wh..opq", ".wh.a", ".wh...", "a/outside/victim", "../outside/victim", "../new", outside + "/victim"})
	targets := rapid.SampledFrom([]string{"..", ".", "b", "b/..", "a/victim", "../outside", "../outside/victim", outside, outside + "/victim"})
	kinds := rapid.SampledFrom([]byte{tar.TypeReg, tar.TypeDir, tar.TypeSymlink, tar.TypeSymlink, tar.TypeLink})
	entries := rapid.Custom(func(t *rapid.T) tar.Header {
		return tar.Header{Typeflag: kinds.Draw(t, "kind"), Name: names.Draw(t, "name"), Linkname: targets.Draw(t, "target"), Mode: 0o777}
	})
	rapid.Check(t, func(r *rapid.T) {
		link := tar.Header{Typeflag: tar.TypeSymlink, Name: "a", Linkname: targets.Draw(r, "first")}
		_, _ = unpackInto(layer, tarOf(append([]tar.Header{link}, rapid.SliceOfN(entries, 1, 4).Draw(r, "entries")...)...)) // most are refused
		check(t, os.RemoveAll(layer))
		beside, _ := os.ReadDir(base)
		if after := state(); after[0] != before[0] || after[1] != before[1] || len(beside) != 1 {
			r.Fatalf("something outside has changed; beside the layer are %v", beside)
		}
	})
}

func TestLayerKeepsFilesAndNoPrivileges(t *testing.T) {
	built := time.Date(2020, 1, 2, 3, 4, 5, 0, time.UTC)
	var packed bytes.Buffer
	w, err := zstd.NewWriter(&packed)
	check(t, err)
	_, err = w.ReadFrom(tarOf(
		tar.Header{Typeflag: tar.TypeReg, Name: "./usr/bin/su", Mode: 0o6555, ModTime: built, PAXRecords: map[string]string{"SCHILY.xattr.user.overlay.redirect": "/"}},
		tar.Header{Typeflag: tar.TypeLink, Name: "usr/bin/same", Linkname: "/usr/bin/su"},
		tar.Header{Typeflag: tar.TypeSymlink, Name: "bin", Linkname: "usr/bin"},
		tar.Header{Typeflag: tar.TypeReg, Name: "bin/through"},
		tar.Header{Typeflag: tar.TypeDir, Name: "closed/", Mode: 0o1000},
		tar.Header{Typeflag: tar.TypeBlock, Name: "disk", Devmajor: 8, Mode: 0o666},
		tar.Header{Typeflag: tar.TypeReg, Name: ".wh..wh..opq"},
	))
	check(t, err)
	check(t, w.Close())
	dir := filepath.Join(t.TempDir(), "layer")
	record, err := unpackInto(dir, &packed)
	if err != nil || !record.Opaque {
		t.Fatalf("got %+v and %v", record, err)
	}
	for name, mode := range map[string]fs.FileMode{"usr/bin/su": 0o755, "usr/bin/same": 0o755, "usr/bin/through": 0o600, "usr": fs.ModeDir | 0o755, "closed": fs.ModeDir | fs.ModeSticky | 0o700} {
		info, err := os.Lstat(filepath.Join(dir, name))
		check(t, err)
		if info.Mode() != mode || info.Sys().(*syscall.Stat_t).Uid == 0 || mode == 0o755 && !info.ModTime().Equal(built) {
			t.Errorf("%s is %v, of %v, and belongs to %d", name, info.Mode(), info.ModTime(), info.Sys().(*syscall.Stat_t).Uid)
		}
	}
	if _, err := os.Lstat(dir + "/disk"); err == nil {
		t.Error("a device was made")
	}
	if _, err := syscall.Getxattr(dir+"/usr/bin/su", "user.overlay.redirect", nil); err == nil {
		t.Error("an attribute was kept")
	}
}

func TestAHardLinkToAnotherLayerSaysWhatToDo(t *testing.T) {
	link := tar.Header{Typeflag: tar.TypeLink, Name: "usr/bin/perl5", Linkname: "usr/bin/perl"}
	_, err := unpackInto(filepath.Join(t.TempDir(), "layer"), tarOf(link))
	if err == nil || !strings.Contains(err.Error(), `"usr/bin/perl", which is not a file of the same layer; build`) {
		t.Errorf("got %v", err)
	}
}
