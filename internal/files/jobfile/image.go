package jobfile

import (
	"github.com/berth/berth/internal/files/document"
	"github.com/berth/berth/job"
)

// mounts keeps each path as it is written, where [document.Words] would normalize it.
var mounts = document.Codec[[]string]{Read: readMounts, Write: document.Words.Write}

func readMounts(o document.Object, key string) []string {
	return document.ReadList(o, key, func(r *document.Reader, item *document.Value) string { return r.Item(key, item) })
}

// bindImage is [document.Bind] for a part of the job's image. The job has an image only if the file gives some part of one.
func bindImage[V any](key string, codec document.Codec[V], at func(*job.Image) *V) document.Field[job.Job] {
	return document.Field[job.Job]{
		Key: key,
		Read: func(o document.Object, j *job.Job) {
			value := codec.Read(o, key)
			isEmpty := codec.Write(value) == nil
			if isEmpty {
				return
			}
			if j.Image == nil {
				j.Image = &job.Image{}
			}
			*at(j.Image) = value
		},
		Write: func(j *job.Job) *document.Value {
			if j.Image == nil {
				return nil
			}
			return codec.Write(*at(j.Image))
		},
	}
}
