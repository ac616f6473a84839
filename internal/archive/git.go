package archive

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

var errTooMany = fmt.Errorf("%w, and this has more files; list what the job does not need in .gitignore", ErrTooLarge)

// unignored lists, in order, what git does not ignore in dir and in the repositories within it.
func unignored(dir string) ([]string, error) {
	if _, err := exec.LookPath("git"); err != nil {
		return listWithoutGit(dir)
	}
	listed, err := askGit(dir)
	if err != nil {
		return nil, err
	}
	names := slices.Clone(listed)
	for _, name := range listed {
		if len(names) > MaxEntries {
			return nil, errTooMany
		}
		if !isRepository(filepath.Join(dir, name)) {
			continue
		}
		within, err := unignored(filepath.Join(dir, name))
		if err != nil {
			return nil, err
		}
		for _, inner := range within {
			names = append(names, path.Join(name, inner))
		}
	}
	if len(names) > MaxEntries {
		return nil, errTooMany
	}
	slices.Sort(names)
	return slices.Compact(names), nil
}

func isRepository(dir string) bool {
	if info, err := os.Lstat(dir); err != nil || !info.IsDir() {
		return false
	}
	_, err := os.Lstat(filepath.Join(dir, ".git"))
	return err == nil
}

// askGit lends an empty repository to a directory that is in none, or that its own ignores
// as a whole. The directory's .gitignore files then count as they would in one.
func askGit(dir string) (names []string, err error) {
	var where []string
	_, err = git(dir, "check-ignore", "--quiet", ".")
	exit, _ := errors.AsType[*exec.ExitError](err)
	switch {
	case exit != nil && exit.ExitCode() == 1, err == nil && isRepository(dir): // it is in a repository that does not ignore it
	case err == nil, exit != nil && bytes.Contains(exit.Stderr, []byte("not a git repository")):
		empty, err := os.MkdirTemp("", "berth-git-")
		if err != nil {
			return nil, err
		}
		defer os.RemoveAll(empty)
		if _, err := git(empty, "init", "--quiet", "--bare", "--template="); err != nil {
			return nil, err
		}
		where = []string{"--git-dir", empty, "--work-tree", "."}
	default:
		return nil, err
	}
	// The second listing adds new directories that are empty, such as one for results.
	for _, what := range []string{"--cached", "--directory"} {
		listing, err := git(dir, append(where, "ls-files", "-z", "--others", "--exclude-standard", what)...)
		if err != nil {
			return nil, err
		}
		for name := range strings.SplitSeq(string(listing), "\x00") {
			if cleaned := path.Clean(name); cleaned != "." {
				names = append(names, cleaned)
			}
		}
	}
	slices.Sort(names)
	return slices.Compact(names), nil
}

func git(dir string, args ...string) ([]byte, error) {
	command := exec.Command("git", args...)
	command.Dir = dir
	// A hook has these, and they would point git at another repository than the directory's.
	command.Env = slices.DeleteFunc(append(command.Environ(), "LC_ALL=C"), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return slices.Contains([]string{"GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR"}, name)
	})
	output, err := command.Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return nil, fmt.Errorf("git cannot say what it ignores in %s: %s (%w)", dir, bytes.TrimSpace(exit.Stderr), err)
	}
	return output, err
}

// listWithoutGit refuses if git might have ignored something, as that is often a secret.
func listWithoutGit(dir string) (names []string, err error) {
	errNoGit := errors.New("git is needed to leave out what it ignores here; install it")
	above, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	for ; above != filepath.Dir(above); above = filepath.Dir(above) {
		if isRepository(above) {
			return nil, errNoGit
		}
	}
	err = fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil || name == ".":
			return err
		case entry.Name() == ".gitignore" || entry.Name() == ".git":
			return errNoGit
		case len(names) == MaxEntries:
			return errTooMany
		}
		names = append(names, name)
		return nil
	})
	return names, err
}
