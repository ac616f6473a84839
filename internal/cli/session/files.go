package session

import (
	"io"

	"github.com/berth/berth/internal/files"
)

// NoteFile warns at once, as an error may follow, and keeps the notes for an answer in JSON.
func (s *Session) NoteFile(notes []string) {
	s.Warn(notes...)
	s.FileNotes = append(s.FileNotes, notes...)
}

// ReadFile reads a user's file, and passes on what reading it had to assume.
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
