// Package translate turns nodes and pods into Berth's nodes and jobs.
package translate

import "github.com/berth/berth/internal/kube"

type (
	// Fleet translates for one set of nodes.
	Fleet = kube.Fleet
	// Job is a pod in Berth's conditions.
	Job = kube.Job
)

// NewFleet prepares to translate.
var NewFleet = kube.NewFleet
