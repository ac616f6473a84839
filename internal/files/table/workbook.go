package table

import (
	"archive/zip"
	"bytes"
	"encoding/xml"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/tealeg/xlsx/v3"

	"github.com/berth/berth/internal/files"
	"github.com/berth/berth/internal/input/spelling"
)

const (
	// maxUnpacked is room for 100,000 nodes of 15 columns. Reading takes about 30 times as much memory.
	maxUnpacked = 64 << 20
	// The most that a sheet can have.
	maxRows, maxColumns = 1 << 20, 1 << 14
)

// workbook is an .xlsx file. Its sheets become the same rows as a CSV file's.
//
// The library is not excelize, because that one compiles its formula engine's
// patterns whenever the binary starts, which slows every command.
type workbook struct {
	*xlsx.File
	// stale is set if the program that wrote the file asks for its formulas to be
	// calculated on opening. Such programs save 0 for each result.
	stale bool
}

func openWorkbook(f *files.File) (_ *workbook, err error) {
	// The library's own messages name only its functions, and it panics on some files.
	unreadable := f.Errorf(0, "the workbook is damaged, or in a form that Berth cannot read; open it in a spreadsheet, and save it again as .xlsx or CSV")
	defer func() {
		if recover() != nil {
			err = unreadable
		}
	}()
	archive, err := zip.NewReader(bytes.NewReader(f.Workbook), int64(len(f.Workbook)))
	if err != nil {
		return nil, f.Errorf(0, "the workbook is damaged or cut short; copy or save it again")
	}
	// Package zip holds each part to the size that it declares. Pictures are never unpacked.
	var unpacked uint64
	for _, part := range archive.File {
		if path.Ext(part.Name) == ".xml" || strings.Contains(part.Name, "worksheets") || path.Ext(part.Name) == ".rels" {
			unpacked += min(part.UncompressedSize64, maxUnpacked+1)
		}
	}
	if unpacked > maxUnpacked {
		return nil, f.Errorf(0, "the workbook unpacks to more than the limit of %d MiB; save the sheet alone, or as CSV", maxUnpacked>>20)
	}
	settings, err := fs.ReadFile(archive, "xl/workbook.xml")
	if err != nil {
		return nil, f.Errorf(0, "this is a zip archive or another kind of spreadsheet, not an .xlsx workbook; unpack it, or save it as .xlsx or CSV")
	}
	// Without a limit the library trusts the size that a sheet declares, and drops the rows past it.
	book, err := xlsx.ReadZipReader(archive, xlsx.ColLimit(maxColumns))
	if err != nil {
		return nil, unreadable
	}
	charts, err := chartSheets(archive, settings)
	if err != nil {
		return nil, unreadable
	}
	book.Sheets = slices.DeleteFunc(book.Sheets, func(sheet *xlsx.Sheet) bool { return charts[sheet.Name] })
	return &workbook{book, bytes.Contains(settings, []byte(`fullCalcOnLoad="1"`))}, nil
}

// chartSheets names the sheets that are a chart or a dialog, and have no cells.
// The library gives such a sheet the cells of the worksheet that has its number.
func chartSheets(archive *zip.Reader, settings []byte) (map[string]bool, error) {
	var book struct {
		Sheets []struct {
			Name string `xml:"name,attr"`
			Link string `xml:"id,attr"`
		} `xml:"sheets>sheet"`
	}
	var links struct {
		All []struct {
			ID   string `xml:"Id,attr"`
			Type string `xml:"Type,attr"`
		} `xml:"Relationship"`
	}
	linksXML, err := fs.ReadFile(archive, "xl/_rels/workbook.xml.rels")
	if err != nil {
		return nil, err
	}
	if err := xml.Unmarshal(linksXML, &links); err != nil {
		return nil, err
	}
	if err := xml.Unmarshal(settings, &book); err != nil {
		return nil, err
	}
	isChart := map[string]bool{}
	for _, link := range links.All {
		isChart[link.ID] = path.Base(link.Type) != "worksheet"
	}
	charts := map[string]bool{}
	for _, sheet := range book.Sheets {
		charts[sheet.Name] = isChart[sheet.Link]
	}
	return charts, nil
}

