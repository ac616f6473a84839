package batchlog

import (
	"bufio"
	"cmp"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/berth/berth/internal/files"
)

const (
	// MaxProcessors is the largest machine.
	MaxProcessors = 100_000_000
	maxJobs       = 2_000_000
	// maxSeconds bounds every time and duration, so that the sum of two fits a time.Duration.
	maxSeconds = 1 << 32
)

// Log is a machine, and the jobs that were submitted to it.
type Log struct {
	// Notes say what reading had to assume.
	Notes []string

	processors int
	// jobs are in order of submission, and each fits the machine.
	jobs []record
	// dropped counts the jobs that are left out, by reason.
	dropped map[string]int
}

// request is what a scheduler may know of a job. Times are in seconds.
type request struct {
	user   string
	submit int64
	// limit is the time that it asked for, or 0 if it may run for ever.
	limit int64
	// size counts processors.
	size int
}

// record is a job as the log has it.
type record struct {
	request
	id  string
	run int64
}

// The reasons to drop a job. One that has several is counted under the first.
const (
	noSubmitTime = "no submit time"
	stillRunning = "still running"
	noRunTime    = "no run time"
	noRequest    = "no requested time"
	noSize       = "no size"
	repeated     = "listed twice"
	tooWide      = "wider than the machine"
)

// unknown stands for a number that the log does not give.
const unknown = -1

// Read reads a log in either format, plain or packed with gzip. If processors is
// not 0, it replaces the machine's size. Errors are of type *files.Error.
func Read(name string, source io.Reader, processors int) (*Log, error) {
	file, err := unpack(name, source)
	if err != nil {
		return nil, err
	}
	r := &reader{file: file, seen: map[submission]bool{}, log: &Log{processors: processors, dropped: map[string]int{}}}
	delimiter := sacctDelimiter(file.Text)
	if delimiter != "" {
		err = r.readSacct(delimiter)
	} else {
		err = r.readSWF()
	}
	if err != nil {
		return nil, err
	}
	return r.finish()
}

func unpack(name string, source io.Reader) (*files.File, error) {
	buffered := bufio.NewReader(source)
	magic, err := buffered.Peek(2)
	if err != nil || string(magic) != "\x1f\x8b" {
		return files.Read(name, buffered)
	}
	damaged := &files.Error{File: name, Err: errors.New("the gzip file is damaged or cut short; fetch or pack it again")}
	unpacked, err := gzip.NewReader(buffered)
	if err != nil {
		return nil, damaged
	}
	file, err := files.Read(name, unpacked)
	if errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, gzip.ErrChecksum) {
		return nil, damaged
	}
	return file, err
}

// submission identifies a job. An id alone does not, since Slurm keeps it when a job is queued again.
type submission struct {
	id string
	at int64
}

// reader holds what the two formats share: the rules for which jobs count.
type reader struct {
	file *files.File
	// line is the number of the one being read.
	line int
	log  *Log
	seen map[submission]bool
}

// eachLine calls read with each line that is not blank, and gives its error a place.
func (r *reader) eachLine(read func(text string) error) error {
	for text := range strings.Lines(r.file.Text) {
		r.line++
		text = strings.Trim(text, " \n") // a tab may set off an empty cell
		if strings.TrimSpace(text) == "" {
			continue
		}
		if err := read(text); err != nil {
			return r.file.Wrap(r.line, err)
		}
	}
	return nil
}

// add keeps a job, or counts why it is dropped.
func (r *reader) add(j record) error {
	key := submission{j.id, j.submit}
	switch {
	case j.submit < 0:
		r.log.dropped[noSubmitTime]++
	case j.run <= 0:
		r.log.dropped[noRunTime]++
	case j.limit < 0:
		r.log.dropped[noRequest]++
	case j.size <= 0:
		r.log.dropped[noSize]++
	case r.seen[key]:
		r.log.dropped[repeated]++
	case len(r.log.jobs) == maxJobs:
		return fmt.Errorf("there are more jobs than the limit of %d; replay a shorter period", maxJobs)
	default:
		if j.limit > 0 {
			j.run = min(j.run, j.limit)
		}
		r.seen[key] = true
		r.log.jobs = append(r.log.jobs, j)
	}
	return nil
}

func (r *reader) finish() (*Log, error) {
	log := r.log
	listed := len(log.jobs)
	log.jobs = slices.DeleteFunc(log.jobs, func(j record) bool { return j.size > log.processors })
	if len(log.jobs) < listed {
		log.dropped[tooWide] = listed - len(log.jobs)
	}
	switch {
	case len(log.jobs) > 0:
	case len(log.dropped) > 0:
		return nil, r.file.Errorf(0, "every job is dropped, so there is nothing to replay: %s", DescribeDropped(log.dropped))
	default:
		return nil, r.file.Errorf(0, "there are no jobs; give a log in the Standard Workload Format, or the output of %s", sacctCommand)
	}
	slices.SortStableFunc(log.jobs, func(a, b record) int { return cmp.Compare(a.submit, b.submit) })
	log.Notes = r.file.Notes
	return log, nil
}

// DescribeDropped gives "no run time (17), no size (2)".
func DescribeDropped(dropped map[string]int) string {
	var parts []string
	for _, reason := range slices.Sorted(maps.Keys(dropped)) {
		parts = append(parts, fmt.Sprintf("%s (%d)", reason, dropped[reason]))
	}
	return strings.Join(parts, ", ")
}
