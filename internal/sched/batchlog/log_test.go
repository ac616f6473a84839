package batchlog

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"reflect"
	"strings"
	"testing"
)

// swf writes a job's line.
func swf(id, submit, run, given, asked, limit, user int) string {
	return fmt.Sprintf("%d %d 0 %d %d 1.50 -1 %d %d -1 1 %d -1 -1 -1 -1 -1 -1\n", id, submit, run, given, asked, limit, user)
}

func mustRead(t *testing.T, text string, processors int) *Log {
	t.Helper()
	log, err := Read("log", strings.NewReader(text), processors)
	if err != nil {
		t.Fatal(err)
	}
	return log
}

func packed(text string) string {
	var b bytes.Buffer
	w := gzip.NewWriter(&b)
	_, _ = w.Write([]byte(text)) // a buffer takes every write
	w.Close()
	return b.String()
}

func same(t *testing.T, got, want any) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
}

func TestSWFJobsAreSortedCutAndDropped(t *testing.T) {
	text := "; MaxNodes: 2 (of 9)\n; MaxProcs: 8\n; Columns: JobID, Submit\n" +
		swf(1, 50, 700, 4, 2, 600, 7) + swf(2, 10, 30, 3, -1, 60, 8) + swf(2, 10, 30, 3, -1, 60, 8) +
		swf(3, 10, 0, 1, 1, 60, 8) + swf(4, 10, 30, 1, 1, -1, 8) + swf(5, 10, 30, -1, -1, 60, 8) +
		swf(6, 10, 30, 9, 9, 60, 8) + swf(7, -1, 30, 1, 1, 60, 8) + swf(8, 10, 30, 1, 1, 0, 8)
	for _, saved := range []string{text, packed(text), "\ufeff" + strings.ReplaceAll(text, "\n", " \r\n\r\n\t"), strings.ReplaceAll(text, " ", "\t")} {
		log := mustRead(t, saved, 0)
		same(t, log.processors, 8)
		same(t, log.jobs, []record{{request{"8", 10, 60, 3}, "2", 30}, {request{"7", 50, 600, 2}, "1", 600}})
		same(t, log.dropped, map[string]int{repeated: 1, noRunTime: 1, noRequest: 2, noSize: 1, tooWide: 1, noSubmitTime: 1})
	}
}

func TestTheMachinesSize(t *testing.T) {
	line := swf(1, 0, 1, 1, 1, 1, 1)
	same(t, mustRead(t, "; MaxProcs: -1\n; MaxNodes: 338 (batch partition)\n"+line, 0).processors, 338)
	same(t, mustRead(t, "; MaxProcs: 8\n"+line, 16).processors, 16)
	same(t, mustRead(t, line, 16).processors, 16)
}

const month = `JobName|NCPUS|JobID|User|Submit|Start|End|Elapsed|Timelimit
submit|1K|11|ann|1970-01-02T00:00:00|1970-01-02T00:00:00|1970-01-03T01:00:00|1-01:00:00|2-00:00:00
batch|4|11.batch||1970-01-02T00:00:00|1970-01-02T00:00:00|1970-01-03T01:00:00|1-01:00:00|
b|2|12_3|bob|1970-01-02T00:00:10|1970-01-02T00:01:00|1970-01-02T00:11:20|00:10:20|10:00
c|4|13+1|bob|86420|86460|86465|00:05|UNLIMITED
d|8|14|cy|1970-01-02T00:00:30|1970-01-03T01:00:00|1970-01-03T01:00:07|00:00:07|Partition_Limit
e|1|15|cy|1970-01-02T00:00:40|1970-01-02T00:01:00|Unknown|03:00:00|05:00:00
f|1|16_[1-9%2]|cy|1970-01-02T00:00:50|Unknown|Unknown|00:00:00|05:00:00
g|1|17|cy|1970-01-02T00:00:50|None|1970-01-02T00:00:55|00:00:00|05:00:00
`

