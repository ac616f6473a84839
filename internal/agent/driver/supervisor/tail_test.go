package supervisor

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestATailIsTheLastLinesAndReadsOnlyTheirFiles(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		dir := t.TempDir()
		recorder := recorder{dir: dir, segmentSize: 80, limit: maxLog, tell: func(byte) {}}
		var text string
		var all []string
		var files []int // that each byte is in
		var offsets [2]int64
		for range rapid.IntRange(0, 20).Draw(r, "writes") {
			s, data := stream(rapid.IntRange(0, 4).Draw(r, "stream")/4), rapid.StringMatching("[a\n]{1,9}").Draw(r, "data")
			recorder.write(s, append(make([]byte, headerSize), data...))
			text += data
			for _, b := range []byte(data) {
				all, files = append(all, fmt.Sprint(s == stderr, offsets[s], b)), append(files, recorder.next-1)
				offsets[s]++
			}
		}
		recorder.close()
		lines, count := slices.Collect(strings.Lines(text)), rapid.IntRange(0, 12).Draw(r, "lines")
		start := len(strings.Join(lines[:max(0, len(lines)-count)], ""))
		last := Last{Lines: count, Bytes: rapid.Int64Range(0, 40).Draw(r, "bytes")}
		if last.Bytes > 0 {
			start = max(start, len(text)-int(last.Bytes))
		}
		// The files before the one with the preceding byte cannot be read.
		for n := 0; start > 0 && n < files[start-1]; n++ {
			if os.Remove(segmentPath(dir, n)) != nil || os.Mkdir(segmentPath(dir, n), 0o700) != nil {
				r.Fatal("cannot spoil a file")
			}
		}
		var got []string
		var next [2]int64
		_, err := (&Process{dir: dir}).Tail(t.Context(), last, false, func(batch []Chunk) error {
			for _, c := range batch {
				s := map[bool]stream{true: stderr}[c.Stderr]
				if len(c.Data) > 0 && c.Offset != next[s] {
					r.Errorf("a chunk starts at %d, and not %d", c.Offset, next[s])
				}
				next[s] = c.Offset + int64(len(c.Data))
				for i, b := range c.Data {
					got = append(got, fmt.Sprint(c.Stderr, c.Offset+int64(i), b))
				}
			}
			return nil
		})
		if err != nil || !slices.Equal(got, all[start:]) || next != offsets {
			r.Fatalf("got %v up to %v, %v; want %v up to %v", got, next, err, all[start:], offsets)
		}
	})
}
