package cluster

import (
	"slices"

	"github.com/berth/berth/job"
)

// The cluster never speaks to a registry. A job comes to it with its image resolved,
// so the digest is a part of a version like any other, and every instance runs it.

// SetImages takes an agent's list of the images that its node holds, most recently used first.
// The list only breaks ties, so it is neither stored nor wakes anything, and an agent sends it again to a new leader.
func (l *ledger) SetImages(id string, digests []string) {
	const mostImages, longestDigest = 64, len("sha512:") + 128
	n := l.nodes[id]
	if n == nil {
		return
	}
	digests = slices.Clone(digests[:min(len(digests), mostImages)])
	n.images = slices.DeleteFunc(digests, func(digest string) bool { return digest == "" || len(digest) > longestDigest })
	l.engine.SetImages(id, n.images)
}

// publicImage is what anyone may see of an image: its name, which says as much as a program's, and what placement reads.
func publicImage(image *job.Image) *job.Image {
	if image == nil {
		return nil
	}
	return &job.Image{Name: image.Name, Digest: image.Digest, Platforms: image.Platforms}
}

// withLogin returns image, or a copy of it if its login is another.
func withLogin(image *job.Image, login job.Login) *job.Image {
	if image == nil || image.Login == login {
		return image
	}
	changed := *image
	changed.Login = login
	return &changed
}

// borrowImage is the image of a job that is only planned, with what its asker cannot know taken from the live job's.
func borrowImage(planned, live *job.Job) *job.Image {
	if !planned.Runs() {
		return live.Image
	}
	if planned.Image == nil || live.Image == nil {
		return planned.Image
	}
	image := *planned.Image
	image.Mounts = live.Image.Mounts
	if image.Digest == "" && image.Name == live.Image.Name {
		image.Digest, image.Platforms = live.Image.Digest, live.Image.Platforms
	}
	return &image
}

// imageDifference is [Cluster.difference] for images. A login makes none.
func imageDifference(old, image *job.Image) string {
	switch {
	case old == nil && image == nil:
		return ""
	case old == nil:
		return "no image"
	case image == nil || old.Name != image.Name:
		return "the image " + old.Name
	case old.Digest != image.Digest:
		return "an earlier build of " + old.Name + ", whose tag has moved"
	case !slices.Equal(old.Mounts, image.Mounts):
		return "other mounts"
	}
	return ""
}

// renewLogin gives the login of a submission to the job's versions from the same repository.
// Many logins expire, and those versions may have to be pulled on yet another node.
func (l *ledger) renewLogin(j *jobState, image *job.Image) {
	for _, v := range j.versions {
		before := v.spec
		if before.Image == nil || before.Image.Login == image.Login || before.Image.Repository() != image.Repository() {
			continue
		}
		renewed := before.Whole()
		renewed.Image = withLogin(before.Image, image.Login)
		v.spec = l.templates.Share(renewed)
		if l.journal.Recording() {
			l.journal.OnUndo(func() { v.spec = before })
		}
		l.meter.Spend(editEffort)
		note(l, &l.changed.specs, v, &v.mark, altered)
	}
}
