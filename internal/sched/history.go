package sched

import (
	"cmp"
	"fmt"
	"hash/fnv"
	"math"
	"path"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/berth/berth/internal/sched/compact"
	"github.com/berth/berth/internal/sched/placement"
	"github.com/berth/berth/job"
)

const (
	// An account remembers its last mostRuns runs, but only mostAlike of one script and
	// size, or a sweep would wipe out the rest.
	mostRuns, mostAlike = 24, 8
	// unknownRun is how long work is taken to run if nothing is known of it.
	unknownRun = time.Hour
)

// Run is how long one instance, or one gang, took.
type Run struct {
	// Program and Size are hashes, and Script is that of [scriptOf].
	Program, Size uint32
	Script        uint8
	Limit, Took   time.Duration
}

// history is an account's latest runs, oldest first. The list is replaced and never changed.
type history struct {
	runs []Run
	// shortest is no more than any guess, or 0 if there are no runs.
	shortest time.Duration
	version  int
}

func (h *history) set(runs []Run) {
	h.runs, h.shortest = runs, 0
	h.version++
	if len(runs) > 0 {
		h.shortest = slices.MinFunc(runs, func(a, b Run) int { return cmp.Compare(a.Took, b.Took) }).Took
	}
}

// estimate is what an account's history says of one of its groups.
type estimate struct {
	like    Run // but for Took
	version int
	// typical is the likeliest run time. guess is one that it will seldom exceed, or 0 if its program has never run.
	typical, guess time.Duration
	// length is what order goes by. Limits are loose and histories often wrong, so it lies between the two.
	length float64
}

func hash(text string) uint32 {
	h := fnv.New32a()
	h.Write([]byte(text))
	return h.Sum32()
}

// scriptOf tells apart the uses of one program, such as python or make, or is 0. It hashes the first argument
// that looks like a file or a dotted module, or else the first that is a word. One byte keeps a sweep over
// many files in few equivalence classes. Arguments are secret, but a history is one owner's, so nobody else can try a guess.
func scriptOf(command []string) uint8 {
	const mostWords = 16
	startsWithLetter := func(text string) bool {
		first, _ := utf8.DecodeRuneInString(text)
		return unicode.IsLetter(first)
	}
	// A whole command line may be one argument, as it is for a shell.
	var words []string
	for _, argument := range command[:min(len(command), mostWords)] {
		for word := range strings.FieldsSeq(argument) {
			if len(words) == mostWords {
				break
			}
			words = append(words, word)
		}
	}
	script := ""
	for _, word := range words[min(1, len(words)):] {
		if word[0] == '-' || strings.Contains(word, "=") {
			continue
		}
		name := path.Base(word)
		if startsWithLetter(strings.TrimPrefix(path.Ext(name), ".")) {
			script = name
			break
		}
		if script == "" && startsWithLetter(name) {
			script = name
		}
	}
	if script == "" {
		return 0
	}
	return uint8(1 + hash(script)%math.MaxUint8)
}

func runLike(spec *compact.Job) Run {
	need, count := spec.Request(), 1
	if spec.IsGang() {
		count = spec.Count
	}
	size := hash(fmt.Sprint(need.CPU, need.Memory, need.GPU, len(need.Named), count))
	return Run{Program: hash(spec.Program()), Script: scriptOf(spec.Command), Size: size, Limit: spec.TimeLimit}
}

// Learn tells the scheduler that one of g's instances, or its gang, has run to its own end. A trial teaches nothing.
func (s *Scheduler[T]) Learn(g *Group[T], took time.Duration) {
	if s.journal.InTrial() || g.Request.IsLasting() {
		return
	}
	run := g.estimated().like
	run.Took = max(took, time.Millisecond)
	old := g.account.history.runs
	runs := append(make([]Run, 0, len(old)+1), old...)
	isAlike := func(r Run) bool { return r.Program == run.Program && r.Size == run.Size }
	isSame := func(r Run) bool { return isAlike(r) && r.Script == run.Script }
	oldest := -1
	switch {
	case len(latest(runs, mostAlike, isSame)) == mostAlike:
		oldest = slices.IndexFunc(runs, isSame)
	case len(runs) < mostRuns:
	case len(latest(runs, mostAlike, isAlike)) == mostAlike: // it may be a sweep over files
		oldest = slices.IndexFunc(runs, isAlike)
	default:
		oldest = 0
	}
	if oldest >= 0 {
		runs = slices.Delete(runs, oldest, oldest+1)
	}
	g.account.history.set(append(runs, run))
	s.noteChanged(g.account)
	s.learned++
}

