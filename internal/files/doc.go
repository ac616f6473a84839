// Package files opens the files that users give to Berth, and says where in
// them something is wrong.
//
// A [File] is text, whatever encoding and line ends it was saved with, and
// every line keeps its number. The packages below this one give the text its
// meaning: jobfile and clusterfile read YAML and JSON through package document,
// table reads CSV and workbooks, and kube/read takes Kubernetes' objects.
//
// All of them report in the same two ways. An [Error] names the file and the
// line, and ends the reading, so that nothing of a bad file takes effect. A
// note says what the reader had to assume or skip, and the reading goes on.
//
// Two kinds of file are not held as text. A workbook stays a zip archive until
// package table opens it. A large Kubernetes dump may be gigabytes, of which
// little bears on scheduling, so it stays open and is read as a stream.
package files
