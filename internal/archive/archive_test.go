package archive

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// made runs a script in a new directory.
func made(t *testing.T, script string) string {
	t.Helper()
	command := exec.Command("sh", "-ec", script)
	command.Dir = t.TempDir()
	if output, err := command.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	return command.Dir
}

func packed(t *testing.T, dir string) (data []byte, digest string) {
	t.Helper()
	upload, err := NewUpload(dir)
	check(t, err)
	var buffer bytes.Buffer
	digest, err = upload.Pack(&buffer, nil)
	check(t, err)
	return buffer.Bytes(), digest
}

func TestAnUploadHasWhatGitDoesNotIgnore(t *testing.T) {
	if _, err := exec.LookPath("git"); err != nil {
		t.Skip(err)
	}
	t.Setenv("GIT_CONFIG_GLOBAL", os.DevNull)
	dir := made(t, `git init -q; printf '*.o\nbuild\n' > .gitignore; echo local > .git/info/exclude
		mkdir src build inner; touch local gone forced.o src/a.c src/a.o build/b.o
		git add -f gone forced.o; rm gone
		cd inner; git init -q; echo key > .gitignore; touch key code`)
	t.Setenv("GIT_DIR", "/nonexistent")
	for within, want := range map[string]string{
		".":     ".gitignore forced.o inner inner/.gitignore inner/code src src/a.c",
		"src":   "a.c",
		"build": "b.o", // whoever names an ignored directory wants it
	} {
		upload, err := NewUpload(filepath.Join(dir, within))
		check(t, err)
		if got := strings.Join(upload.names, " "); got != want {
			t.Errorf("%s has %q, want %q", within, got, want)
		}
	}
}

func TestWithoutGitNothingIgnoredIsUploaded(t *testing.T) {
	plain, ignoring := made(t, "mkdir d; touch d/a"), made(t, "mkdir d; touch d/.gitignore")
	t.Setenv("PATH", "")
	if upload, err := NewUpload(plain); err != nil || !slices.Equal(upload.names, []string{"d", "d/a"}) {
		t.Errorf("got %+v, %v", upload, err)
	}
	if _, err := NewUpload(ignoring); err == nil {
		t.Error("a .gitignore was passed over")
	}
}

func TestADigestDependsOnContentAndNotOnTimes(t *testing.T) {
	_, first := packed(t, made(t, "echo a > f; touch -t 200101010000 f"))
	data, same := packed(t, made(t, "echo a > f"))
	_, other := packed(t, made(t, "echo b > f"))
	if first != same || first == other || !IsDigest(first) {
		t.Errorf("got %s, %s and %s", first, same, other)
	}
	dir := t.TempDir()
	if err := Save(dir, KeyOf("ann", other), bytes.NewReader(data)); !errors.Is(err, ErrMismatch) {
		t.Errorf("saving under another's digest: %v", err)
	}
	if left, _ := os.ReadDir(dir); len(left) > 0 {
		t.Errorf("it left %v", left)
	}
}

func tarOf(t *testing.T, headers ...tar.Header) []byte {
	var buffer bytes.Buffer
	w := tar.NewWriter(&buffer)
	for _, header := range headers {
		check(t, w.WriteHeader(&header))
	}
	_ = w.Close() // one case claims content that it does not have
	return buffer.Bytes()
}

func zipped(t *testing.T, data []byte) io.Reader {
	var buffer bytes.Buffer
	w := gzip.NewWriter(&buffer)
	_, err := w.Write(data)
	check(t, errors.Join(err, w.Close()))
	return &buffer
}

func TestNoEntryWritesOutsideItsTarget(t *testing.T) {
	file := func(name string) tar.Header { return tar.Header{Typeflag: tar.TypeReg, Name: name, Mode: 0o644} }
	link := func(name, to string) tar.Header {
		return tar.Header{Typeflag: tar.TypeSymlink, Name: name, Linkname: to}
	}
	parent := made(t, "echo safe > victim")
	victim := filepath.Join(parent, "victim")
	for name, c := range map[string]struct {
		entries  []tar.Header
		harmless bool
	}{
		"up":                    {entries: []tar.Header{file("../victim")}},
		"down and up":           {entries: []tar.Header{file("a/../../victim")}},
		"absolute":              {entries: []tar.Header{file(victim)}},
		"through a link":        {entries: []tar.Header{link("l", ".."), file("l/victim")}},
		"through a rooted link": {entries: []tar.Header{link("l", parent), file("l/victim")}},
		"through two links":     {entries: []tar.Header{link("a", "."), link("a/b", ".."), file("b/victim")}},
		"a directory":           {entries: []tar.Header{link("l", ".."), {Typeflag: tar.TypeDir, Name: "l/new/"}}},
		"a hard link":           {entries: []tar.Header{{Typeflag: tar.TypeLink, Name: "h", Linkname: "../victim"}, file("h")}},
		"a device":              {entries: []tar.Header{{Typeflag: tar.TypeChar, Name: "null"}}},
		"onto a link":           {entries: []tar.Header{link("l", victim), file("l")}, harmless: true},
	} {
		data := tarOf(t, append([]tar.Header{{Typeflag: tar.TypeDir, Name: "./"}}, c.entries...)...)
		for kind, unpack := range map[string]func(string) error{
			"download": func(string) error { return UnpackDownload(bytes.NewReader(data), Target{Dir: parent, Name: "target"}) },
			"upload": func(target string) error {
				_, err := UnpackUpload(zipped(t, data), target)
				return err
			},
		} {
			target := filepath.Join(parent, "target")
			check(t, errors.Join(os.RemoveAll(target), os.Mkdir(target, 0o755)))
			err := unpack(target)
			content, _ := os.ReadFile(victim)
			beside, _ := os.ReadDir(parent)
			if (err == nil) != c.harmless || string(content) != "safe\n" || len(beside) != 2 {
				t.Errorf("%s, as %s: %v; the victim has %q, among %v", name, kind, err, content, beside)
			}
		}
	}
}

