package store

import (
	"fmt"
	"math/rand/v2"
	"testing"
)

// The history has runs of new keys and of deletions, so that chunks split, shrink
// and join, and records that need parts. Merges are cut short at any write.
func TestNoHistoryOfCommitsMergesAndCrashesLosesARecord(t *testing.T) {
	for seed := range uint64(2) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 0))
			s, m := open(t, Config{Dir: t.TempDir()}), model{}
			kv := injectFaults(s)
			w := lead(t, s, m)
			for range 40 {
				var records []record
				from, stride, deletes := random.IntN(400), 1+random.IntN(3), random.IntN(3) == 0
				for i := range random.IntN(150) {
					r := record{key: fmt.Sprintf("k%03d", (from+i*stride)%400)}
					if !deletes {
						r.value = noise(random.IntN(8000))
						if random.IntN(200) == 0 {
							r.value = noise(partSize + random.IntN(partSize))
						}
					}
					records = append(records, r)
				}
				must(t, m.commit(w, records...))
				switch random.IntN(3) {
				case 0:
					must(t, w.merge(t.Context()))
					m.check(t, w)
				case 1:
					kv.set(crashAfter(random.IntN(8)))
					_ = w.merge(t.Context())
					w.Resign()
					kv.set(nil)
					w = lead(t, s, m)
				}
			}
			m.check(t, w)

			var all []record
			for key := range m {
				all = append(all, record{key: key})
			}
			must(t, m.commit(w, all...))
			must(t, w.merge(t.Context()))
			if left := count(t, s, logKeys) + count(t, s, baseKeys) + count(t, s, partKeys); left != 0 {
				t.Errorf("%d keys are left in etcd with no record", left)
			}
		})
	}
}

func TestAMergeRewritesOnlyTheChunksThatChanged(t *testing.T) {
	s, m := open(t, Config{Dir: t.TempDir()}), model{}
	kv := injectFaults(s)
	w := lead(t, s, m)
	var records []record
	for i := range 1000 {
		records = append(records, record{fmt.Sprintf("k%03d", i), noise(1500)})
	}
	must(t, m.commit(w, records...))
	must(t, w.merge(t.Context()))
	must(t, m.commit(w, record{"k500", noise(1499)}, record{"k100, which never was", nil}))
	kv.set(crashAfter(2)) // one chunk, and the end of the log
	must(t, w.merge(t.Context()))
	if m.check(t, w); count(t, s, baseKeys) < 10 {
		t.Error("the base is too small to show anything")
	}
}

// The log is sorted by the first bytes of its keys, and only where those tie by the rest.
func TestKeysThatStartAlikeStayApartAndInOrder(t *testing.T) {
	keys := []string{"a", "a\x00", "a\x00\x00", "a\x01", "c/i/1234", "c/i/12345", "c/i/12345/1", "c/i/12346", "\xff"}
	s, m := open(t, Config{Dir: t.TempDir()}), model{}
	w := lead(t, s, nil)
	dice := rand.New(rand.NewPCG(1, 2))
	for step := range 60 {
		var records []record
		for i := range 5 {
			r := record{key: keys[dice.IntN(len(keys))]}
			if dice.IntN(4) > 0 {
				r.value = fmt.Append(nil, step, i)
			}
			records = append(records, r)
		}
		must(t, m.commit(w, records...))
		if dice.IntN(5) == 0 {
			must(t, w.merge(t.Context()))
		}
		m.check(t, w)
	}
}
