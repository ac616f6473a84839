package table

import (
	"cmp"
	"slices"
	"strings"

	"github.com/berth/berth/fleet"
	"github.com/berth/berth/internal/files"
	"github.com/berth/berth/internal/input/scalar"
	"github.com/berth/berth/internal/input/spelling"
)

// Record is a row of a table whose columns are known by name.
type Record struct {
	table   *table
	columns map[string]int
	row     row
}

// Records reads a CSV file or a sheet that has the required columns and may have the
// optional ones, in any order and letter case. Other columns are ignored.
func Records(f *files.File, required, optional []string) ([]Record, error) {
	if !f.IsTable() {
		return nil, f.Errorf(0, "this is YAML or JSON; give a CSV or .xlsx file with the columns %s", strings.Join(required, ", "))
	}
	t, rows, err := tableWith(f, required)
	if err != nil {
		return nil, err
	}
	columns := map[string]int{}
	for i, name := range slices.Concat(required, optional) {
		at := t.header.find(name)
		hint := spelling.Hint(name, t.header.cells...)
		switch {
		case at >= 0 && (row{cells: t.header.cells[at+1:]}).find(name) >= 0:
			return nil, f.Errorf(t.header.line, "two columns are headed %q; keep one", name)
		case at >= 0:
			columns[name] = at
		case i < len(required):
			return nil, f.Errorf(t.header.line, "no column is headed %q%s", name, cmp.Or(hint, "; this file needs "+strings.Join(required, ", ")))
		default:
			f.Notef(t.header.line, "no column is headed %q, so it is taken as empty%s", name, hint)
		}
	}
	var records []Record
	for _, r := range rows {
		first := r.cell(r.first())
		if slices.Equal(r.cells, t.header.cells) || strings.HasPrefix(first, "#") && !sheetError.MatchString(first) {
			t.noteOnce(r.line, "", "rows that repeat the header or start with #, as this one does, are skipped")
			continue
		}
		for i, cell := range r.cells {
			if cell != "" && i >= len(t.header.cells) {
				return nil, f.Errorf(r.line, "%q is in column %d, which has no header; name the column%s", cell, i+1, t.orQuote())
			}
		}
		if totalRow.MatchString(r.cell(r.first())) {
			return nil, f.Errorf(r.line, "this looks like a row of totals; delete it")
		}
		if r.uncalculated != "" {
			return nil, t.errUncalculated(r)
		}
		r.spreadMerged(len(t.header.cells))
		records = append(records, Record{t, columns, r})
	}
	if len(records) == 0 {
		return nil, f.Errorf(t.header.line, "there is a header but nothing under it; add the rows")
	}
	return records, nil
}

func (r row) find(header string) int {
	header = foldHeader(header)
	return slices.IndexFunc(r.cells, func(cell string) bool { return foldHeader(cell) == header })
}

// tableWith takes the first row with the most of the wanted names as the header, and returns those after it.
func tableWith(f *files.File, wanted []string) (*table, []row, error) {
	rows, separator, err := readRows(f, func(rows []row) bool {
		_, found := fullestHeader(rows, wanted)
		return found == len(wanted)
	})
	if err != nil {
		return nil, nil, err
	}
	if len(rows) == 0 {
		return nil, nil, f.Errorf(0, "every cell is empty")
	}
	at, _ := fullestHeader(rows, wanted)
	if at > 0 {
		f.Notef(rows[at].line, "this is taken as the header, and what is above it as a title")
	}
	return &table{File: f, separator: separator, header: rows[at], noted: map[[2]string]bool{}}, rows[at+1:], nil
}

func fullestHeader(rows []row, wanted []string) (at, most int) {
	for i, r := range rows[:min(len(rows), sampleRows)] {
		found := len(slices.DeleteFunc(slices.Clone(wanted), func(name string) bool { return r.find(name) < 0 }))
		if found > most {
			at, most = i, found
		}
	}
	return at, most
}

// Line is where the record starts.
func (r Record) Line() int { return r.row.line }

// Fault makes an error that names the record's file and line.
func (r Record) Fault(format string, args ...any) error {
	return r.table.Errorf(r.row.line, format, args...)
}

func (r Record) read(column string, typ fleet.Type) (string, error) {
	at, present := r.columns[column]
	if !present {
		return "", nil
	}
	cell := r.row.cell(at)
	if sheetError.MatchString(cell) {
		return "", r.Fault("%s: the cell holds the spreadsheet's error %s; fix it", column, cell)
	}
	text, err := r.table.value(r.row, at, typ)
	if err := cmp.Or(err, scalar.CheckValue(text)); err != nil {
		return "", r.Fault("%s: %w", column, err)
	}
	return text, nil
}

// Text reads a cell as text.
func (r Record) Text(column string) (string, error) { return r.read(column, fleet.String) }

// Whole reads a cell as a whole number from 0 to most.
func (r Record) Whole(column string, most int64) (int64, error) {
	text, err := r.read(column, fleet.Number)
	if err != nil {
		return 0, err
	}
	number, ok := scalar.Number(text)
	switch {
	case text == "":
		return 0, r.Fault("%s: the cell is empty; write a whole number, or 0 for none", column)
	case pointOrThousands.MatchString(text) && r.table.Workbook == nil:
		return 0, r.Fault("%s: the point in %s may group thousands; write a whole number, with nothing between its digits", column, text)
	case !ok || text[len(text)-1] > '9' || !number.IsInt() || number.Sign() < 0:
		return 0, r.Fault("%s: %q is not a count; write a whole number, with no sign or unit", column, text)
	case !number.Num().IsInt64() || number.Num().Int64() > most:
		return 0, r.Fault("%s: %s is past the limit of %d; check its unit", column, text, most)
	default:
		return number.Num().Int64(), nil
	}
}
