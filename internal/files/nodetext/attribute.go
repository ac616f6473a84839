// Package nodetext reads attributes as people write them.
package nodetext

import "github.com/berth/berth/internal/files"

// ParseAttribute reads name=value.
var ParseAttribute = files.ParseAttribute
