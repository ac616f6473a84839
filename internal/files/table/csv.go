package table

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/berth/berth/internal/files"
)

// row is a record of a CSV file, or a row of a sheet, that has something in it.
type row struct {
	line  int
	cells []string // cleaned
	// filled counts the cells that are not empty.
	filled int
	// afterGap is set if an empty row comes before this one.
	afterGap bool
	// merged has the cells of a sheet's row that also cover columns to their right.
	merged []mergedCell
	// uncalculated is the address of a cell whose formula has no saved result.
	uncalculated string
	// unreadFormats has, by column, the number formats that show more than the cell's text does.
	unreadFormats map[int]string
}

// set fills or empties a cell.
func (r *row) set(i int, text string) {
	if r.cell(i) == text {
		return
	}
	for len(r.cells) <= i {
		r.cells = append(r.cells, "")
	}
	if r.cells[i] == "" {
		r.filled++
	} else if text == "" {
		r.filled--
	}
	r.cells[i] = text
}

func (r row) cell(i int) string {
	if i < len(r.cells) {
		return r.cells[i]
	}
	return ""
}

// first returns the index of the first cell that is not empty.
func (r row) first() int {
	for i, cell := range r.cells {
		if cell != "" {
			return i
		}
	}
	return 0
}

var separatorLine = regexp.MustCompile(`\A"?(?i:sep)=([^\n"\w])"?[,;\t ]*\n`)

// sampleRows is how many rows decide the separator and the header.
const sampleRows = 50

// readRows splits the file, and says which separator it found. A workbook has none, and wanted picks its sheet.
func readRows(f *files.File, wanted func([]row) bool) ([]row, string, error) {
	if f.Workbook != nil {
		rows, err := readSheet(f, wanted)
		return rows, "", err
	}
	text, separator := f.Text, ""
	match := separatorLine.FindStringSubmatch(text)
	if match != nil {
		text, separator = text[len(match[0])-1:], match[1]
	} else {
		separator = findSeparator(f)
	}
	rows, err := split(f, text, separator, -1)
	return rows, separator, err
}

// findSeparator prefers the one that shows a header of several columns that
// has a word such as "node", then the one under which most rows are as
// long as the header.
func findSeparator(f *files.File) string {
	best, bestKnown, bestAgreeing := ",", 0, 0
	for _, separator := range []string{",", ";", "\t", "|"} {
		rows, _ := split(f, f.Text, separator, sampleRows) // an error shows again once the separator is chosen
		if len(rows) == 0 {
			continue
		}
		rows = rows[findHeader(rows):]
		header, known, agreeing := rows[0], 0, 0
		if header.filled < 2 {
			continue
		}
		if slices.ContainsFunc(header.cells, isNodeHeader) {
			known = 1
		}
		for _, r := range rows {
			if len(r.cells) == len(header.cells) {
				agreeing++
			}
		}
		if cmp.Or(known-bestKnown, agreeing-bestAgreeing) > 0 {
			best, bestKnown, bestAgreeing = separator, known, agreeing
		}
	}
	return best
}

// split reads up to limit rows. encoding/csv would not do: it can forgive a
// space after a closing quote, or the quote in 2.5" disk, only by also letting
// a quote that is never closed swallow the rows after it.
func split(f *files.File, text, separator string, limit int) ([]row, error) {
	var rows []row
	current := row{line: 1}
	padding := func(r rune) bool { return r != '\n' && string(r) != separator && unicode.IsSpace(r) }
	for line := 1; len(rows) != limit; {
		var cell string
		text = strings.TrimLeftFunc(text, padding)
		if strings.HasPrefix(text, `"`) {
			var closed bool
			cell, text, closed = cutQuoted(text)
			if !closed {
				return rows, f.Errorf(line, "a quote opens here and is never closed; close it, and double each quote inside a cell")
			}
			text = strings.TrimLeftFunc(text, padding)
			if text != "" && text[0] != '\n' && !strings.HasPrefix(text, separator) {
				return rows, f.Errorf(line, "text follows the quote that closes %.40q; put the whole cell in quotes, and double each quote inside it", cell)
			}
			if len(rows) > 0 && swallowsRow(cell, separator, current.cells, len(rows[len(rows)-1].cells)) {
				return rows, f.Errorf(line, "a quote opens here, and takes in what looks like the next row; double a quote that is part of a cell, or put the cell on one line")
			}
			line += strings.Count(cell, "\n")
		} else {
			end := strings.IndexAny(text, separator+"\n")
			if end < 0 {
				end = len(text)
			}
			cell, text = text[:end], text[end:]
		}
		cell = cleanCell(cell)
		if cell != "" {
			current.filled++
		}
		current.cells = append(current.cells, cell)
		var more bool
		text, more = strings.CutPrefix(text, separator)
		if more {
			continue
		}
		if current.filled > 0 {
			rows = append(rows, current)
		}
		if text == "" {
			break
		}
		text, line = text[1:], line+1
		current = row{line: line, afterGap: current.filled == 0}
	}
	return rows, nil
}

// swallowsRow tells two stray quotes in a column from a cell of several lines.
// Between stray quotes lie whole rows of the given width. Either a quote stands
// alone, as a ditto mark does, or the cell's last line starts as its own row
// does, whose earlier cells are in before.
func swallowsRow(cell, separator string, before []string, width int) bool {
	rows := strings.Count(cell, "\n")
	if rows == 0 || width < 2 || strings.Count(cell, separator) != rows*(width-1) {
		return false
	}
	if strings.HasPrefix(cell, separator) || strings.HasSuffix(cell, separator) {
		return true
	}
	if strings.Contains(cell, separator+" ") || strings.Contains(cell, separator+"\n") {
		return false // the separator is punctuation
	}
	lastLine := strings.Split(cell[strings.LastIndex(cell, "\n")+1:], separator)
	return slices.EqualFunc(before, lastLine[:len(lastLine)-1], func(a, b string) bool {
		return a == "" || b == "" || isNumber(a) == isNumber(b) && strings.Contains(a, " ") == strings.Contains(b, " ")
	})
}

func cutQuoted(text string) (cell, rest string, closed bool) {
	for end := 1; ; end += 2 {
		next := strings.IndexByte(text[end:], '"')
		if next < 0 {
			return "", "", false
		}
		end += next
		if !strings.HasPrefix(text[end+1:], `"`) {
			return strings.ReplaceAll(text[1:end], `""`, `"`), text[end+1:], true
		}
	}
}

// cleanCell joins the lines of a cell with a space, as a value has only one. It
// also drops the invisible characters that come with pasted text.
func cleanCell(cell string) string {
	if strings.ContainsAny(cell, "\n\r") {
		cell = strings.Join(strings.Fields(cell), " ")
	}
	return files.Normalize(strings.TrimFunc(cell, func(r rune) bool { return unicode.IsSpace(r) || r == '\u200b' || r == '\ufeff' }))
}
