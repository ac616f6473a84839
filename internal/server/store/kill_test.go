package store

import (
	"bufio"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"strconv"
	"testing"
)

const victimDir = "BERTH_TEST_VICTIM_DIR"

// generation rewrites every record. Some need parts, and together they keep merges going.
func generation(n uint64) []record {
	padding := make([]byte, 400<<10)
	_, _ = rand.NewChaCha8([32]byte{}).Read(padding)
	records := []record{{"padding", padding[:n%5*100<<10]}}
	for i := range 100 {
		records = append(records, record{fmt.Sprint("k", i), strconv.AppendUint(nil, n, 10)})
	}
	return records
}

func TestKillMinus9LosesNoCommitAndLeavesNoneHalfDone(t *testing.T) {
	if dir := os.Getenv(victimDir); dir != "" {
		w := campaign(t, open(t, Config{Dir: dir}))
		must(t, w.Load(func(string, []byte) error { return nil }))
		for range 2000 {
			must(t, w.Commit(batchOf(generation(w.Revision()+1))))
			fmt.Println(w.Revision())
		}
		return
	}
	dir := t.TempDir()
	for _, commits := range []int{1, 11, 23} {
		victim := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
		victim.Env = append(os.Environ(), victimDir+"="+dir)
		out, err := victim.StdoutPipe()
		must(t, err)
		must(t, victim.Start())
		var acknowledged uint64
		for lines, n := bufio.NewScanner(out), 1; lines.Scan(); n++ {
			acknowledged, err = strconv.ParseUint(lines.Text(), 10, 64)
			if n == commits || err != nil {
				must(t, victim.Process.Kill())
			}
			must(t, err)
		}
		_ = victim.Wait()

		s := open(t, Config{Dir: dir})
		w := campaign(t, s)
		must(t, w.Load(func(string, []byte) error { return nil }))
		if w.Revision() < max(acknowledged, 1) {
			t.Fatalf("revision %d after %d was acknowledged", w.Revision(), acknowledged)
		}
		want := model{}
		for _, r := range generation(w.Revision()) {
			want[r.key] = r.value
		}
		want.check(t, w)
		w.Resign()
		s.Close()
	}
}