func TestAnUploadIsHeldToItsLimitWhenUnpacked(t *testing.T) {
	bomb := tarOf(t, tar.Header{Typeflag: tar.TypeReg, Name: "bomb", Size: MaxBytes + 1})
	if _, err := UnpackUpload(zipped(t, bomb), t.TempDir()); !errors.Is(err, ErrTooLarge) {
		t.Errorf("got %v", err)
	}
}

func TestADownloadThatBreaksOffLeavesTheOldFile(t *testing.T) {
	source := made(t, "seq 10000 > result; touch -t 200101010000 result")
	local := made(t, "echo old > result")
	var buffer bytes.Buffer
	check(t, PackDownload(&buffer, source))
	target := Target{Dir: local, Name: "."}
	err := UnpackDownload(bytes.NewReader(buffer.Bytes()[:buffer.Len()/2]), target)
	content, _ := os.ReadFile(filepath.Join(local, "result"))
	if left, _ := os.ReadDir(local); err == nil || string(content) != "old\n" || len(left) != 1 {
		t.Fatalf("got %v, %q, %v", err, content, left)
	}
	check(t, UnpackDownload(&buffer, target))
	info, err := os.Stat(filepath.Join(local, "result"))
	check(t, err)
	if info.Size() != 48894 || time.Since(info.ModTime()) < time.Hour {
		t.Errorf("the whole file has %d bytes, of %s", info.Size(), info.ModTime())
	}
}

func TestTrimmingKeepsWhateverTheJobWrote(t *testing.T) {
	data, _ := packed(t, made(t, "echo 1 > same; echo 2 > changed; echo 3 > moved"))
	dir := t.TempDir()
	_, err := UnpackUpload(bytes.NewReader(data), dir)
	check(t, err)
	check(t, os.WriteFile(filepath.Join(dir, "changed"), []byte("9\n"), 0o644))
	check(t, os.Rename(filepath.Join(dir, "moved"), filepath.Join(dir, "result")))
	check(t, RemoveUnchanged(bytes.NewReader(data), dir))
	if left, _ := os.ReadDir(dir); len(left) != 2 || left[0].Name() != "changed" || left[1].Name() != "result" {
		t.Errorf("left %v", left)
	}
}

func TestADownloadGoesThroughNoLinkOfAnEarlierOne(t *testing.T) {
	remote := made(t, "mkdir src out; echo theirs > src/main.c; ln -s ../src out/latest")
	local := made(t, "mkdir src; echo mine > src/main.c")
	for _, name := range []string{"out", "out/latest", "out/latest/main.c"} {
		var buffer bytes.Buffer
		check(t, PackDownload(&buffer, filepath.Join(remote, name)))
		err := UnpackDownload(&buffer, Target{Dir: local, Name: name})
		content, _ := os.ReadFile(filepath.Join(local, "src/main.c"))
		if (err == nil) != (name == "out") || string(content) != "mine\n" {
			t.Errorf("%s: %v, and src/main.c has %q", name, err, content)
		}
	}
}

func TestATrackedDirectoryMayHaveBeenReplaced(t *testing.T) {
	if _, err := exec.LookPath("git"); err != nil {
		t.Skip(err)
	}
	t.Setenv("GIT_CONFIG_GLOBAL", os.DevNull)
	upload, err := NewUpload(made(t, `git init -q; mkdir -p far/deep near file; touch far/deep/key near/key file/key; git add .
		rm -r far near file; mkdir secret; touch secret/key file; echo secret > .git/info/exclude; ln -s /usr far; ln -s secret near`))
	check(t, err)
	if got := strings.Join(upload.names, " "); got != "far file near" {
		t.Errorf("it has %q", got)
	}
}