// latest lists how long the last few runs that pass a test took.
func latest(runs []Run, most int, test func(Run) bool) (took []time.Duration) {
	for _, r := range slices.Backward(runs) {
		if len(took) < most && test(r) {
			took = append(took, r.Took)
		}
	}
	return took
}

func (g *Group[T]) estimated() *estimate {
	if g.estimate == nil {
		g.estimate = &estimate{like: runLike(g.spec()), version: -1}
	}
	if g.estimate.version != g.account.history.version {
		g.estimate.update(&g.account.history)
	}
	return g.estimate
}

func (e *estimate) update(h *history) {
	like := e.like
	sameScript := func(r Run) bool { return r.Program == like.Program && r.Script == like.Script }
	sameProgram := sameScript
	if !slices.ContainsFunc(h.runs, sameScript) {
		sameProgram = func(r Run) bool { return r.Program == like.Program }
	}
	sameLimit := func(r Run) bool { return sameProgram(r) && r.Limit == like.Limit }
	sameSize := func(r Run) bool { return sameProgram(r) && r.Size == like.Size }
	sameBoth := func(r Run) bool { return sameLimit(r) && sameSize(r) }

	e.version, e.typical = h.version, cmp.Or(like.Limit, unknownRun)
	for _, test := range [...]func(Run) bool{sameBoth, sameLimit, sameProgram} {
		took := latest(h.runs, 2, test)
		if len(took) > 0 {
			e.typical = (took[0] + took[len(took)-1]) / 2
			break
		}
	}
	e.length = e.typical.Seconds()
	if like.Limit > 0 {
		e.typical = min(e.typical, like.Limit)
		e.length = math.Sqrt(e.typical.Seconds() * like.Limit.Seconds())
		return
	}
	// Twice the longest of several runs, and not their mean: on real logs, a mean lets so
	// many long jobs into reserved room that it is worse than never guessing.
	took := latest(h.runs, mostAlike, sameSize)
	if len(took) < 2 {
		took = latest(h.runs, mostRuns, sameProgram)
	}
	if len(took) > 0 {
		longest := slices.Max(took)
		e.length, e.guess = longest.Seconds(), 2*longest
	}
}

// lifetime is the longest that one of g's instances can hold its room, or 0 if it has no time limit.
func (g *Group[T]) lifetime() time.Duration {
	if g.spec().TimeLimit == 0 {
		return 0
	}
	return time.Duration(after(int64(g.spec().TimeLimit), g.grace()))
}

func (g *Group[T]) grace() time.Duration {
	if g.spec().Hold {
		return 0
	}
	return cmp.Or(g.spec().StopGrace, job.DefaultStopGrace)
}

// after adds to a time, and stops short of Never.
func after(at int64, d time.Duration) int64 { return at + min(int64(d), placement.Never-1-at) }

// latestEnd is when a placed instance will very probably be gone, and surely if it has a time limit.
func (s *Scheduler[T]) latestEnd(a *placement.Allocation) placement.End {
	g := groupOf[T](a.Request())
	switch {
	case g == nil || g.Request.IsLasting():
		return placement.End{At: placement.Never}
	case g.spec().TimeLimit > 0:
		return placement.End{At: max(s.now+1, after(s.startOf(a), g.lifetime())), Sure: true}
	}
	return placement.End{At: s.endAfter(a, cmp.Or(g.estimated().guess, unknownRun))}
}

// endAfter is the end of an instance that was expected to run for a time. Work
// that has run for long tends to go on for as long again, whatever was expected.
func (s *Scheduler[T]) endAfter(a *placement.Allocation, expected time.Duration) int64 {
	ran := time.Duration(s.now - a.Since)
	return after(s.now, max(expected-ran, ran, 1))
}
