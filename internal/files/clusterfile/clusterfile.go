// Package clusterfile reads and writes cluster files.
package clusterfile

import "github.com/berth/berth/internal/files"

// The entry points.
var (
	Read      = (*files.File).Cluster
	WriteYAML = files.WriteClusterYAML
	WriteJSON = files.WriteClusterJSON
)
