// Package read reads the Kubernetes objects in a file: what kubectl, Helm or
// Kustomize prints, or a manifest that someone typed.
//
// The dump of a large cluster is gigabytes, so the file is never held whole.
// This package cuts it into objects, and hands the JSON of each to
// [kube.Objects], which keeps only what bears on scheduling. JSON is streamed
// token by token. The YAML library cannot stream within a document, so a long
// list is cut between its items and parsed in batches.
//
// Every error names the line on which its object starts. A file that is cut
// short is refused, since a plan on part of a cluster would look right and be wrong.
package read
