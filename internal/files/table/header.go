package table

import (
	"slices"
	"strings"
	"unicode"

	"github.com/berth/berth/internal/input/scalar"
)

var headerPunctuation = strings.NewReplacer("#", "", " ", "", "_", "", "-", "")

func foldHeader(cell string) string {
	return strings.ToLower(headerPunctuation.Replace(cell))
}

// findHeader skips titles and export details. A row is only skipped for a fuller
// one, or for one that an empty row sets apart and that starts as a header does,
// so that a header is not passed over for a row of data.
func findHeader(rows []row) int {
	rows = rows[:min(len(rows), sampleRows)]
	header, fullest, widest := -1, 0, 0
	for i, r := range rows {
		startsAsHeader := (r.filled > fullest || r.afterGap && header < 0) && isNodeHeader(r.cell(r.first()))
		// The empty cells before a row count, or a row would outdo a header that leaves its index unnamed.
		width := r.first() + r.filled
		// Export details may have a word such as "name" too, and be as wide as the header under them.
		followsDetails := r.afterGap && header == i-1 && i > 0 && !isNodeHeader(rows[i-1].cell(rows[i-1].first())) && couldBeHeader(r)
		if startsAsHeader || followsDetails || width > widest && readsAsHeader(r) {
			header = i
		}
		if !strings.HasPrefix(r.cell(0), "#") || header == i {
			fullest, widest = max(fullest, r.filled), max(widest, width)
		}
	}
	if header >= 0 && (rows[header].filled > 1 || fullest == 1 || rows[header].first() == 1 && holdsIntegers(rows[header+1:], 0)) {
		return header
	}
	header = max(0, slices.IndexFunc(rows, func(r row) bool { return r.filled > 1 && !strings.HasPrefix(r.cell(0), "#") }))
	for i := header + 1; i < len(rows); i++ {
		if rows[i].afterGap && rows[i].filled > rows[header].filled {
			return i
		}
		if rows[i].afterGap || rows[i].filled > 2 {
			break
		}
	}
	return header
}

// readsAsHeader reports whether r has a word such as "node" in any column, and is
// neither a comment nor a row of data that happens to say "server".
func readsAsHeader(r row) bool {
	isComment := strings.HasPrefix(r.cell(0), "#") && r.cell(0) != "#"
	return !isComment && slices.ContainsFunc(r.cells, isNodeHeader) && !slices.ContainsFunc(r.cells, isNumber)
}

// couldBeHeader reports whether r starts with a word such as "node", and has no digit, as nearly every node's row does.
func couldBeHeader(r row) bool {
	hasDigit := func(cell string) bool { return strings.ContainsFunc(cell, unicode.IsDigit) }
	return isNodeHeader(r.cell(r.first())) && !slices.ContainsFunc(r.cells, hasDigit)
}

func isNumber(cell string) bool {
	_, ok := scalar.Number(cell)
	return ok
}

// hasNodeColumn reports whether rows are a table of nodes by their header.
func hasNodeColumn(rows []row) bool {
	return slices.ContainsFunc(rows[findHeader(rows)].cells, isNodeHeader)
}

// checkHeader looks at a header that has no word for the nodes, and so may be none.
func (t *table) checkHeader(rows []row) error {
	first := t.header.cell(t.header.first())
	if t.header.filled == 1 && strings.ContainsFunc(first, unicode.IsSpace) {
		return t.Errorf(t.header.line, "no separator was found; put commas, semicolons or tabs between the columns")
	}
	stem := func(id string) string { return strings.TrimRight(id, "0123456789") }
	if len(rows) > 0 && stem(first) != first && stem(first) == stem(rows[0].cell(t.header.first())) || slices.ContainsFunc(t.header.cells, isNumber) {
		return t.Errorf(t.header.line, "this looks like a node, not a header; add a first row that names the columns, such as node,rack")
	}
	return nil
}

func (t *table) repeatsHeader(r row) bool {
	for i := range max(len(r.cells), len(t.header.cells)) {
		if !strings.EqualFold(r.cell(i), t.header.cell(i)) {
			return false
		}
	}
	return true
}

// startsAnotherTable spots a header among the rows. The values under it would
// otherwise go to the first header's names.
func (t *table) startsAnotherTable(r row) bool {
	inHeader := func(cell string) bool { return foldHeader(cell) != "" && t.header.find(cell) >= 0 }
	if len(t.rows) == 0 && !isNodeHeader(t.header.cell(t.nodeColumn)) {
		return false
	}
	if isNodeHeader(r.cell(t.nodeColumn)) {
		return r.afterGap || slices.ContainsFunc(r.cells, inHeader)
	}
	// Its column of nodes may be elsewhere.
	return inHeader(r.cell(t.nodeColumn)) && r.find(t.header.cell(t.nodeColumn)) >= 0
}