// readSheet reads the sheet that the path names, or else the one visible sheet
// whose rows are wanted. It never picks among several, as the rest would be lost.
func readSheet(f *files.File, wanted func([]row) bool) ([]row, error) {
	book, err := openWorkbook(f)
	if err != nil {
		return nil, err
	}
	var all, filled, fitting []string
	rowsOf := map[string][]row{}
	for _, sheet := range book.Sheets {
		all = append(all, sheet.Name)
		named := strings.EqualFold(strings.TrimSpace(sheet.Name), strings.TrimSpace(f.Sheet))
		if !named && (f.Sheet != "" || sheet.Hidden) {
			continue
		}
		rows, err := book.rows(sheet)
		if err != nil {
			return nil, f.Errorf(0, "the sheet %q %w", sheet.Name, err)
		}
		if named {
			return rows, nil
		}
		if len(rows) > 0 {
			filled = append(filled, sheet.Name)
			rowsOf[sheet.Name] = rows
		}
		if len(rows) > 0 && wanted(rows) {
			fitting = append(fitting, sheet.Name)
		}
	}
	if len(fitting) == 0 {
		fitting = filled
	}
	switch {
	case f.Sheet != "":
		return nil, f.Errorf(0, "there is no sheet %q%s; the workbook has %q", f.Sheet, spelling.Hint(f.Sheet, all...), all)
	case len(fitting) == 0:
		return nil, nil
	case len(fitting) > 1:
		return nil, f.Errorf(0, "any of the sheets %q could be meant; name one, as in '%s#%s'", fitting, f.Name, fitting[0])
	case len(filled) > 1:
		others := slices.DeleteFunc(filled, func(name string) bool { return name == fitting[0] })
		f.Notef(0, "the sheet %q is read, and not %q; to choose, write '%s#SHEET'", fitting[0], others, f.Name)
	}
	return rowsOf[fitting[0]], nil
}

// mergedCell is a cell that covers others, below it and to its right.
type mergedCell struct {
	text                  string
	column, more, lastRow int // more counts the columns after its own
}

// rows gives a cell that is merged downwards to each row that it covers. One that
// is merged sideways is only marked, since in a title it must stay one cell.
func (w *workbook) rows(sheet *xlsx.Sheet) (rows []row, err error) {
	if sheet.MaxRow > maxRows {
		return nil, fmt.Errorf("has more than the limit of %d rows; save it again", maxRows)
	}
	var merged []mergedCell
	size, lastLine := 0, 0
	err = sheet.ForEachRow(func(source *xlsx.Row) error {
		r := row{line: source.GetCoordinate() + 1}
		_ = source.ForEachCell(func(cell *xlsx.Cell) error { // it passes on only this function's errors
			column, _ := cell.GetCoordinates()
			text, complete := w.text(cell)
			switch {
			case w.lacksResult(cell):
				text = "=" + cell.Formula()
				r.uncalculated = xlsx.GetCellIDStringFromCoords(column, r.line-1)
			case !complete && r.unreadFormats == nil:
				r.unreadFormats = map[int]string{column: cell.NumFmt}
			case !complete:
				r.unreadFormats[column] = cell.NumFmt
			}
			r.set(column, text)
			if text != "" && cell.HMerge+cell.VMerge > 0 {
				merged = append(merged, mergedCell{text, column, cell.HMerge, r.line + cell.VMerge})
			}
			return nil
		}, xlsx.SkipEmptyCells)
		if r.filled == 0 {
			return nil
		}
		merged = slices.DeleteFunc(merged, func(m mergedCell) bool { return m.lastRow < r.line })
		for _, m := range merged {
			r.set(m.column, m.text)
			if m.more > 0 {
				r.merged = append(r.merged, m)
			}
		}
		// Cells may share one text, so a small workbook can stand for a huge table.
		for _, cell := range r.cells {
			size += len(cell) + 16
		}
		if size > files.MaxSize {
			return fmt.Errorf("holds more than the limit of %d MiB; delete the columns that are not needed", files.MaxSize>>20)
		}
		r.afterGap = r.line > lastLine+1
		lastLine = r.line
		rows = append(rows, r)
		return nil
	}, xlsx.SkipEmptyRows)
	return rows, err
}

// lacksResult reports whether cell has a formula whose result was not saved.
func (w *workbook) lacksResult(cell *xlsx.Cell) bool {
	return cell.Formula() != "" && cell.Type() == xlsx.CellTypeNumeric && (cell.Value == "" || w.stale && cell.Value == "0")
}

// text gives a cell's value, or a formula's saved result. For complete, see [numberText].
func (w *workbook) text(cell *xlsx.Cell) (text string, complete bool) {
	isNumber := cell.Type() == xlsx.CellTypeNumeric
	number, notNumber := strconv.ParseFloat(cell.Value, 64)
	switch {
	case cell.Type() == xlsx.CellTypeBool:
		return strings.ToUpper(strconv.FormatBool(cell.Bool())), true
	case cell.Type() == xlsx.CellTypeDate:
		return strings.TrimSuffix(strings.TrimSuffix(cell.Value, "Z"), "T00:00:00"), true
	case isNumber && notNumber == nil && cell.IsTime():
		return dateText(number, cell.NumFmt, w.Date1904), true
	case isNumber && notNumber == nil:
		return numberText(number, cell.NumFmt)
	}
	text = cell.Value
	for _, run := range cell.RichText {
		text += run.Text
	}
	return cleanCell(strings.ReplaceAll(text, "_x000D_", "")), true // which is how the format writes a carriage return
}
