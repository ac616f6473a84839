package table

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/berth/berth/internal/input/spelling"
)

// These rank the headers that may mean the column of node ids, the likeliest first.
const (
	saysNode = iota
	saysHost
	saysName
	saysID
	saysDevice // as often a disk or a model as a node
	saysNothing
)

var nodeHeaders = map[string]int{
	"node": saysNode, "nodeid": saysNode, "nodename": saysNode,
	"host": saysHost, "hostname": saysHost, "nodes": saysHost, "fqdn": saysHost,
	"name": saysName, "machine": saysName, "machinename": saysName, "server": saysName, "servername": saysName, "computername": saysName,
	"devicename": saysName, "id": saysID, "device": saysDevice,
}

var (
	headerType   = regexp.MustCompile(`\s*:\s*(?i:STRING|NUMBER|VERSION)$`)
	headerRemark = regexp.MustCompile(`\s*[(\[（][^()\[\]]*[)\]）]$`)
)

// nodeHeaderRank looks past a type and a remark, as in node:STRING and Hostname (FQDN).
func nodeHeaderRank(cell string) int {
	untyped := headerType.ReplaceAllString(cell, "")
	word := headerRemark.ReplaceAllString(untyped, "")
	rank, ok := nodeHeaders[foldHeader(word)]
	switch {
	case !ok:
		return saysNothing
	case word != untyped:
		return max(rank, saysName) // Host (IP) must not outrank Hostname
	}
	return rank
}

// isNodeHeader reports whether a header cell is a usual word for the column of ids.
func isNodeHeader(cell string) bool { return nodeHeaderRank(cell) != saysNothing }

func (t *table) headerRank(column int) int { return nodeHeaderRank(t.header.cell(column)) }

// isHeaded reports whether a column has the given header, with or without a type.
func (t *table) isHeaded(column int, name string) bool {
	return strings.EqualFold(headerType.ReplaceAllString(t.header.cell(column), ""), name)
}

const chooseNodeColumn = "head the right one node, or name it with --columns node=COLUMN"

// findNodeColumn finds the column of ids by its header, or by the one that
// --columns names. Where two could be meant it refuses, as a wrong guess would
// give every node another's name.
func (t *table) findNodeColumn(named string, rows []row) (int, error) {
	if named != "" {
		return t.namedNodeColumn(named)
	}
	at, err := t.likeliestNodeColumn(rows)
	if err != nil {
		return 0, err
	}
	// Neither whole numbers nor the word device are enough to pass over a column of names.
	onlyCounts := holdsIntegers(rows, at) && !t.isHeaded(at, "node")
	for i, cell := range t.header.cells {
		isRival := onlyCounts || t.headerRank(at) == saysDevice && i == t.header.first()
		if isRival && i != at && cell != "" && holdsNames(rows, i) {
			return 0, t.errEitherColumn(min(at, i), max(at, i))
		}
	}
	return at, nil
}

func (t *table) errEitherColumn(left, right int) error {
	return t.Errorf(t.header.line, "either %q or %q could name the nodes; %s", t.header.cell(left), t.header.cell(right), chooseNodeColumn)
}

func (t *table) namedNodeColumn(named string) (int, error) {
	at := t.header.find(named)
	if at >= 0 {
		return at, nil
	}
	for i := range t.header.cells {
		if t.isHeaded(i, named) {
			return i, nil
		}
	}
	hint := cmp.Or(spelling.Hint(named, t.header.cells...), "; it has "+strings.Join(t.header.cells, ", "))
	return 0, t.Errorf(t.header.line, "--columns names %q, and the file has no such column%s", named, hint)
}

