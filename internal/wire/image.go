package wire

import (
	berthv1 "github.com/berth/berth/api/berth/v1"
	"github.com/berth/berth/job"
	"github.com/berth/berth/report"
)

func encodeImage(image *job.Image, m *berthv1.Job) {
	if image == nil {
		return
	}
	m.Image, m.Mounts, m.ImageDigest, m.ImagePlatforms = image.Name, image.Mounts, image.Digest, image.Platforms
	login := image.Login
	if login != (job.Login{}) {
		m.RegistryLogin = &berthv1.RegistryLogin{
			Username: login.Username, Password: login.Password, IdentityToken: login.IdentityToken, RegistryToken: login.RegistryToken,
		}
	}
}

// decodeImage keeps mounts or a login that come without an image, for validation to refuse.
func decodeImage(m *berthv1.Job) *job.Image {
	login := m.RegistryLogin
	if m.Image == "" && len(m.Mounts) == 0 && login == nil {
		return nil
	}
	return &job.Image{
		Name: m.Image, Mounts: m.Mounts, Digest: m.ImageDigest, Platforms: m.ImagePlatforms,
		Login: job.Login{
			Username: login.GetUsername(), Password: login.GetPassword(),
			IdentityToken: login.GetIdentityToken(), RegistryToken: login.GetRegistryToken(),
		},
	}
}

func encodePull(p *report.Pull) *berthv1.Pull {
	if p == nil {
		return nil
	}
	return &berthv1.Pull{DoneBytes: p.Done, TotalBytes: p.Total, Note: p.Note}
}

func decodePull(m *berthv1.Pull) *report.Pull {
	if m == nil {
		return nil
	}
	return &report.Pull{Done: m.DoneBytes, Total: m.TotalBytes, Note: m.Note}
}
