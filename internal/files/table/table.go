// Package table reads CSV files and workbooks.
package table

import "github.com/berth/berth/internal/files"

// NodeColumn is the key of the column that names the nodes.
const NodeColumn = files.NodeColumn

// Record is a row of a table.
type Record = files.Record

// The entry points.
var (
	ParseColumns    = files.ParseColumns
	Attributes      = (*files.File).Attributes
	Records         = (*files.File).Records
	WriteAttributes = files.WriteAttributes
)
