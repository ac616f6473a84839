// Package read reads Kubernetes files.
package read

import "github.com/berth/berth/internal/files"

// Objects reads a Kubernetes file.
var Objects = (*files.File).Kubernetes
