package files

import (
	"bufio"
	"bytes"
	"io"
	"os"
	"strings"

	"golang.org/x/text/transform"
)

// IsStreamed reports whether the file is a large Kubernetes one, which only [File.Stream] gives.
func (f *File) IsStreamed() bool { return f.stream != nil }

// Stream returns the text of a Kubernetes file of any size, without the
// messages that a tool printed before it. Call it once.
func (f *File) Stream() *bufio.Reader {
	text := f.stream
	if text == nil {
		text = bufio.NewReaderSize(strings.NewReader(f.Text), SampleSize)
	}
	return f.withoutToolMessages(text)
}

// kubernetesStream returns the UTF-8 text of a large file that starts with
// head, or nil if it is not a Kubernetes file.
func kubernetesStream(head []byte, rest io.Reader) *bufio.Reader {
	encoding, name := encodingOf(head, true) // Kubernetes' tools write nothing narrower than UTF-8
	decoded := func(r io.Reader) *bufio.Reader {
		if name != "utf-8" {
			r = transform.NewReader(r, encoding.NewDecoder())
		}
		text := bufio.NewReaderSize(r, SampleSize)
		start, _ := text.Peek(len(ByteOrderMark))
		if string(start) == ByteOrderMark {
			_, _ = text.Discard(len(start))
		}
		return text
	}
	start, _ := decoded(bytes.NewReader(head)).Peek(SampleSize)
	if !startsAsKubernetes(string(start)) {
		return nil
	}
	return decoded(io.MultiReader(bytes.NewReader(head), rest))
}

// progressReader reports on a stream to its file's Progress.
type progressReader struct {
	io.Reader
	file        *File
	read, total int64
}

func newProgressReader(f *File, r io.Reader, alreadyRead int) *progressReader {
	p := &progressReader{Reader: r, file: f, read: int64(alreadyRead)}
	if file, ok := r.(*os.File); ok {
		info, err := file.Stat()
		if err == nil && info.Mode().IsRegular() {
			p.total = info.Size()
		}
	}
	return p
}

func (p *progressReader) Read(buffer []byte) (int, error) {
	n, err := p.Reader.Read(buffer)
	p.read += int64(n)
	if p.file.Progress != nil {
		p.file.Progress(p.read, p.total)
	}
	return n, err
}
