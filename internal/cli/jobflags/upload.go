package jobflags

import (
	"context"
	"errors"
	"fmt"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/archive"
	"github.com/berth/berth/internal/cli/session"
	"github.com/berth/berth/job"
)

// Upload sends the directories that jobs name, each once, and puts their digests in their place.
// With a nil client it sends nothing, and the digests serve to compare the jobs with live ones.
func Upload(ctx context.Context, sess *session.Session, c *client.Client, jobs []job.Job) error {
	digests := map[string]string{}
	for i := range jobs {
		j := &jobs[i]
		if j.Upload == "" || archive.IsDigest(j.Upload) {
			continue
		}
		if digests[j.Upload] == "" {
			digest, err := UploadDirectory(ctx, sess, c, j.Upload)
			if err != nil {
				return err
			}
			digests[j.Upload] = digest
		}
		j.Upload = digests[j.Upload]
	}
	return nil
}

// UploadDirectory shows its progress on a terminal, and returns the digest. With a nil client it sends nothing.
func UploadDirectory(ctx context.Context, sess *session.Session, c *client.Client, dir string) (string, error) {
	bar := sess.Stderr.NewProgress()
	progress := func(doing string, done, total int64) {
		bar.Bar(fmt.Sprintf("%-9s", doing), float64(done)/float64(max(total, 1)))
	}
	var uploaded client.Uploaded
	var err error
	if c == nil {
		uploaded.Digest, err = client.Digest(dir, progress)
	} else {
		uploaded, err = c.Upload(ctx, dir, progress)
	}
	bar.Wipe()
	sess.Warn(uploaded.Warnings...)
	switch {
	case errors.Is(err, archive.ErrTooLarge):
		return "", session.Usagef("cannot upload %s: %w", dir, err)
	case err != nil:
		return "", fmt.Errorf("cannot upload %s: %w", dir, err)
	}
	return uploaded.Digest, nil
}
