package supervisor

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"
)

func TestFollowGetsOutputWhileTheJobRuns(t *testing.T) {
	wait, release := gate(t)
	p := start(t, shell("printf one; "+wait+`; printf '\377\000two' >&2`))
	var got []Chunk
	_, err := p.Output(t.Context(), Offsets{}, true, func(batch []Chunk) error {
		got = append(got, batch...)
		release()
		return nil
	})
	if diff := cmp.Diff([]Chunk{{Data: []byte("one")}, {Stderr: true, Data: []byte("\xff\x00two")}}, got); err != nil || diff != "" {
		t.Errorf("%v\n%s", err, diff)
	}
}

func TestFollowEndsWithItsContext(t *testing.T) {
	p := start(t, shell("echo up; exec sleep 600"))
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	if _, err := p.Output(ctx, Offsets{}, true, func([]Chunk) error { cancel(); return nil }); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestNoOutputIsLostAcrossFiles(t *testing.T) {
	table := open(t, t.TempDir())
	table.segment = 400 << 10
	p := table.Start("1", shell("seq 150000 >&2 & seq 150000; wait"))
	var want strings.Builder
	for i := range 150000 {
		fmt.Fprintln(&want, i+1)
	}
	if stdout, stderr := join(chunks(t, p, Offsets{}, true)); stdout != want.String() || stderr != want.String() {
		t.Errorf("got %d and %d bytes, want %d of each in order", len(stdout), len(stderr), want.Len())
	}
	if n := len(segments(p.dir)); n < 4 {
		t.Errorf("only %d files were used", n)
	}
}

func TestOutputIsBoundedAndKeepsBothEnds(t *testing.T) {
	table := open(t, t.TempDir())
	table.logBudget = minLog
	p := table.Start("1", shell("echo first; head -c 5000000 /dev/zero; echo last"))
	wantExit(t, p, 0)
	if most := int64(minLog + headerSize + maxFrameData); p.Size() > most || p.Size() < table.segment {
		t.Errorf("output takes %d bytes, want up to %d", p.Size(), most)
	}
	all := chunks(t, p, Offsets{}, false)
	stdout, _ := join(all)
	last := all[len(all)-1]
	if !strings.HasPrefix(stdout, "first\n") || !strings.HasSuffix(stdout, "last\n") || last.Offset+int64(len(last.Data)) != 5000011 {
		t.Errorf("kept %d bytes, the last %d from offset %d", len(stdout), len(last.Data), last.Offset)
	}
	if lost := p.Status().LostOutput; lost != 5000011-int64(len(stdout)) {
		t.Errorf("%d bytes are kept, and %d are said to be lost", len(stdout), lost)
	}
}

func TestLossShowsWhileTheJobRunsAndAtTheEndOfAStream(t *testing.T) {
	table := open(t, t.TempDir())
	table.logBudget = minLog
	p := table.Start("1", shell("head -c 1000000 /dev/zero; echo warning >&2; head -c 4000000 /dev/zero; exec sleep 600"))
	eventually(t, "all of standard error is reported lost", func() bool {
		missing, err := p.Output(t.Context(), Offsets{Stdout: 5000000}, false, func([]Chunk) error { return nil })
		return err == nil && missing == int64(len("warning\n"))
	})
	eventually(t, "the status shows a loss", func() bool { return p.Status().LostOutput > 0 })
}

func TestLiveLogsShareTheNodesBudget(t *testing.T) {
	table := open(t, t.TempDir())
	table.logBudget = 8 << 20
	onDisk := func() (size int64) {
		for _, p := range table.All() {
			for _, n := range segments(p.dir) {
				if info, err := os.Stat(segmentPath(p.dir, n)); err == nil {
					size += info.Size()
				}
			}
		}
		return size
	}
	for i := range 4 {
		p := table.Start(fmt.Sprint(i), shell("head -c 7000000 /dev/zero; echo done; exec sleep 600"))
		eventually(t, "it has written everything", func() bool {
			stdout, _ := join(chunks(t, p, Offsets{Stdout: 7000000}, false))
			return stdout == "done\n"
		})
		if lost := p.Status().LostOutput; i == 0 && lost > 0 {
			t.Errorf("alone, and within the budget, it lost %d bytes", lost)
		}
		eventually(t, "those that came earlier have given way", func() bool { return onDisk() <= table.logBudget+4*maxFrameData })
	}
}

func TestReadingFromAnyOffsetsKeepsTheOrder(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		dir := t.TempDir()
		from := [2]int64{rapid.Int64Range(0, 60).Draw(r, "stdout"), rapid.Int64Range(0, 60).Draw(r, "stderr")}
		recorder := recorder{dir: dir, segmentSize: 100, limit: maxLog, tell: func(byte) {}}
		var want, got []string
		var offsets [2]int64
		for range rapid.IntRange(0, 20).Draw(r, "writes") {
			s, data := stream(rapid.IntRange(0, 1).Draw(r, "stream")), rapid.SliceOfN(rapid.Byte(), 1, 20).Draw(r, "data")
			recorder.write(s, append(make([]byte, headerSize), data...))
			for _, b := range data {
				if offsets[s] >= from[s] {
					want = append(want, fmt.Sprint(s == stderr, offsets[s], b))
				}
				offsets[s]++
			}
		}
		if recorder.file != nil { // as a supervisor that is killed in a write leaves it
			torn := []byte{0, 0, 0, 0, 0, 0, 0, 9, 9, 0, 0, 0, 5, 'x'}[:rapid.IntRange(0, 14).Draw(r, "torn")]
			if _, err := recorder.file.WriteAt(torn, recorder.kept[len(recorder.kept)-1].size); err != nil {
				r.Fatal(err)
			}
		}
		recorder.close()
		for _, c := range chunks(t, &Process{dir: dir}, Offsets{from[0], from[1]}, false) {
			for i, b := range c.Data {
				got = append(got, fmt.Sprint(c.Stderr, c.Offset+int64(i), b))
			}
		}
		if diff := cmp.Diff(want, got); diff != "" {
			r.Fatal(diff)
		}
	})
}
