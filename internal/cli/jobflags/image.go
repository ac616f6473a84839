package jobflags

import (
	"slices"

	"github.com/berth/berth/job"
)

func (s builder) addImage() {
	s.word("image", "run in the container image `NAME`, such as python:3.12; with no command, run the image's own", func(j *job.Job, text string) {
		image := ownImage(j)
		image.Name, image.Digest, image.Platforms = text, "", nil
	})
	s.list("mount", "mounts", "show a path of the node inside the image, as `SRC:DST[:ro]`; may be repeated", setMounts)
}

// ownImage gives a job an image that it shares with no other.
func ownImage(j *job.Job) *job.Image {
	var image job.Image
	if j.Image != nil {
		image = *j.Image
	}
	j.Image = &image
	return j.Image
}

// setMounts adds to the file's mounts, and overrides those with the same target.
func setMounts(j *job.Job, texts []string) error {
	targets := map[string]bool{}
	for _, text := range texts {
		mount, err := job.ParseMount(text)
		if err != nil {
			return err
		}
		targets[mount.Target] = true
	}
	image := ownImage(j)
	kept := slices.DeleteFunc(slices.Clone(image.Mounts), func(text string) bool {
		mount, _ := job.ParseMount(text) // a bad one stays, for validation to refuse
		return targets[mount.Target]
	})
	image.Mounts = slices.Concat(kept, texts)
	return nil
}
