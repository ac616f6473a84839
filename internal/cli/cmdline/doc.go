// Package cmdline has the flag values and argument checks that several commands use:
// output formats, durations, sizes, and a choice among words.
//
// A value is parsed when its flag is set, so that a bad one is a usage error that names
// the flag. Durations and sizes are written as they are in job files.
package cmdline
