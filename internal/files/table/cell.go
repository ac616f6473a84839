package table

import (
	"encoding/csv"
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/berth/berth/fleet"
	"github.com/berth/berth/internal/files"
	"github.com/berth/berth/internal/files/nodetext"
)

var (
	sheetError = regexp.MustCompile(`^#(?:N/A|(?:DIV/0|REF|VALUE|NUM|NULL|SPILL)!|NAME\?|#{2,})$`)
	// localNumber has a comma, which is a decimal mark in some countries and groups thousands in others.
	localNumber = regexp.MustCompile(`^[+-]?\d+(?:(?:[. \x{202f}']\d{3})*,\d+|(?:,\d{3})+(?:\.\d+)?) ?(?:m|[kKMGTP]i?B?)?$`)
	// pointOrThousands is how some countries write a whole number of thousands, and others a fraction.
	pointOrThousands = regexp.MustCompile(`^[1-9]\d{0,2}\.\d{3}$`)
	// scientific is how a spreadsheet shows, and saves, a long number.
	scientific = regexp.MustCompile(`^\d(?:\.\d+)?E\+\d\d$`)
	// typedWord matches what a spreadsheet takes for a switch or a date though it starts with a letter.
	typedWord = regexp.MustCompile(`^(?i:true|false|(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*[ ./,-]*\d.*)$`)
)

// value reads a cell, and names what a spreadsheet may have done to it.
func (t *table) value(r row, at int, typ fleet.Type) (string, error) {
	cell, escaped := unescape(r.cell(at))
	if !escaped {
		cell = strings.ReplaceAll(cell, "\u00a0", " ") // nobody could see why a rule missed it
	}
	column := t.header.cell(at)
	format, unread := r.unreadFormats[at]
	switch {
	case unread && typ == fleet.Number:
		return "", errUnreadFormat(format)
	case unread:
		t.noteOnce(r.line, column, "%s: the number format %s is not applied, so the value is %s; to keep what the sheet shows, type it as text", column, format, cell)
	case escaped || typ == fleet.String:
	case sheetError.MatchString(cell):
		return "", fmt.Errorf("the cell holds the spreadsheet's error %s; fix it, or leave it empty", cell)
	case scientific.MatchString(cell):
		t.noteOnce(r.line, column, "%s: a spreadsheet may have rounded %s; if so, format the column as text and save it again", column, cell)
	case typ == fleet.Number && pointOrThousands.MatchString(cell) && t.Workbook == nil:
		t.noteOnce(r.line, column, "%s: the point in %s is read as a decimal point; if it groups thousands, remove it", column, cell)
	case !localNumber.MatchString(cell):
	case typ != "":
		return "", fmt.Errorf("the comma in %q may be a decimal comma or group thousands; write a point for decimals, and nothing between thousands", cell)
	case t.separator != "," && t.Workbook == nil:
		return "", fmt.Errorf("%q may be a number with a decimal comma, or text; write a point for decimals, or head the column %s:STRING", cell, column)
	default:
		t.noteOnce(r.line, column, "%s: %q is kept as text; if it is a number, write a point for decimals, and nothing between thousands", column, cell)
	}
	return cell, nil
}

func errUnreadFormat(format string) error {
	return fmt.Errorf("the number format %s shows a unit or a scale that Berth cannot read; type the value as it is shown, or clear the format", format)
}

// needsEscape reports whether a spreadsheet might take text for a formula, a
// number or a date, or the reader would take it for other than itself.
func needsEscape(text string) bool {
	text = strings.TrimLeft(text, "'")
	first, _ := utf8.DecodeRuneInString(text)
	return text == "" || unicode.IsDigit(first) || unicode.Is(unicode.Sc, first) || strings.ContainsRune("=+-@#.,(%＝＋－＠\u200b\ufeff", first) ||
		typedWord.MatchString(text) || totalRow.MatchString(text) || strings.Contains(text, "\u00a0")
}

func escape(text string) string {
	if needsEscape(text) {
		return "'" + text
	}
	return text
}

// unescape undoes escape, and the ="007" that other programs write to the same end.
func unescape(cell string) (text string, escaped bool) {
	if rest, ok := strings.CutPrefix(cell, "'"); ok && needsEscape(rest) {
		return rest, true
	}
	if rest, ok := strings.CutPrefix(cell, `="`); ok && strings.HasSuffix(rest, `"`) && strings.Count(rest, `"`) == 1 {
		return files.Normalize(rest[:len(rest)-1]), true
	}
	return cell, false
}

// escapeID also keeps a node that is named as a column is from reading as a header.
func escapeID(id string) string {
	if isNodeHeader(id) {
		return "'" + id
	}
	return escape(id)
}

func unescapeID(cell string) string {
	if rest, ok := strings.CutPrefix(cell, "'"); ok && isNodeHeader(rest) {
		return rest
	}
	id, _ := unescape(cell)
	return id
}

// WriteAttributes writes a CSV file that [Attributes] reads back, with a
// row for each node and a column for each name. A node may have a name only
// once: owners are not written. An apostrophe goes before each cell that a
// spreadsheet would not keep as text, and alone it is the empty value.
func WriteAttributes(w io.Writer, nodes []fleet.NodeAttributes) error {
	types := map[string]fleet.Type{}
	for _, n := range nodes {
		for _, a := range n.Attributes {
			if types[a.Name] == "" {
				types[a.Name] = a.Type
			}
		}
	}
	header, columnOf := []string{"node"}, map[string]int{}
	for _, name := range slices.Sorted(maps.Keys(types)) {
		columnOf[name] = len(header)
		header = append(header, escape(nodetext.FormatKey(fleet.Attribute{Name: name, Type: types[name]})))
	}
	records := [][]string{header}
	for _, n := range nodes {
		record := make([]string, len(header))
		record[0] = escapeID(n.Node)
		for _, a := range n.Attributes {
			if record[columnOf[a.Name]] != "" {
				return fmt.Errorf("%s has %q twice, and a cell holds one value; write one owner's attributes", n.Node, a.Name)
			}
			record[columnOf[a.Name]] = escape(a.Value)
		}
		records = append(records, record)
	}
	return WriteCSV(w, records)
}

// TextCell guards a name against a spreadsheet that would take it for a number or a formula.
func TextCell(name string) string {
	if name == "" {
		return ""
	}
	return escape(name)
}

// WriteCSV writes cells as they are, in a file that spreadsheets read as UTF-8.
func WriteCSV(w io.Writer, records [][]string) error {
	// Without the mark, Excel reads the file in the local code page.
	if _, err := io.WriteString(w, files.ByteOrderMark); err != nil {
		return err
	}
	return csv.NewWriter(w).WriteAll(records)
}
