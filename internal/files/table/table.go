package table

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/berth/berth/internal/files"
	"github.com/berth/berth/internal/files/nodetext"
)

// table is a CSV file or a sheet with a node on each row. Once it is read, the
// header is empty over the column of ids.
type table struct {
	*files.File
	separator  string // empty for a sheet
	header     row
	nodeColumn int
	ids        []string
	rows       []row
	// noted keeps a note to once a column.
	noted map[[2]string]bool
}

// readTable reads the rows. nodeHeader is the header of the ids, if --columns gives it.
func readTable(f *files.File, nodeHeader string) (*table, error) {
	hasNamed := func(r row) bool { return nodeHeader != "" && r.find(nodeHeader) >= 0 }
	rows, separator, err := readRows(f, func(rows []row) bool {
		return nodeHeader == "" && hasNodeColumn(rows) || hasNamed(rows[findHeader(rows)])
	})
	if err != nil {
		return nil, err
	}
	if len(rows) == 0 {
		return nil, f.Errorf(0, "every cell is empty")
	}
	at := findHeader(rows)
	t := &table{File: f, separator: separator, header: rows[at], noted: map[[2]string]bool{}}
	// A first table must not pass for the title of a wider second one.
	for i, r := range rows[:max(0, at-1)] {
		sharesID := func(cell string) bool { return isNodeHeader(cell) && r.find(cell) == t.header.find(cell) }
		if r.filled > 1 && !rows[i+1].afterGap && slices.ContainsFunc(r.cells, sharesID) {
			return nil, f.Errorf(t.header.line, "this looks like the header of a second table, after that of line %d; give each table a file, or delete what is above", r.line)
		}
	}
	if at > 0 {
		f.Notef(t.header.line, "this is taken as the header, and what is above it as a title")
	}
	rows = rows[at+1:]
	t.dropRowNumbers(rows)
	t.nodeColumn, err = t.findNodeColumn(nodeHeader, rows)
	if err != nil {
		return nil, err
	}
	if err := t.addRows(rows); err != nil {
		return nil, err
	}
	if len(t.rows) == 0 {
		return nil, f.Errorf(t.header.line, "there is a header but no node; add a row for each")
	}
	t.header.set(t.nodeColumn, "")
	return t, nil
}

func (t *table) addRows(rows []row) error {
	at, seen := t.nodeColumn, nodetext.IDs{}
	startsWithCounts := t.header.first() > 0 || holdsIntegers(rows, 0)
	width := len(t.header.cells)
	for t.header.cell(width-1) == "" {
		width--
	}
	for _, r := range rows {
		if r.filled == 0 {
			continue // it had only its number
		}
		if r.filled == 1 && len(r.merged) == 1 {
			t.noteOnce(r.line, "", "rows that are one merged cell, as this one is, are skipped as headings")
			continue
		}
		r.spreadMerged(width)
		id, start := unescapeID(r.cell(at)), r.cell(min(at, r.first()))
		if t.repeatsHeader(r) {
			t.noteOnce(r.line, "", "rows that repeat the header, as this one does, are skipped")
			continue
		}
		// Before the id, #17 is an asset's tag, unless the other rows there have bare numbers.
		isTag := r.first() < at && numberTag.MatchString(start) && !startsWithCounts
		if strings.HasPrefix(start, "#") && !sheetError.MatchString(start) && !isTag {
			t.noteOnce(r.line, "", "rows that start with #, as this one does, are skipped")
			continue
		}
		if t.startsAnotherTable(r) {
			return t.Errorf(r.line, "this looks like the header of a second table, with other columns than line %d; give each table a file, or write '%s for a node of that name", t.header.line, id)
		}
		for i, cell := range r.cells {
			if cell != "" && t.header.cell(i) == "" {
				return t.Errorf(r.line, "%q is in column %d, which has no header; name the column%s", cell, i+1, t.orQuote())
			}
		}
		switch {
		case totalRow.MatchString(start) || totalRow.MatchString(r.cell(at)):
			return t.Errorf(r.line, "this looks like a row of totals; delete it, or write an apostrophe before the word if it is a name")
		case id == "":
			return t.Errorf(r.line, "this row has no node id; give it one, or delete the row if it holds units or remarks")
		case sheetError.MatchString(r.cell(at)):
			return t.Errorf(r.line, "the node id is the spreadsheet's error %s; fix the cell", id)
		case len(t.rows) < 5 && isNodeHeader(r.cell(at)) && !isNodeHeader(t.header.cell(at)),
			len(t.rows) == 0 && r.first() < at && couldBeHeader(r) && nodeHeaderRank(start) <= saysHost:
			return t.Errorf(r.line, "is this the header, or line %d? Delete what is above the header, or put the column of nodes first and head it node", t.header.line)
		case strings.ContainsAny(id, ",;|\t") && t.Workbook != nil:
			return t.Errorf(r.line, "the node id %q has a separator in it; give each node a row, and each value a cell", id)
		case strings.ContainsAny(id, ",;|\t"):
			return t.Errorf(r.line, "the node id %q has a separator in it, and the file was split at %q; use one separator throughout, or name it in a first line such as sep=;", id, t.separator)
		case r.uncalculated != "":
			return t.errUncalculated(r)
		case r.unreadFormats[at] != "":
			return t.Errorf(r.line, "the node id: %w", errUnreadFormat(r.unreadFormats[at]))
		case len(r.cells) < width && t.Workbook == nil:
			t.noteOnce(r.line, "", "this row has fewer cells than the header; those that a row lacks are taken as empty")
		}
		if err := seen.Add(id, r.line); err != nil {
			return t.Errorf(r.line, "%w", err)
		}
		t.ids = append(t.ids, id)
		t.rows = append(t.rows, r)
	}
	return nil
}

// spreadMerged gives each cell that is merged sideways to the columns that it covers.
func (r *row) spreadMerged(width int) {
	for _, m := range r.merged {
		for column := m.column; column <= m.column+m.more && column < width; column++ {
			r.set(column, m.text)
		}
	}
}

// orQuote is the other fix for a cell too many, which a sheet does not need.
func (t *table) orQuote() string {
	if t.Workbook != nil {
		return ""
	}
	return fmt.Sprintf(", or put quotes around a value that has %q in it", t.separator)
}

func (t *table) errUncalculated(r row) error {
	return t.Errorf(r.line, "the formula in %s has no saved result; open the file in a spreadsheet, calculate it, and save it", r.uncalculated)
}

func (t *table) noteOnce(line int, column, format string, args ...any) {
	key := [2]string{column, format}
	if !t.noted[key] {
		t.noted[key] = true
		t.Notef(line, format, args...)
	}
}

var numberTag = regexp.MustCompile(`^#\d+$`)

var totalRow = regexp.MustCompile(`^(?i:(?:grand |sub)?totals?|sum):?$`)
