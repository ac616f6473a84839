package supervisor

import "testing"

func TestWrittenBudgetYieldsToAShortDisk(t *testing.T) {
	const gib = 1 << 30
	for _, c := range []struct{ free, taken, want int64 }{
		{free: 60 * gib, taken: 30 * gib, want: 25 * gib},
		{free: 1 * gib, taken: 10 * gib, want: 9 * gib},
		{free: 0, taken: 1 << 20, want: gib / 4},
	} {
		if got := (disk{size: 100 * gib, free: c.free}).writtenBudget(c.taken); got != c.want {
			t.Errorf("%+v: got %d", c, got)
		}
	}
}
