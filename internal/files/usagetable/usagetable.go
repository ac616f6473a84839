// Package usagetable lays a report of usage out in columns. The CLI prints it, and
// the server gives the same CSV to the console.
package usagetable

import (
	"io"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/berth/berth/internal/files/table"
	"github.com/berth/berth/report"
)

// Labels gives the names of the columns that say what a row is for, and a row's cells in them.
func Labels(r report.UsageReport, by report.UsageBy, row report.Usage) (names, cells []string) {
	add := func(name, cell string) {
		names = append(names, name)
		cells = append(cells, cell)
	}
	if r.Step > 0 {
		add("start", row.Start.UTC().Format(time.RFC3339))
	}
	if by == report.ByJob {
		add("job", row.Job)
		add("id", row.JobID)
	}
	if by == report.ByTeam {
		add("team", row.Team)
		add("owner", row.Owner)
	} else {
		add("owner", row.Owner)
		add("team", row.Team)
	}
	return names, cells
}

// Resources lists gpu, cpu and memory, and then the others that any row has.
func Resources(r report.UsageReport) []string {
	builtIn := []string{"gpu", "cpu", "memory"}
	named := map[string]bool{}
	for _, row := range r.Usage {
		for name := range row.Hours {
			if !slices.Contains(builtIn, name) {
				named[name] = true
			}
		}
	}
	return append(builtIn, slices.Sorted(maps.Keys(named))...)
}

// Header names the columns, with separator between words.
func Header(r report.UsageReport, by report.UsageBy, separator string) []string {
	names, _ := Labels(r, by, report.Usage{})
	for _, name := range Resources(r) {
		if name == "memory" {
			name += separator + "gib"
		}
		names = append(names, name+separator+"hours")
	}
	return append(names, "share")
}

// WriteCSV writes a report so that a spreadsheet keeps every name as text.
func WriteCSV(w io.Writer, r report.UsageReport, by report.UsageBy) error {
	number := func(value float64) string { return strconv.FormatFloat(value, 'f', 6, 64) }
	names := Header(r, by, "_")
	for i, name := range names {
		names[i] = table.TextCell(name)
	}
	records := [][]string{names}
	columns := Resources(r)
	for _, row := range r.Usage {
		row.Owner, row.Team, row.Job = table.TextCell(row.Owner), table.TextCell(row.Team), table.TextCell(row.Job)
		_, cells := Labels(r, by, row)
		for _, name := range columns {
			cells = append(cells, number(row.Hours[name]))
		}
		records = append(records, append(cells, number(row.Share)))
	}
	return table.WriteCSV(w, records)
}
