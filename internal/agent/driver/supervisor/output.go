package supervisor

import (
	"context"
	"encoding/binary"
	"errors"
	"io"
	"io/fs"
	"iter"
	"os"
	"slices"
)

// Offsets counts the bytes of each stream that a reader has already.
type Offsets struct{ Stdout, Stderr int64 }

// Chunk is a piece of one stream.
type Chunk struct {
	Stderr bool
	// Offset is where Data starts. It jumps ahead where output was dropped.
	Offset int64
	Data   []byte
}

// Output emits what the instance has written since from, in order, in batches
// of at most 128 KiB that emit may keep. With follow it goes on until the
// instance has ended. It returns how many bytes were lost after the last emitted.
func (p *Process) Output(ctx context.Context, from Offsets, follow bool, emit func([]Chunk) error) (missing int64, err error) {
	return p.read(ctx, &reader{dir: p.dir, segment: -1, from: [2]int64{from.Stdout, from.Stderr}, emit: emit}, follow)
}

func (p *Process) read(ctx context.Context, r *reader, follow bool) (missing int64, err error) {
	defer r.closeFile()
	for {
		// Before reading, so that whatever is written later is news.
		status, news := p.next()
		if !follow || status.Outcome != nil {
			lost := readLoss(p.dir)
			err := r.catchUp(ctx)
			return lost.beyond(r.from), err
		}
		if err := r.catchUp(ctx); err != nil {
			return 0, err
		}
		select {
		case <-news:
		case <-ctx.Done():
			return 0, ctx.Err()
		}
	}
}

type reader struct {
	dir  string
	from [2]int64
	emit func([]Chunk) error

	segment  int
	file     *os.File
	position int64 // of the next frame
	buffer   []byte
}

func (r *reader) closeFile() {
	if r.file != nil {
		r.file.Close()
		r.file = nil
	}
}

// catchUp reads the files that exist now. It lists them first, because only
// the existence of a later one shows that a file is complete.
func (r *reader) catchUp(ctx context.Context) error {
	later := slices.DeleteFunc(segments(r.dir), func(n int) bool { return n <= r.segment })
	for {
		if err := r.finishFile(ctx); err != nil || len(later) == 0 {
			return err
		}
		r.closeFile()
		r.segment, r.position = later[0], 0
		later = later[1:]
		file, err := os.Open(segmentPath(r.dir, r.segment))
		if err != nil && !errors.Is(err, fs.ErrNotExist) { // dropped since it was listed
			return err
		}
		r.file = file
	}
}

func (r *reader) finishFile(ctx context.Context) error {
	for r.file != nil && ctx.Err() == nil {
		if r.buffer == nil {
			r.buffer = make([]byte, 2*maxFrameData)
		}
		n, err := r.file.ReadAt(r.buffer, r.position)
		if err != nil && !errors.Is(err, io.EOF) {
			return err
		}
		chunks, used := r.decode(r.buffer[:n])
		if used == 0 {
			break
		}
		r.position += int64(used)
		if len(chunks) > 0 {
			if err := r.emit(chunks); err != nil {
				return err
			}
		}
	}
	return ctx.Err()
}

// decode takes the whole frames at the start of data, and joins neighbours.
func (r *reader) decode(data []byte) (chunks []Chunk, used int) {
	for f := range frames(data) {
		s, offset, length := f.stream, f.offset, int64(len(f.data))
		used += headerSize + int(length)
		skip := max(r.from[s], offset) - offset
		if skip >= length {
			continue
		}
		sameStream := len(chunks) > 0 && chunks[len(chunks)-1].Stderr == (s == stderr)
		if !sameStream || r.from[s] != offset {
			chunks = append(chunks, Chunk{Stderr: s == stderr, Offset: offset + skip})
		}
		last := &chunks[len(chunks)-1]
		last.Data = append(last.Data, f.data[skip:]...)
		r.from[s] = offset + length
	}
	return chunks, used
}

// piece is what one frame holds.
type piece struct {
	stream stream
	offset int64
	data   []byte
}

// frames yields the whole frames at the start of data.
func frames(data []byte) iter.Seq[piece] {
	return func(yield func(piece) bool) {
		for len(data) >= headerSize {
			s := stream(data[0])
			offset := int64(binary.BigEndian.Uint64(data[1:]))
			end := headerSize + int64(binary.BigEndian.Uint32(data[9:]))
			if s > stderr || offset < 0 || end > int64(len(data)) {
				return // half written, or torn by a power cut
			}
			if !yield(piece{s, offset, data[headerSize:end]}) {
				return
			}
			data = data[end:]
		}
	}
}
