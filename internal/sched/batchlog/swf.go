package batchlog

import (
	"cmp"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
)

// The fields of the Standard Workload Format that a replay uses, counted from 1 as the standard does.
const (
	swfID              = 1
	swfSubmit          = 2
	swfRun             = 4
	swfProcessorsGiven = 5
	swfProcessorsAsked = 8
	swfLimit           = 9
	swfUser            = 12
	swfFields          = 18
)

// swfSize matches a comment that gives the machine's size. Words may follow the number.
var swfSize = regexp.MustCompile(`(?i)^;+\s*Max(Procs|Nodes)\s*:\s*(\S+)`)

func (r *reader) readSWF() error {
	stated := map[string]int{}
	err := r.eachLine(func(text string) error {
		text = strings.TrimSpace(text)
		data, _, _ := strings.Cut(text, ";")
		if data != "" {
			return r.readSWFJob(strings.Fields(data))
		}
		match := swfSize.FindStringSubmatch(text)
		if match == nil || r.log.processors != 0 {
			return nil
		}
		size, err := strconv.Atoi(match[2])
		if err != nil || size > MaxProcessors {
			return fmt.Errorf("the size Max%s is %.40q, which is not a whole number up to %d; correct it, or give --processors N", match[1], match[2], MaxProcessors)
		}
		name := strings.ToLower(match[1])
		stated[name] = max(stated[name], size)
		return nil
	})
	if err != nil {
		return err
	}
	r.log.processors = cmp.Or(r.log.processors, stated["procs"], stated["nodes"])
	if r.log.processors == 0 && len(r.log.jobs) > 0 {
		return r.file.Errorf(0, "no MaxProcs or MaxNodes comment gives the machine's size; give it with --processors N")
	}
	return nil
}

func (r *reader) readSWFJob(fields []string) error {
	if len(fields) != swfFields {
		if len(r.log.jobs) == 0 && len(r.log.dropped) == 0 {
			return fmt.Errorf("this is neither a job in the Standard Workload Format, which has %d fields and not %d, nor the header of sacct --parsable2\n"+
				"For Slurm, run: %s\nFor a GPU trace, give two files: berth replay NODES.csv PODS.csv", swfFields, len(fields), sacctCommand)
		}
		return fmt.Errorf("a job has %d fields, and this line has %d; write -1 for what is unknown, or start a comment with a semicolon", swfFields, len(fields))
	}
	var firstErr error
	number := func(field int, name string, most float64) int64 {
		text := fields[field-1]
		value, err := strconv.ParseFloat(text, 64)
		if err != nil || math.IsNaN(value) || value > most {
			firstErr = cmp.Or(firstErr, fmt.Errorf("field %d, the %s: %.40q is not a number up to %.0f; write -1 if it is unknown", field, name, text, most))
			return unknown
		}
		if value < 0 {
			return unknown
		}
		return int64(math.Ceil(value)) // the standard allows fractions of a second
	}
	j := record{id: fields[swfID-1]}
	j.user = fields[swfUser-1]
	j.submit = number(swfSubmit, "submit time", maxSeconds)
	j.run = number(swfRun, "run time", maxSeconds)
	j.limit = cmp.Or(number(swfLimit, "requested time", maxSeconds), unknown)
	given := number(swfProcessorsGiven, "processors given", MaxProcessors)
	asked := number(swfProcessorsAsked, "processors requested", MaxProcessors)
	j.size = int(cmp.Or(max(asked, 0), given))
	if firstErr != nil {
		return firstErr
	}
	return r.add(j)
}
