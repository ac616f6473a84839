package terminal

import (
	"bufio"
	"fmt"
	"strings"
	"unicode"

	"golang.org/x/text/width"
)

// Table lines up rows in columns. No cell is cut short, so the longest belongs last.
type Table struct {
	screen *Screen
	Indent string
	Rows   [][]any
}

// Table begins a table, with a row of headers if any are given.
func (s *Screen) Table(headers ...string) *Table {
	t := &Table{screen: s}
	if len(headers) > 0 {
		cells := make([]any, len(headers))
		for i, header := range headers {
			cells[i] = Bold(header)
		}
		t.Row(cells...)
	}
	return t
}

// Row adds a row. A cell is a [Text], or anything that fmt prints.
func (t *Table) Row(cells ...any) {
	for len(cells) > 0 && fmt.Sprint(cells[len(cells)-1]) == "" {
		cells = cells[:len(cells)-1]
	}
	for i, cell := range cells {
		if fmt.Sprint(cell) == "" {
			cells[i] = "-" // so that awk counts the columns right
		}
	}
	t.Rows = append(t.Rows, cells)
}

// Print writes the rows.
func (t *Table) Print() {
	var widths []int
	for _, row := range t.Rows {
		for i, cell := range row {
			if i == len(widths) {
				widths = append(widths, 0)
			}
			widths[i] = max(widths[i], columns(cell))
		}
	}
	out := bufio.NewWriter(t.screen)
	defer out.Flush()
	for _, row := range t.Rows {
		fmt.Fprint(out, t.Indent)
		for i, cell := range row {
			fmt.Fprint(out, t.screen.Render(cell))
			if i < len(row)-1 {
				fmt.Fprint(out, strings.Repeat(" ", widths[i]-columns(cell)+2))
			}
		}
		fmt.Fprintln(out)
	}
}

// columns is the room that a cell takes on a terminal.
func columns(cell any) (n int) {
	for _, r := range escapeControls(fmt.Sprint(cell)) {
		kind := width.LookupRune(r).Kind()
		switch {
		case unicode.In(r, unicode.Mn, unicode.Me, unicode.Cf):
		case kind == width.EastAsianWide || kind == width.EastAsianFullwidth:
			n += 2
		default:
			n++
		}
	}
	return n
}
