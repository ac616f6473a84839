package session

import (
	"io"

	"github.com/berth/berth/internal/files"
)

// NoteFile prints notes about a file at once, as an error may follow. It also keeps them for a result
// in JSON.
func (s *Session) NoteFile(notes []string) {
	s.Warn(notes...)
	s.FileNotes = append(s.FileNotes, notes...)
}

// ReadFile opens a user's file, or standard input for "-", and reads it with read. It shows progress,
// prints the file's notes, and makes any failure a usage error.
func ReadFile[T any](s *Session, path string, read func(*files.File) (T, error)) (content T, err error) {
	var stdin io.Reader
	if path == "-" {
		stdin, s.Stdin = s.Stdin, nil
		if stdin == nil {
			return content, Usagef("standard input can be read only once; give a path in place of one -")
		}
	}
	file, err := files.Open(path, stdin)
	if err == nil {
		defer file.Close()
		progress := s.Stderr.NewProgress()
		file.Progress = progress.Reading
		content, err = read(file)
		progress.Wipe()
		s.NoteFile(file.Notes)
	}
	if err != nil {
		return content, Usagef("%w", err)
	}
	return content, nil
}
