package clusterfile

import "github.com/berth/berth/internal/files/document"

// DocumentedShapes are those whose every key docs/reference/files.md must describe.
var DocumentedShapes = []document.Shape{runningShape, clusterSchema.Shape, nodeSchema(nil).Shape}
