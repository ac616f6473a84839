package files

import (
	"io"
	"os"
)

// meter reports on a stream to its file's Progress.
type meter struct {
	io.Reader
	file        *File
	read, total int64
}

func newMeter(f *File, r io.Reader, read int) *meter {
	m := &meter{Reader: r, file: f, read: int64(read)}
	if file, ok := r.(*os.File); ok {
		if info, err := file.Stat(); err == nil && info.Mode().IsRegular() {
			m.total = info.Size()
		}
	}
	return m
}

func (m *meter) Read(p []byte) (int, error) {
	n, err := m.Reader.Read(p)
	if m.read += int64(n); m.file.Progress != nil {
		m.file.Progress(m.read, m.total)
	}
	return n, err
}
