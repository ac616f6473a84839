package cluster

import "github.com/berth/berth/internal/input/refusal"

// UploadUse is a kept job's need of an upload. The cluster has only the digest; the server has the bytes.
type UploadUse struct {
	Owner, Digest string
	Live          bool
}

// Uploads lists the uploads that the kept versions of jobs name. A page may be empty and not the last.
func (c *Cluster) Uploads(page Page) (list []UploadUse, next string) {
	slice := c.NewSlice()
	for j := range c.jobs.after(parseID(page.After)) {
		c.meter.Spend(scanEffort * len(j.versions))
		for _, v := range j.versions {
			if v.spec.Upload != "" {
				list = append(list, UploadUse{j.Owner, v.spec.Upload, j.isLive()})
			}
		}
		if slice.Over() || page.isFull(len(list), slice) {
			return list, formatID(j.ID)
		}
	}
	return list, ""
}

// UploadOf returns the upload of an instance that is live on a node.
func (l *ledger) UploadOf(node, instance string) (UploadUse, error) {
	in := l.instanceByID(instance)
	if in == nil || in.Node != node || !in.holdsNode() || in.version.spec.Upload == "" {
		return UploadUse{}, refusal.New(refusal.Denied, "the server knows of no upload for this instance on node %.80q", node)
	}
	return UploadUse{in.job().Owner, in.version.spec.Upload, true}, nil
}
