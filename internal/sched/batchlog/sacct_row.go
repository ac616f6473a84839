package batchlog

import (
	"cmp"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// sacctRow reads the cells of one line, and keeps the first error. A value
// is unknown if its column is missing, or if Slurm has none to print.
type sacctRow struct {
	header sacctHeader
	cells  []string
	err    error
}

// cell returns the first of the columns that the header has, and its text.
func (r *sacctRow) cell(columns ...string) (column, text string) {
	column, position := r.header.find(columns...)
	if column == "" {
		return "", ""
	}
	return column, r.cells[position]
}

func isUnknown(text string) bool {
	switch strings.ToLower(text) {
	case "", "unknown", "none", "invalid":
		return true
	}
	return false
}

func (r *sacctRow) refuse(column, text, want string) int64 {
	r.err = cmp.Or(r.err, fmt.Errorf("%s: %.40q is not %s", column, text, want))
	return unknown
}

// instant gives Unix seconds. Slurm prints no time zone, so a date is read as UTC.
func (r *sacctRow) instant(column string) int64 {
	_, text := r.cell(column)
	if isUnknown(text) {
		return unknown
	}
	seconds, err := strconv.ParseInt(text, 10, 64)
	if err != nil {
		var date time.Time
		date, err = time.Parse("2006-01-02T15:04:05", strings.Replace(text, " ", "T", 1))
		seconds = date.Unix()
	}
	if err != nil || seconds < 0 || seconds > maxSeconds {
		return r.refuse(column, text, "a time such as 2025-03-31T14:05:00; run sacct with SLURM_TIME_FORMAT=%s")
	}
	return seconds
}

func (r *sacctRow) elapsed() int64 {
	column, text := r.cell(runColumns...)
	if column == "ElapsedRaw" {
		return r.count(column, text, "seconds", 1)
	}
	return r.duration(column, text)
}

// limit is 0 for a job that asked for as long as it could have.
func (r *sacctRow) limit() int64 {
	column, text := r.cell(limitColumns...)
	switch {
	case strings.EqualFold(text, "UNLIMITED") || strings.EqualFold(text, "Partition_Limit"):
		return 0
	case column == "TimelimitRaw":
		return cmp.Or(r.count(column, text, "minutes", 60), unknown)
	}
	return cmp.Or(r.duration(column, text), unknown)
}

// count gives the seconds in a whole number of units.
func (r *sacctRow) count(column, text, unit string, unitSeconds int64) int64 {
	if isUnknown(text) {
		return unknown
	}
	count, err := strconv.ParseInt(text, 10, 64)
	if err != nil || count < 0 || count > maxSeconds/unitSeconds {
		return r.refuse(column, text, fmt.Sprintf("a whole number of %s up to %d", unit, maxSeconds/unitSeconds))
	}
	return count * unitSeconds
}

// slurmDuration is [[D-]HH:]MM:SS. The counts of digits keep it below maxSeconds.
var slurmDuration = regexp.MustCompile(`^(?:(?:(\d{1,4})-)?(\d{1,5}):)?(\d\d?):(\d\d)$`)

func (r *sacctRow) duration(column, text string) (seconds int64) {
	if isUnknown(text) {
		return unknown
	}
	match := slurmDuration.FindStringSubmatch(text)
	if match == nil {
		return r.refuse(column, text, "a duration such as 01:30:00 or 2-12:00:00")
	}
	for i, unit := range []int64{86400, 3600, 60, 1} {
		count, _ := strconv.ParseInt(match[i+1], 10, 64) // a part that is left out is 0
		seconds += count * unit
	}
	return seconds
}

// slurmCount is a whole number, or one that Slurm has shortened: 1K is 1,024, and 1.50K is 1,536.
var slurmCount = regexp.MustCompile(`^(?:(\d+)|(\d+(?:\.\d+)?)([KM]))$`)

var countUnits = map[string]float64{"": 1, "K": 1 << 10, "M": 1 << 20}

func (r *sacctRow) size() int {
	for _, column := range sizeColumns {
		_, text := r.cell(column)
		if isUnknown(text) || text == "0" {
			continue
		}
		match := slurmCount.FindStringSubmatch(text)
		if match == nil {
			return int(r.refuse(column, text, "a count of processors such as 64 or 2K"))
		}
		number, _ := strconv.ParseFloat(match[1]+match[2], 64) // too many digits give infinity
		count := math.Round(number * countUnits[match[3]])
		if count > MaxProcessors {
			return int(r.refuse(column, text, fmt.Sprintf("within the limit of %d processors", MaxProcessors)))
		}
		return int(count)
	}
	return unknown
}
