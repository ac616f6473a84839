package cluster

import "testing"

func TestAMoveOutsideTheTablePanics(t *testing.T) {
	for _, c := range []struct {
		from, to Phase
		by       actor
		allowed  bool
	}{
		{Waiting, Placed, byScheduler, true},
		{Waiting, Placed, byAgent, false},
		{Running, Ended, byAgent, true},
		{Running, Ended, byScheduler, false},
		{Running, Ended, bySilence, false},
		{Running, Waiting, byOrder, false},
		{Ended, Running, byAgent, false},
	} {
		record := InstanceRecord{Phase: c.from}.writable()
		func() {
			defer func() { _ = recover() }()
			record.enter(c.to, c.by)
		}()
		if moved := record.Phase == c.to; moved != c.allowed {
			t.Errorf("from %s to %s by actor %d: moved is %v", c.from, c.to, c.by, moved)
		}
	}
}
