package supervisor

import (
	"encoding/binary"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"
)

// Output is a series of files, each a series of frames: the stream (1 byte),
// the data's offset in that stream (8), its length (4), and the data. One
// series for both streams keeps their order; the offsets show what is missing.
//
// Each file but the first has, after its first frame, an empty one of the other stream. So
// the last file alone says how long both streams are, which is all that a tail needs.
//
// Where not all can be kept, the first eighth of the files is, for how a job
// began, and the newest of the rest, for how it ended.
const (
	headerSize   = 13
	maxFrameData = 64 << 10
	segmentSize  = 256 << 10
)

type stream byte

const (
	stdout stream = iota
	stderr
)

func segmentPath(dir string, n int) string { return filepath.Join(dir, "output."+strconv.Itoa(n)) }

func segments(dir string) []int {
	entries, _ := os.ReadDir(dir) // a removed instance has no output
	var found []int
	for _, entry := range entries {
		if text, ok := strings.CutPrefix(entry.Name(), "output."); ok {
			if n, err := strconv.Atoi(text); err == nil {
				found = append(found, n)
			}
		}
	}
	slices.Sort(found)
	return found
}

// recorder writes an instance's output. What it cannot keep it drops, and counts:
// a full disk must neither block a job nor break its pipe.
type recorder struct {
	dir         string
	segmentSize int64
	tell        func(event byte)
	pipes       []*os.File
	copies      sync.WaitGroup

	mu      sync.Mutex
	limit   int64
	offsets [2]int64
	lost    int64
	// kept are the files on disk, oldest first. file is the last of them, if it is open.
	kept []segment
	size int64 // of all of them
	file *os.File
	next int // the number of the next file
}

type segment struct {
	number int
	// size is the file's, and data that of the output in it.
	size, data int64
}

// note adds a line of Berth's own to standard error.
func (r *recorder) note(text string) {
	r.write(stderr, append(make([]byte, headerSize), "berth: "+text+"\n"...))
}

// write takes data that has room for a header before it.
func (r *recorder) write(s stream, frame []byte) {
	r.mu.Lock()
	defer r.mu.Unlock()
	data := int64(len(frame) - headerSize)
	frame[0] = byte(s)
	binary.BigEndian.PutUint64(frame[1:], uint64(r.offsets[s]))
	binary.BigEndian.PutUint32(frame[9:], uint32(data))
	r.offsets[s] += data
	if r.file == nil && !r.openSegment() {
		r.lose(data)
		return
	}
	last := &r.kept[len(r.kept)-1]
	if last.size == 0 && last.number > 0 {
		frame = appendEmptyFrame(slices.Clip(frame), stderr-s, r.offsets[stderr-s])
	}
	if _, err := r.file.WriteAt(frame, last.size); err != nil {
		_ = r.file.Truncate(last.size)
		r.lose(data)
		return
	}
	last.size += int64(len(frame))
	last.data += data
	r.size += int64(len(frame))
	if last.size >= r.segmentSize {
		r.file.Close()
		r.file = nil
	}
	r.tell(eventChanged)
}

func appendEmptyFrame(to []byte, s stream, offset int64) []byte {
	to = binary.BigEndian.AppendUint64(append(to, byte(s)), uint64(offset))
	return binary.BigEndian.AppendUint32(to, 0)
}

// openSegment starts the next file, if room can be made for it.
func (r *recorder) openSegment() bool {
	r.trim(r.limit - r.segmentSize)
	d := statDisk(r.dir)
	switch {
	case d.free < d.floor()/2:
		return false
	case d.free < 2*d.floor() && len(r.kept) == 1:
		return false
	case d.free < 2*d.floor() && len(r.kept) > 1, d.crowded() && len(r.kept) > 2:
		r.dropSegment()
	}
	file, err := os.OpenFile(segmentPath(r.dir, r.next), os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return false
	}
	r.file = file
	r.kept = append(r.kept, segment{number: r.next})
	r.next++
	return true
}

// written counts both streams' bytes, but for those that no reader can wait for any more.
func (r *recorder) written() int64 {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.offsets[stdout] + r.offsets[stderr] - r.lost
}

func (r *recorder) setLimit(limit int64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.limit = limit
	r.trim(limit)
}

// trim always leaves the first file and the last.
func (r *recorder) trim(size int64) {
	for r.size > size && len(r.kept) > 2 {
		r.dropSegment()
	}
}

func (r *recorder) dropSegment() {
	at := max(1, len(r.kept)/8)
	dropped := r.kept[at]
	r.kept = slices.Delete(r.kept, at, at+1)
	r.size -= dropped.size
	r.lose(dropped.data)
	_ = os.Remove(segmentPath(r.dir, dropped.number))
}

func (r *recorder) lose(bytes int64) {
	first := r.lost == 0
	r.lost += bytes
	_ = loss{r.lost, r.offsets}.save(r.dir) // there is nowhere left to say that this failed
	if first {
		r.tell(eventLoss)
	}
}

// capture records what is read from a pipe or a terminal as s.
func (r *recorder) capture(s stream, from *os.File) {
	r.pipes = append(r.pipes, from)
	r.copies.Go(func() { copyOutput(from, func(frame []byte) { r.write(s, frame) }) })
}

// copyOutput emits what it reads, with room for a header before it. When a read fails or
// meets its deadline, it takes what is in the pipe then, and no more than a pipe can hold.
func copyOutput(from *os.File, emit func(frame []byte)) {
	frame := make([]byte, headerSize+maxFrameData)
	for {
		n, err := from.Read(frame[headerSize:])
		if err != nil {
			break
		}
		emit(frame[:headerSize+n])
	}
	for left := 1 << 20; left > 0; {
		n := 0
		_ = withDescriptor(from, func(fd int) (err error) { // a failure reads nothing
			n, err = syscall.Read(fd, frame[headerSize:])
			return err
		})
		if n <= 0 {
			return
		}
		emit(frame[:headerSize+n])
		left -= n
	}
}

// close does not wait for the pipes to end: the job may have handed them to a
// process outside its tree, as ssh does to a connection master.
func (r *recorder) close() {
	for _, pipe := range r.pipes {
		_ = pipe.SetReadDeadline(time.Now())
	}
	r.copies.Wait()
	for _, pipe := range r.pipes {
		pipe.Close()
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.file != nil {
		r.file.Close()
	}
}
