// Package jobfile reads job files.
package jobfile

import "github.com/berth/berth/internal/files"

// Options adjusts what Read accepts.
type Options = files.JobOptions

// The entry points.
var (
	Read              = (*files.File).Jobs
	ParseReplaceAfter = files.ParseReplaceAfter
)
