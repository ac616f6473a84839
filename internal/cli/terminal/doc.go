// Package terminal writes text for people: lines, tables, colours and progress.
//
// Names, attributes and reasons come from other users, and may hold escape sequences.
// [Screen.Linef] and [Table] therefore escape every value that they print. Colour is a
// type, [Text], and not codes in a string, so it survives the escaping, takes no room in
// a column, and is dropped when the stream is not a terminal.
//
// Tables are laid out here because text/tabwriter counts runes, and so misaligns wide
// characters and colour codes.
package terminal