func TestSacct(t *testing.T) {
	for _, saved := range []string{
		month, packed(month), strings.ReplaceAll(month, "\n", "|\n"), strings.ReplaceAll(month, "|", ";"), strings.ReplaceAll(month, "|", "\t"),
		"$ sacct -P --format JobName,NCPUS,JobID,User\n" + month,
	} {
		log := mustRead(t, saved, 0)
		same(t, log.jobs, []record{
			{request{"ann", 86400, 172800, 1024}, "11", 90000},
			{request{"bob", 86410, 600, 2}, "12_3", 600},
			{request{"bob", 86420, 0, 4}, "13+1", 5},
			{request{"cy", 86430, 0, 8}, "14", 7},
		})
		same(t, log.dropped, map[string]int{stillRunning: 1, noRunTime: 2})
		same(t, log.processors, 1024+2+4+1)
		if !strings.Contains(strings.Join(log.Notes, "\n"), "taken to have 1031 processors") {
			t.Errorf("the notes are %q", log.Notes)
		}
	}
}

func TestJoinedOutputsOfSacctCountAJobOnce(t *testing.T) {
	text := "JobID|User|Submit|Start|Elapsed|Timelimit|NCPUS\n1|ann|0|0|01:00|02:00|4\n"
	log := mustRead(t, text+text, 0)
	same(t, []int{len(log.jobs), log.processors, log.dropped[repeated]}, []int{1, 4, 1})
}

func TestSacctsOtherColumns(t *testing.T) {
	for _, text := range []string{
		"JobIDRaw|UID|Submit|ElapsedRaw|TimelimitRaw|ReqCPUS|AllocCPUS\n1|9|100|90|2|1|1.50K\n",
		"jobid|user|submit|start|end|timelimit|alloccpus|reqcpus\n1|9|100|110|200|00:02:00|0|1536\n",
	} {
		log := mustRead(t, text, 2000)
		same(t, log.jobs, []record{{request{"9", 100, 120, 1536}, "1", 90}})
		same(t, len(log.Notes), 0)
	}
}

func TestBadLogsAreRefusedWithPlaceAndFix(t *testing.T) {
	const header = "JobID|User|Submit|Elapsed|Timelimit|NCPUS\n"
	line := swf(1, 0, 77, 1, 1, 99, 1)
	whole := packed(line)
	for text, want := range map[string]string{
		line:                                   "log: no MaxProcs or MaxNodes comment gives the machine's size; give it with --processors N",
		"; MaxProcs: many\n" + line:            `log:1: the size MaxProcs is "many"`,
		"; MaxProcs: 4\n":                      "log: there are no jobs",
		line + "\n2 0 0 5\n":                   "log:3: a job has 18 fields, and this line has 4",
		strings.Replace(line, "77", "NaN", 1):  `log:1: field 4, the run time: "NaN"`,
		strings.Replace(line, "99", "1e30", 1): `log:1: field 9, the requested time: "1e30"`,
		swf(1, 0, 5, 1, 1, -1, 1):              "nothing to replay: no requested time (1)",
		whole[:len(whole)-9]:                   "log: the gzip file is damaged or cut short",
		"sn,cpu_milli\nn1,8\n":                 "give two files",
		"JobID   JobName\n-----   -----\n":     "--parsable2",
		"JobID|Submit|NCPUS\n":                 "log:1: the header lacks User, Timelimit, Elapsed; to get every column, run: " + sacctCommand,
		header + "1|a|0|01:00|02:00|1\n":       "give it with --processors N",
		header + "1|a|b|0|01:00|02:00|1\n":     "log:2: the header has 6 columns, and this line has 7",
		header + "1|a|Monday|01:00|02:00|1\n":  `log:2: Submit: "Monday" is not a time`,
		header + "1|a|0|01:00|2h|1\n":          `log:2: Timelimit: "2h" is not a duration`,
		header + "1|a|0|01:00|02:00|1.5\n":     `log:2: NCPUS: "1.5" is not a count`,
	} {
		_, err := Read("log", strings.NewReader(text), 0)
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gives %v; want %q", text, err, want)
		}
	}
}
