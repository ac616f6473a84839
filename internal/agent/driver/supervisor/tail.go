package supervisor

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io/fs"
	"math"
	"os"
	"slices"
)

// Last is how much of the end of an output is wanted: so many Lines, cut to their last Bytes unless that is 0.
type Last struct {
	Lines int
	Bytes int64
}

// Tail is Output from the start of the last so many lines, of both streams together. It
// reads only the files that hold them. Its first batch is two empty chunks, which say
// where standard output and standard error start.
func (p *Process) Tail(ctx context.Context, last Last, follow bool, emit func([]Chunk) error) (missing int64, err error) {
	t, err := findTail(ctx, p.dir, last)
	if err != nil {
		return 0, err
	}
	if err := emit([]Chunk{{Offset: t.from[stdout]}, {Stderr: true, Offset: t.from[stderr]}}); err != nil {
		return 0, err
	}
	return p.read(ctx, &reader{dir: p.dir, segment: t.segment - 1, from: t.from, emit: emit}, follow)
}

// tail is a search backwards through the frames, for the place where the last lines start.
type tail struct {
	// lines counts those still to be found. begun is set once the last byte has been looked at.
	lines        int
	begun, found bool
	// room counts the bytes that may yet be taken.
	room int64
	// from has each stream's offset at the place, if it is known. segment is the file that the place is in.
	from    [2]int64
	known   [2]bool
	segment int
}

func findTail(ctx context.Context, dir string, last Last) (tail, error) {
	t := tail{lines: last.Lines, room: cmp.Or(last.Bytes, math.MaxInt64), found: last.Lines <= 0}
	for _, number := range slices.Backward(segments(dir)) {
		data, err := os.ReadFile(segmentPath(dir, number))
		if err != nil && !errors.Is(err, fs.ErrNotExist) { // dropped since it was listed
			return t, err
		}
		if !t.found || !t.known[stdout] && !t.known[stderr] {
			t.segment = number
		}
		for _, f := range slices.Backward(slices.Collect(frames(data))) {
			t.take(f)
		}
		if t.found && t.known[stdout] && t.known[stderr] || ctx.Err() != nil {
			break
		}
	}
	return t, ctx.Err()
}

// take looks at the frame before all that it has seen.
func (t *tail) take(f piece) {
	start := len(f.data)
	switch {
	case !t.found:
		start = t.countLines(f.data)
		t.room -= int64(len(f.data) - start)
		if t.room <= 0 {
			start, t.found = start+int(-t.room), true
		}
	case t.known[f.stream]:
		return
	}
	t.from[f.stream], t.known[f.stream] = f.offset+int64(start), true
}

// countLines returns where in data the tail starts, or 0 if it starts no later.
func (t *tail) countLines(data []byte) int {
	if !t.begun && len(data) > 0 {
		t.begun, data = true, data[:len(data)-1] // a newline at the very end starts no line
	}
	for at := bytes.LastIndexByte(data, '\n'); at >= 0; at = bytes.LastIndexByte(data[:at], '\n') {
		t.lines--
		if t.lines == 0 {
			t.found = true
			return at + 1
		}
	}
	return 0
}
