// Package document reads and writes YAML and JSON for job files and cluster files.
//
// Both formats are parsed into one tree of [Value]s, each with its line. A
// scalar in that tree is only its spelling, and the field that takes it decides
// whether it is text, a number or a boolean. That is why 3.10, no and 007 stay
// text where text is wanted.
//
// A [Schema] lists the fields of a Go struct. Each [Field] has a key, a place
// in the struct and a [Codec], and that one entry serves to read the field, to
// write it, and to suggest its key when a user misspells it.
//
// Struct tags and the libraries' own unmarshalling were rejected: their errors
// lose the line, and they choose a scalar's type before its field is known. The
// libraries still do all the scanning, quoting and printing.
package document
