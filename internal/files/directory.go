package files

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// Expand returns the files that a path after -f stands for. A directory is read as
// kubectl reads one: its .json, .yaml and .yml files in order of name, and no
// subdirectory. Dot files are skipped, since macOS and editors leave ._web.yaml
// and .#web.yaml beside web.yaml. The notes name what a user might think was read and is not.
func Expand(path string) (paths, notes []string, _ error) {
	if path == "-" || !isDirectory(path) {
		return []string{path}, nil, nil
	}
	entries, err := os.ReadDir(path)
	if err != nil {
		return nil, nil, &Error{File: path, Err: withoutPath(err)}
	}
	for _, entry := range entries {
		child := filepath.Join(path, entry.Name())
		switch {
		case isHidden(entry):
		case isDirectory(child):
			inside, _ := os.ReadDir(child) // one that cannot be listed would not be read either
			if slices.ContainsFunc(inside, hasDocumentName) {
				notes = append(notes, place(child, 0)+"a subdirectory is not read; give it its own -f")
			}
		case hasDocumentName(entry) && !isBlank(child):
			paths = append(paths, child)
		}
	}
	if paths == nil {
		return nil, notes, &Error{File: path, Err: errors.New("this directory has no .yaml, .yml or .json file with anything in it; give the one that holds the files")}
	}
	return paths, notes, nil
}

func isDirectory(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

func isHidden(entry os.DirEntry) bool { return strings.HasPrefix(entry.Name(), ".") }

func hasDocumentName(entry os.DirEntry) bool {
	return !isHidden(entry) && slices.Contains([]string{".json", ".yaml", ".yml"}, strings.ToLower(filepath.Ext(entry.Name())))
}

var blankYAML = regexp.MustCompile(`\A\x{FEFF}?(?:\s|(?m:#.*$)|---)*\z`)

// isBlank is true of a file with only comments, which a chart writes for a template that is turned off.
// A file that cannot be read is not blank, so that opening it reports why.
func isBlank(path string) bool {
	const maxBlank = 64 << 10
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	head, err := io.ReadAll(io.LimitReader(file, maxBlank))
	return err == nil && len(head) < maxBlank && blankYAML.Match(head)
}
