package files

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"regexp"
	"strings"
)

const (
	// MaxSize is the largest file that is held in memory. It is above the limit
	// on a request, because a snapshot is read without a server.
	MaxSize = 256 << 20
	// StreamAbove is the size from which a Kubernetes file is streamed. A
	// smaller one gets the same care for its encoding as Berth's own files.
	StreamAbove = 4 << 20
)

// File is one file, ready to be read as jobs, a cluster, a table or Kubernetes objects.
type File struct {
	// Name is how messages refer to the file.
	Name string
	// Text is UTF-8, with "\n" ending each line. It is empty for a workbook and for a streamed file.
	Text string
	// Workbook is the content of an .xlsx file, and Sheet is the sheet that its path names, if any.
	Workbook []byte
	Sheet    string

	// Notes say what reading had to assume or skip. Show them to the user.
	Notes []string
	// Progress, if set, is told how much of a streamed file has been read. total is 0 if it is not known.
	Progress func(read, total int64)

	stream *bufio.Reader
	opened *os.File
}

// Error is a mistake in a file, with its place.
type Error struct {
	File string
	Line int // from 1; 0 if the error is about the whole file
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

// Errorf returns an [Error] at a line of the file.
func (f *File) Errorf(line int, format string, args ...any) error {
	return &Error{f.Name, line, fmt.Errorf(format, args...)}
}

// Wrap returns err as an [Error] at a line of the file.
func (f *File) Wrap(line int, err error) error {
	return &Error{f.Name, line, withoutPath(err)}
}

// Notef adds a note about a line of the file.
func (f *File) Notef(line int, format string, args ...any) {
	f.Notes = append(f.Notes, place(f.Name, line)+fmt.Sprintf(format, args...))
}

// sheetPath is FILE.xlsx#SHEET.
var sheetPath = regexp.MustCompile(`^(.*\.(?i:xls[xm]))#(.+)$`)

// Open reads the file at path, or stdin if path is "-". FILE.xlsx#SHEET is one sheet of a workbook.
func Open(path string, stdin io.Reader) (*File, error) {
	if path == "-" {
		return Read("stdin", stdin)
	}
	file, err := os.Open(path)
	sheet := ""
	parts := sheetPath.FindStringSubmatch(path)
	if parts != nil && errors.Is(err, fs.ErrNotExist) {
		file, err = os.Open(parts[1])
		sheet = parts[2]
	}
	if err != nil {
		return nil, &Error{File: path, Err: withoutPath(err)}
	}
	f, err := Read(path, file)
	if err != nil {
		file.Close()
		return nil, err
	}
	f.Sheet = sheet
	if f.IsStreamed() {
		f.opened = file
	} else {
		file.Close()
	}
	return f, nil
}

// Close is needed only if the file may be a large Kubernetes one, which stays open to be streamed.
func (f *File) Close() {
	if f.opened != nil {
		f.opened.Close()
	}
}

// Read reads a file from r. The name goes into messages, and its extension, if
// it has a known one, decides the format.
func Read(name string, r io.Reader) (*File, error) {
	f := &File{Name: name}
	data, err := io.ReadAll(io.LimitReader(r, StreamAbove))
	if err == nil && len(data) == StreamAbove {
		f.stream = kubernetesStream(data, newProgressReader(f, r, len(data)))
		if f.IsStreamed() {
			return f, nil
		}
		data, err = io.ReadAll(io.LimitReader(io.MultiReader(bytes.NewReader(data), r), MaxSize+1))
	}
	switch {
	case err != nil:
		return nil, f.Wrap(0, err)
	case len(data) > MaxSize:
		return nil, f.Errorf(0, "the file is past the limit of %d MiB", MaxSize>>20)
	case bytes.HasPrefix(data, []byte("PK\x03\x04")):
		f.Workbook = data
		return f, nil
	case bytes.HasPrefix(data, []byte("\xd0\xcf\x11\xe0")):
		return nil, f.Errorf(0, "this is an old .xls workbook, or one with a password; save it as .xlsx or CSV, with no password")
	case bytes.HasPrefix(data, []byte("\x1f\x8b")):
		return nil, f.Errorf(0, "this is compressed with gzip; unpack it")
	}
	if err := f.decode(data); err != nil {
		return nil, err
	}
	if strings.TrimSpace(f.Text) == "" {
		return nil, f.Errorf(0, "the file is empty")
	}
	return f, nil
}

// withoutPath keeps a message from naming the file twice.
func withoutPath(err error) error {
	if pathErr, ok := errors.AsType[*os.PathError](err); ok {
		return pathErr.Err
	}
	return err
}
