package batchlog

import (
	"context"
	"encoding/xml"
	"errors"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// logOf takes each job as its submit time, size, run time and limit.
func logOf(processors int, jobs ...[4]int64) *Log {
	log := &Log{processors: processors}
	for i, j := range jobs {
		r := request{user: strconv.Itoa(i % 3), submit: j[0], size: int(j[1]), limit: j[3]}
		log.jobs = append(log.jobs, record{request: r, id: strconv.Itoa(i + 1), run: j[2]})
	}
	return log
}

func mustCompare(t *testing.T, log *Log, noLimits bool, policies ...string) Report {
	t.Helper()
	report, err := log.Compare(t.Context(), Options{Policies: policies, NoLimits: noLimits})
	if err != nil {
		t.Fatal(err)
	}
	return report
}

func TestWhoMayPassTheFirstInLine(t *testing.T) {
	log := logOf(10,
		[4]int64{0, 6, 100, 100},
		[4]int64{1, 9, 50, 50},   // has the reservation at 100, with one processor extra
		[4]int64{2, 2, 10, 99},   // would end in time, but its limit does not say so
		[4]int64{3, 2, 10, 97},   // ends by the reservation
		[4]int64{4, 1, 500, 500}, // takes the extra processor
		[4]int64{5, 1, 500, 500}, // finds none left
	)
	same(t, mustCompare(t, log, false, "easy").Results[0].starts, []int64{0, 100, 150, 3, 4, 150})
	same(t, mustCompare(t, log, true, "easy").Results[0].starts, []int64{0, 100, 150, 150, 4, 150})
	same(t, mustCompare(t, log, false, "fcfs").Results[0].starts, []int64{0, 100, 150, 150, 150, 150})
}

func TestMeasures(t *testing.T) {
	log := logOf(2, [4]int64{1000, 2, 95, 200}, [4]int64{1000, 2, 5, 200}, [4]int64{1180, 1, 20, 200})
	result := mustCompare(t, log, false, "fcfs").Results[0]
	same(t, string(log.ScheduleCSV(result)), "job,start\n1,1000\n2,1095\n3,1180\n")
	result.starts = nil
	same(t, result, Result{Policy: "fcfs", MeanBoundedSlowdown: (1 + 10 + 1) / 3, MeanWait: 95.0 / 3, LongestWait: 95, Use: 55})

	s := schedule{starts: []int64{100, 200}, estimates: []estimate{{0, 0, 110}, {1, 0, 120}, {1, 150, 200}}}
	same(t, s.estimateError(), &EstimateError{Samples: 3, Mean: 30, Median: 10})
}

func randomLog(seed uint64) *Log {
	random := rand.New(rand.NewPCG(seed, 0))
	var jobs [][4]int64
	var now int64
	for range 120 {
		now += 10 * random.Int64N(20)
		run := 10 + 10*random.Int64N(60)
		jobs = append(jobs, [4]int64{now, 1 + random.Int64N(1+random.Int64N(12)), run, run * random.Int64N(4)})
	}
	return logOf(12, jobs...)
}

func TestEveryPolicyPassesTheAuditAndRepeatsItself(t *testing.T) {
	for seed := range uint64(10) {
		log, noLimits := randomLog(seed), seed%2 == 0
		same(t, mustCompare(t, log, noLimits, Policies...), mustCompare(t, log, noLimits, Policies...))
	}
}

// Until the first job of a changed length ends, a policy that sees no run times cannot act otherwise.
func TestNoPolicySeesRunTimes(t *testing.T) {
	for _, policy := range Policies {
		log := randomLog(1)
		before := mustCompare(t, log, false, policy).Results[0].starts
		cut := before[len(before)/2]
		for i := range log.jobs {
			j := &log.jobs[i]
			if before[i]+j.run > cut {
				j.run = max(1, cut+1-before[i])
			}
		}
		after := mustCompare(t, log, false, policy).Results[0].starts
		for i := range before {
			if min(before[i], after[i]) <= cut && before[i] != after[i] {
				t.Errorf("%s starts job %d at %d or %d, by run times that it could not know", policy, i+1, before[i], after[i])
			}
		}
	}
}

func TestTheBacklogFindsWhatAListWould(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	jobs := make([]request, 64)
	b := newBacklog(len(jobs))
	for range 5000 {
		i := random.IntN(len(jobs))
		jobs[i] = request{size: random.IntN(20), limit: 1 + random.Int64N(20)}
		b.remove(i)
		if jobs[i].size > 0 {
			b.add(i, jobs[i])
		}
		free, window := random.IntN(8), random.Int64N(8)
		fits := func(size int, limit int64) bool { return size <= free && limit <= window }
		same(t, b.find(fits), slices.IndexFunc(jobs, func(r request) bool { return r.size > 0 && fits(r.size, r.limit) }))
	}
}

func TestTheAuditCatchesEachFault(t *testing.T) {
	log := logOf(4, [4]int64{10, 3, 20, 20}, [4]int64{10, 2, 20, 20})
	same(t, log.audit([]int64{10, 30}), nil)
	for want, starts := range map[string][]int64{
		"there are 1 starts for 2 jobs":                        {10},
		"job 2 never starts":                                   {10, never},
		"job 1 starts at 9, before it is submitted at 10":      {9, 30},
		"5 processors are in use at 29, and the machine has 4": {10, 29},
	} {
		same(t, log.audit(starts), errors.New(want))
	}
}

func TestAReplayStops(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	_, err := randomLog(1).Compare(ctx, Options{Policies: Policies, Progress: func(float64) { cancel() }})
	same(t, err, context.Canceled)

	long := [4]int64{0, 1, maxSeconds, maxSeconds}
	_, err = logOf(1, long, long).Compare(t.Context(), Options{Policies: Policies})
	if err == nil || !strings.Contains(err.Error(), "the schedule runs past the limit") {
		t.Errorf("a schedule of centuries gives %v", err)
	}
}

func TestTheChartIsXMLWhateverTheLogIsCalled(t *testing.T) {
	report := mustCompare(t, logOf(1, [4]int64{0, 1, 90, 90}, [4]int64{0, 1, 90, 90}), false, "easy")
	var chart struct {
		Texts []string `xml:"text"`
	}
	if err := xml.Unmarshal(report.SVG("<a&b>\x01"), &chart); err != nil {
		t.Fatal(err)
	}
	same(t, strings.Join(chart.Texts[1:], "|"), "<a&b>\ufffd · 2 jobs · 1 processors|Mean bounded slowdown|easy|1.5|Mean wait|easy|45s|"+
		"Longest wait|easy|1.5m|Use|easy|100.0%|Mean estimate error|easy|-")
}
