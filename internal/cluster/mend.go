package cluster

import (
	"github.com/berth/berth/job"
)

// mayAlter gives the test of whether the caller's token allows a mended job. It
// is nil if the token refuses the job as it is, which a note says instead.
func (caps *Caps) mayAlter(spec *job.Job) func(*job.Job) bool {
	if caps.allow(spec) != nil {
		return nil
	}
	return func(mended *job.Job) bool { return caps.allow(mended) == nil }
}
