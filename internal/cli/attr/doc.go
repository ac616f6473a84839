// Package attr has the commands that list and change nodes' attributes: attr with its
// subcommands, and the two commands that take YARN's syntax.
//
// Setting, unsetting and importing all build one [fleet.Change], which the server applies
// to all of its nodes or to none. Listings are summarized here from the server's raw list.
package attr
