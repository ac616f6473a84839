// Package table reads CSV files and .xlsx workbooks as people really keep them.
//
// Both formats first become the same rows of trimmed text, each with its line.
// The header is then found among the first rows, since a title or export
// details may stand above it. [Nodes] and [Attributes] go on to find the column
// that names the nodes; [Records] serves a caller that knows its columns.
//
// One rule decides every doubt. Where a wrong guess would give wrong data, such
// as a decimal comma or two columns that could name the nodes, the file is
// refused. Where the guess is safe, such as skipping a title, it is made, and a
// note says so.
//
// [WriteAttributes] goes the other way, and escapes each cell that a
// spreadsheet would turn into a number, a date or a formula.
package table
