package batchlog

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// sacctCommand prints all that a replay needs. Times in Unix seconds do not jump with daylight saving.
const sacctCommand = "SLURM_TIME_FORMAT=%s sacct --allusers --allocations --parsable2 --starttime now-30days " +
	"--format JobID,User,Submit,Start,End,Elapsed,Timelimit,NCPUS"

// The columns that can give each fact, the best first.
var (
	idColumns    = []string{"JobID", "JobIDRaw"}
	userColumns  = []string{"User", "UID"}
	limitColumns = []string{"Timelimit", "TimelimitRaw"}
	runColumns   = []string{"ElapsedRaw", "Elapsed"}
	// Slurm often allocates more than was requested, such as whole nodes, and that is what others wait for.
	sizeColumns = []string{"AllocCPUS", "NCPUS", "ReqCPUS"}
)

// sacctHeader has the position of each column, by its name in lower case.
type sacctHeader map[string]int

func splitSacct(line, delimiter string) []string {
	cells := strings.Split(line, delimiter)
	for i, cell := range cells {
		cells[i] = strings.TrimSpace(cell)
	}
	return cells
}

func newSacctHeader(cells []string) sacctHeader {
	header := sacctHeader{}
	for i, name := range cells {
		header[strings.ToLower(name)] = i
	}
	return header
}

// find returns the first of the columns that is there, or "".
func (h sacctHeader) find(columns ...string) (name string, position int) {
	for _, column := range columns {
		if position, ok := h[strings.ToLower(column)]; ok {
			return column, position
		}
	}
	return "", 0
}

func (h sacctHeader) has(columns ...string) bool {
	name, _ := h.find(columns...)
	return name != ""
}

func (h sacctHeader) check() error {
	var missing []string
	for _, columns := range [][]string{idColumns, userColumns, {"Submit"}, limitColumns, sizeColumns} {
		if !h.has(columns...) {
			missing = append(missing, columns[0])
		}
	}
	hasSpan := h.has("Start") && h.has("End")
	if !hasSpan && !h.has(runColumns...) {
		missing = append(missing, "Elapsed")
	}
	if missing != nil {
		return fmt.Errorf("the header lacks %s; to get every column, run: %s", strings.Join(missing, ", "), sacctCommand)
	}
	return nil
}

var notColumnName = regexp.MustCompile(`^\d|[ =]`)

func isSacctHeader(cells []string) bool {
	// A job may be named "submit", and a prompt may list columns after --format, so every cell must be a word.
	hasID := slices.ContainsFunc(cells, func(cell string) bool {
		return strings.EqualFold(cell, "JobID") || strings.EqualFold(cell, "JobIDRaw") || strings.EqualFold(cell, "Submit")
	})
	return hasID && len(cells) > 1 && !slices.ContainsFunc(cells, notColumnName.MatchString)
}

// sacctDelimiter returns what separates the columns, which sacct's --delimiter can change, or "" if
// the text is not from sacct. The header need not be first, since a prompt or a banner may stand above it.
func sacctDelimiter(text string) string {
	const mostLines = 20
	seen := 0
	for line := range strings.Lines(text) {
		isComment := strings.HasPrefix(strings.TrimSpace(line), ";")
		for _, delimiter := range []string{"|", ",", ";", "\t"} {
			if !isComment && isSacctHeader(splitSacct(line, delimiter)) {
				return delimiter
			}
		}
		seen++
		if seen == mostLines {
			break
		}
	}
	return ""
}

func (r *reader) readSacct(delimiter string) error {
	var (
		header sacctHeader
		width  int
		// ran is when the jobs held their processors under Slurm.
		ran []span
	)
	err := r.eachLine(func(text string) error {
		cells := splitSacct(text, delimiter)
		switch {
		case isSacctHeader(cells): // there are several if outputs were joined
			header, width = newSacctHeader(cells), len(cells)
			return header.check()
		case header == nil:
			r.file.Notef(r.line, "this line is above the header, and is skipped")
			return nil
		case len(cells) != width:
			return fmt.Errorf("the header has %d columns, and this line has %d; if a job's name or comment holds %q or a line break, leave that column out of --format", width, len(cells), delimiter)
		}
		held, err := r.readSacctJob(&sacctRow{header: header, cells: cells})
		if held.size > 0 {
			ran = append(ran, held)
		}
		return err
	})
	if err != nil || r.log.processors != 0 || len(r.log.jobs) == 0 {
		return err
	}
	r.log.processors, _ = peak(ran)
	if r.log.processors == 0 || r.log.processors > MaxProcessors {
		return r.file.Errorf(0, "sacct does not give the machine's size, and it cannot be worked out from a Start column; give it with --processors N")
	}
	r.file.Notef(0, "the machine is taken to have %d processors, the most that the log has in use at once; --processors N gives its real size", r.log.processors)
	return nil
}

// readSacctJob adds a row's job, and returns when it held its processors, if the row says.
func (r *reader) readSacctJob(row *sacctRow) (held span, _ error) {
	_, id := row.cell(idColumns...)
	isStep := strings.Contains(id, ".")
	isBlank := strings.Join(row.cells, "") == ""
	if isStep || isBlank {
		return span{}, nil
	}
	j := record{id: id}
	_, j.user = row.cell(userColumns...)
	j.submit = row.instant("Submit")
	j.limit = row.limit()
	j.size = row.size()
	j.run = row.elapsed()
	start, end := row.instant("Start"), row.instant("End")
	if row.err != nil {
		return span{}, row.err
	}
	if j.run == unknown && start != unknown && end != unknown {
		j.run = end - start
	}
	if start != unknown && j.run > 0 && !r.seen[submission{j.id, j.submit}] {
		held = span{start: start, end: start + j.run, size: j.size}
		// When the clocks go back, the sum passes the printed end, and would overlap the next job.
		if end > start {
			held.end = min(held.end, end)
		}
	}
	// The time that such a job has run so far is not its run time.
	_, state := row.cell("State")
	hasNoEnd := row.header.has("End") && end == unknown && (start != unknown || j.run > 0)
	if hasNoEnd || state == "RUNNING" || state == "SUSPENDED" {
		r.log.dropped[stillRunning]++
		return held, nil
	}
	return held, r.add(j)
}
