// Package nodetext reads and writes node ids and attributes as people type them.
//
// Cluster files, tables and the command line share this spelling. An
// attribute's key is its name, with an optional type after it, as in
// driver:VERSION. In a cluster file it may also have an owner before it, as in
// nm.yarn.io/driver.
//
// The checks here repeat some that the cluster makes, because only the reader
// of a file still knows the line.
package nodetext
