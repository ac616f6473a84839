package store

import (
	"fmt"
	"math/rand/v2"
	"testing"
)

// sample is about as large and as repetitive as an instance's record.
func sample(i int) record {
	return record{fmt.Sprintf("c/i/%012d", i), fmt.Appendf(nil, "job-%d node-%05d RUNNING %x %x devices gpu:0,1 placed because of rack r%d and zone a", i/8, i%50_000, rand.Uint64(), rand.Uint64(), i%400)}
}

// BenchmarkCommit keeps the latest 100,000 records, so merges and compaction are part of the cost.
func BenchmarkCommit(b *testing.B) {
	for _, size := range []int{1, 100, 10_000} {
		b.Run(fmt.Sprint(size, " records"), func(b *testing.B) {
			s := open(b, Config{Dir: b.TempDir()})
			w, n := lead(b, s, nil), 0
			for b.Loop() {
				var batch Batch
				for range size {
					r := sample(n)
					batch.Put(r.key, r.value)
					batch.Put(fmt.Sprintf("c/i/%012d", n-100_000), nil)
					n++
				}
				must(b, w.Commit(&batch))
			}
			b.ReportMetric(float64(n)/b.Elapsed().Seconds(), "records/s")
			b.ReportMetric(float64(s.etcd.Server.Backend().Size())/(1<<20), "db-MiB")
		})
	}
}

// BenchmarkRestart opens, wins and loads.
func BenchmarkRestart(b *testing.B) {
	for _, size := range []int{0, 550_000} {
		b.Run(fmt.Sprint(size, " records"), func(b *testing.B) {
			config := Config{Dir: b.TempDir()}
			s := open(b, config)
			w := lead(b, s, nil)
			for from := 0; from < size; from += 1000 {
				var records []record
				for i := range 1000 {
					records = append(records, sample(from+i))
				}
				must(b, w.Commit(batchOf(records)))
			}
			for b.Loop() {
				b.StopTimer()
				w.Resign()
				s.Close()
				b.StartTimer()
				s = open(b, config)
				w = campaign(b, s)
				n := 0
				if must(b, w.Load(func(string, []byte) error { n++; return nil })); n != size {
					b.Fatalf("loaded %d records", n)
				}
			}
		})
	}
}
