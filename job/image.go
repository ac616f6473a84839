package job

import (
	"errors"
	"fmt"
	"path"
	"strings"
	"unicode"
	"unicode/utf8"
)

const (
	maxImageName = 512
	maxMounts    = 64
	maxLogin     = 32 << 10
)

// Image is the container image that a job runs in, with what only such a job can have.
// Copies of a job share it, so replace it rather than change it.
type Image struct {
	// Name is written as for docker pull: "python:3.12", or "registry.example.com/team/app@sha256:...".
	Name string
	// Mounts show paths of the node inside the image. Each is "SRC:DST" or "SRC:DST:ro"; see [ParseMount].
	Mounts []string
	// Login opens a private registry. No answer of the server has it, not even to the job's owner.
	// If it is zero, the client sends what Docker's configuration has for that registry.
	Login Login

	// Digest is what Name meant when the job was submitted, and so what every instance runs.
	// The server sets it and Platforms, whatever the submitter gives.
	Digest string
	// Platforms are those that the image has a build for, as OS/ARCH: "linux/amd64". None means that they are not known.
	Platforms []string
}

// Login is one registry's credentials, as Docker keeps them. The zero Login is anonymous.
type Login struct {
	Username, Password string
	// IdentityToken is traded for access, in place of a password. RegistryToken is sent as it is.
	IdentityToken, RegistryToken string
}

// String keeps the secrets out of whatever prints a job.
func (l Login) String() string {
	if l == (Login{}) {
		return "anonymous"
	}
	return "(hidden)"
}

// GoString is String.
func (l Login) GoString() string { return l.String() }

// Mount shows a file or directory of the node inside an image.
type Mount struct {
	// Source is on the node, and Target in the image. Both are absolute and clean.
	Source, Target string
	ReadOnly       bool
}

// ParseMount reads SRC:DST, SRC:DST:ro or SRC:DST:rw.
func ParseMount(text string) (Mount, error) {
	parts := strings.Split(text, ":")
	switch {
	case len(parts) < 2 || len(parts) > 3:
		return Mount{}, fmt.Errorf("%.200q is not SRC:DST or SRC:DST:ro; write it as /data/sets:/data:ro", text)
	case len(parts) == 3 && parts[2] != "ro" && parts[2] != "rw":
		return Mount{}, fmt.Errorf("%.200q ends in %.20q; write ro for read-only, or leave that part out", text, parts[2])
	case strings.ContainsRune(text, 0) || !utf8.ValidString(text):
		return Mount{}, fmt.Errorf("%.200q has a NUL byte or is not UTF-8; mount a directory above it", text)
	case !path.IsAbs(parts[0]):
		return Mount{}, fmt.Errorf("%.200q is not an absolute path; give the path on the node, from /", parts[0])
	case !path.IsAbs(parts[1]):
		return Mount{}, fmt.Errorf("%.200q is not an absolute path; give the path in the image, from /", parts[1])
	}
	m := Mount{Source: path.Clean(parts[0]), Target: path.Clean(parts[1]), ReadOnly: len(parts) == 3 && parts[2] == "ro"}
	if m.Target == "/" {
		return Mount{}, fmt.Errorf("%.200q would hide the whole image; mount it on a directory such as /data", text)
	}
	return m, nil
}

// Runs reports whether the job has something to run: a command, or else its image's own.
func (j *Job) Runs() bool { return len(j.Command) > 0 || j.Image != nil }

// Repository is the image's name without its tag or digest.
func (i *Image) Repository() string {
	name, _, _ := strings.Cut(i.Name, "@")
	colon := strings.LastIndex(name, ":")
	if colon > strings.LastIndex(name, "/") {
		return name[:colon]
	}
	return name
}

// checkImage leaves the grammar of names to the server, which resolves them.
func (j *Job) checkImage() error {
	image := j.Image
	if image == nil {
		return nil
	}
	isUnfit := func(r rune) bool { return r > unicode.MaxASCII || r <= ' ' }
	login := image.Login
	switch {
	case image.Name == "" && len(image.Mounts) > 0:
		return fault("mounts", "only a job with an image has mounts, as any other sees the node's files already; give an image, or drop them")
	case image.Name == "":
		return fault("image", "its name is empty; give one such as python:3.12")
	case len(image.Name) > maxImageName:
		return fault("image", "its name has %d bytes; the limit is %d", len(image.Name), maxImageName)
	case strings.ContainsFunc(image.Name, isUnfit):
		return fault("image", "%q is not an image's name; write it as python:3.12, and give a command apart from it", image.Name)
	case j.Hold:
		return fault("image", "a held job runs nothing; drop hold or the image")
	case len(image.Mounts) > maxMounts:
		return fault("mounts", "there are %d; the limit is %d", len(image.Mounts), maxMounts)
	case len(login.Username)+len(login.Password)+len(login.IdentityToken)+len(login.RegistryToken) > maxLogin:
		return fault("registryLogin", "it has more than %d bytes; give only the credentials for this image's registry", maxLogin)
	}
	targets := map[string]bool{}
	for i, text := range image.Mounts {
		mount, err := ParseMount(text)
		if err == nil && targets[mount.Target] {
			err = errors.New(mount.Target + " is mounted twice; drop one")
		}
		if err != nil {
			return faultAt("mounts", i, err)
		}
		targets[mount.Target] = true
	}
	return nil
}