func (t *table) likeliestNodeColumn(rows []row) (int, error) {
	first := t.header.first()
	var candidates []int
	for i := range t.header.cells {
		rank := t.headerRank(i)
		if rank < saysDevice || rank == saysDevice && holdsNames(rows, i) {
			candidates = append(candidates, i)
		}
	}
	switch {
	case len(candidates) == 0:
		return t.unnamedNodeColumn(rows)
	case t.isHeaded(first, "node"), t.headerRank(first) == saysNode && !holdsIntegers(rows, first):
		return first, nil
	}
	// Row numbers and a database's keys are headed ID too, and counts are headed nodes.
	texts := slices.DeleteFunc(slices.Clone(candidates), func(i int) bool { return holdsIntegers(rows, i) })
	left := candidates[0]
	if len(texts) > 0 {
		candidates, left = texts, texts[0]
	} else if left != first && t.headerRank(left) != saysNode {
		left = first
	}
	best := slices.MinFunc(candidates, func(a, b int) int { return t.headerRank(a) - t.headerRank(b) })
	if best != left && t.headerRank(best) != saysNode {
		return 0, t.errEitherColumn(left, best)
	}
	if best != first && isNodeHeader(t.header.cell(first)) {
		t.Notef(t.header.line, "the column %q names the nodes, and %q is an attribute; if that is wrong, write --columns node=%[2]s", t.header.cell(best), t.header.cell(first))
	}
	return best, nil
}

// unnamedNodeColumn is the first column, which pandas leaves without a header if it is the index.
func (t *table) unnamedNodeColumn(rows []row) (int, error) {
	at := t.header.first()
	if at > 0 && len(rows) > 0 && rows[0].cell(at-1) != "" && !holdsIntegers(rows, at-1) {
		t.header.set(at-1, "node")
		return at - 1, nil
	}
	if err := t.checkHeader(rows); err != nil {
		return 0, err
	}
	if slices.Contains([]string{"cpu", "memory", "gpu"}, foldHeader(headerParts.ReplaceAllString(t.header.cell(at), "$1"))) {
		return 0, t.Errorf(t.header.line, "no column seems to name the nodes; %s", chooseNodeColumn)
	}
	t.Notef(t.header.line, "no column is headed node, host or name, so the first, %q, names the nodes; if that is wrong, %s", t.header.cell(at), chooseNodeColumn)
	return at, nil
}

// holdsIntegers reports whether most of a column's first cells are whole numbers.
// The others may be remarks, or a repeated header.
func holdsIntegers(rows []row, column int) bool {
	balance := 0
	for _, r := range rows[:min(len(rows), sampleRows)] {
		cell := r.cell(column)
		switch {
		case cell == "" || strings.HasPrefix(cell, "#") || isNodeHeader(cell):
		case strings.Trim(cell, "0123456789") == "":
			balance++
		default:
			balance--
		}
	}
	return balance > 0
}

// holdsNames reports whether most of a column's first cells are single words, and no two are the same.
func holdsNames(rows []row, column int) bool {
	seen := map[string]bool{}
	balance := 0
	for _, r := range rows[:min(len(rows), sampleRows)] {
		cell := r.cell(column)
		isWord := strings.ContainsFunc(cell, unicode.IsLetter) && !strings.Contains(cell, " ") && !isNumber(standardUnit(cell))
		switch {
		case r.filled == 0 || strings.HasPrefix(r.cell(0), "#") || isNodeHeader(cell):
		case !isWord || cell == "NA":
			balance--
		case seen[cell]:
			return false
		default:
			seen[cell] = true
			balance++
		}
	}
	return balance > 0
}

// dropRowNumbers empties the columns that only count the rows: the index of pandas
// or R, which has no header until pandas reads it back, and a column headed #.
func (t *table) dropRowNumbers(rows []row) {
	for column := 0; column <= t.header.first(); column++ {
		header := t.header.cell(column)
		namesCount := (header == "#" || strings.HasPrefix(header, "Unnamed: ")) && t.header.filled > 1
		if (header == "" || namesCount) && holdsIntegers(rows, column) {
			t.header.set(column, "")
			for i := range rows {
				cell := rows[i].cell(column)
				if cell == header || strings.Trim(cell, "0123456789") == "" {
					rows[i].set(column, "")
				}
			}
		}
	}
}
