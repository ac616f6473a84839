// Package figures prints, saves and draws what the benchmarks measured.
package figures

import (
	"fmt"
	"strings"
)

// Table prints a Markdown table a row at a time, since a row can take a minute.
type Table struct{ widths []int }

// NewTable prints the heading. All columns but the first are for numbers.
func NewTable(headings ...string) *Table {
	t, rule := &Table{}, make([]string, len(headings))
	for i, heading := range headings {
		if i == 0 {
			t.widths = append(t.widths, max(len(heading), 23))
			rule[i] = strings.Repeat("-", t.widths[i])
		} else {
			t.widths = append(t.widths, max(len([]rune(heading)), 9))
			rule[i] = strings.Repeat("-", t.widths[i]-1) + ":"
		}
	}
	t.Row(headings...)
	t.Row(rule...)
	return t
}

// Wide pads the heading of a column of ranges.
func Wide(heading string) string { return fmt.Sprintf("%28s", heading) }

// Row prints one row.
func (t *Table) Row(cells ...string) {
	fmt.Printf("| %-*s |", t.widths[0], cells[0])
	for i := 1; i < len(cells); i++ {
		fmt.Printf(" %*s |", t.widths[i], cells[i])
	}
	fmt.Println()
}

// Whole rounds n, which is not negative, and groups its digits.
func Whole[T int | float64](n T) string {
	text := fmt.Sprintf("%.0f", float64(n))
	for at := len(text) - 3; at > 0; at -= 3 {
		text = text[:at] + "," + text[at:]
	}
	return text
}

// Times writes a ratio, with as many decimals as mean something.
func Times(ratio float64) string {
	switch {
	case ratio < 10:
		return fmt.Sprintf("%.2f×", ratio)
	case ratio < 100:
		return fmt.Sprintf("%.1f×", ratio)
	}
	return Whole(ratio) + "×"
}

// Cost writes a rate as the time that one placement takes.
func Cost(rate float64) string { return fmt.Sprintf("%.2f µs", 1e6/rate) }

// MiB writes an amount of memory.
func MiB(bytes int64) string { return Whole(float64(bytes)/(1<<20)) + " MiB" }
