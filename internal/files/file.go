// Package files reads and writes job files, cluster files and tables of
// attributes. It takes them as people save them, and names the line of whatever
// it cannot take.
package files

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
)

// maxFile is above a request's limit because a snapshot is read offline.
const maxFile = 256 << 20

// File is the text of one file, ready to be read as jobs, a cluster or attributes.
type File struct {
	// Notes say what reading had to assume or skip. Show them to the user.
	Notes []string

	// Progress, if set, is told how much of a long file has been read. total is 0 if it is not known.
	Progress func(read, total int64)

	name string
	text string // UTF-8, with "\n" ending lines
	// stream takes the place of text for a large Kubernetes file.
	stream *bufio.Reader
	opened *os.File
	// workbook takes the place of text for an .xlsx file, and sheet is the one that its path names.
	workbook *workbook
	sheet    string
}

// Error is a fault in a file.
type Error struct {
	File string
	Line int // from 1; 0 if the fault is the whole file's
	Err  error
}

func (e *Error) Error() string { return place(e.File, e.Line) + e.Err.Error() }
func (e *Error) Unwrap() error { return e.Err }

func place(file string, line int) string {
	if line == 0 {
		return file + ": "
	}
	return fmt.Sprintf("%s:%d: ", file, line)
}

// Open reads the file at path, or stdin if path is "-". FILE.xlsx#SHEET is one sheet of a workbook.
func Open(path string, stdin io.Reader) (*File, error) {
	if path == "-" {
		return Read("stdin", stdin)
	}
	file, err := os.Open(path)
	sheet := ""
	if parts := sheetPath.FindStringSubmatch(path); parts != nil && errors.Is(err, fs.ErrNotExist) {
		file, err = os.Open(parts[1])
		sheet = parts[2]
	}
	if err != nil {
		return nil, &Error{File: path, Err: withoutPath(err)}
	}
	f, err := Read(path, file)
	if err == nil {
		f.sheet = sheet
	}
	if err != nil || f.stream == nil {
		file.Close()
	} else {
		f.opened = file
	}
	return f, err
}

// Close is needed only if the file may be a large Kubernetes one, which stays open to be streamed.
func (f *File) Close() {
	if f.opened != nil {
		f.opened.Close()
	}
}

// Read reads a file from r. The name goes into messages, and its extension, if
// it has a known one, settles the format.
func Read(name string, r io.Reader) (*File, error) {
	f := &File{name: name}
	data, err := io.ReadAll(io.LimitReader(r, mostUnstreamed))
	if err == nil && len(data) == mostUnstreamed {
		if f.stream = streamed(data, newMeter(f, r, len(data))); f.stream != nil {
			return f, nil
		}
		data, err = io.ReadAll(io.LimitReader(io.MultiReader(bytes.NewReader(data), r), maxFile+1))
	}
	if err != nil {
		return nil, &Error{File: name, Err: withoutPath(err)}
	}
	if len(data) > maxFile {
		return nil, f.fault(0, "the file is past the limit of %d MiB", maxFile>>20)
	}
	switch {
	case bytes.HasPrefix(data, []byte("PK\x03\x04")):
		err = f.openWorkbook(data)
	case bytes.HasPrefix(data, []byte("\xd0\xcf\x11\xe0")):
		err = f.fault(0, "this is an old .xls workbook, or one with a password; save it as .xlsx or CSV, with no password")
	case bytes.HasPrefix(data, []byte("\x1f\x8b")):
		err = f.fault(0, "this is compressed with gzip; unpack it")
	default:
		err = f.decode(data)
	}
	if err != nil {
		return nil, err
	}
	if f.workbook == nil && strings.TrimSpace(f.text) == "" {
		return nil, f.fault(0, "the file is empty")
	}
	return f, nil
}

func withoutPath(err error) error {
	if pathErr, ok := errors.AsType[*os.PathError](err); ok {
		return pathErr.Err
	}
	return err
}

func (f *File) fault(line int, format string, args ...any) error {
	return &Error{f.name, line, fmt.Errorf(format, args...)}
}

func (f *File) note(line int, format string, args ...any) {
	f.Notes = append(f.Notes, place(f.name, line)+fmt.Sprintf(format, args...))
}

func (f *File) extension() string { return strings.ToLower(filepath.Ext(f.name)) }

var documentStart = regexp.MustCompile(`\A(?:\s|#.*\n)*(?:[{\[]|---\s|-\s)|(?m:^ *(?:nodes|types|running|apiVersion|command):(?:\s|$))`)

// isTable tells CSV and workbooks from YAML and JSON.
func (f *File) isTable() bool {
	if f.stream != nil || f.workbook != nil {
		return f.workbook != nil
	}
	switch f.extension() {
	case ".csv", ".tsv":
		return true
	case ".yaml", ".yml", ".json", ".jsonl":
		return false
	}
	return !documentStart.MatchString(f.text[:min(len(f.text), 64<<10)])
}
