package client

import (
	"context"
	"errors"
	"io"
	"os"
	"time"

	berthv1 "github.com/berth/berth/api/berth/v1"
	"github.com/berth/berth/internal/archive"
)

// Uploaded is a directory that jobs can start in.
type Uploaded struct {
	// Digest is the value for [job.Job.Upload].
	Digest string
	// Known says that the server had it already.
	Known    bool
	Warnings []string
}

// Progress is told how many bytes have been dealt with, while "packing" and then while "uploading".
type Progress func(doing string, done, total int64)

// Upload stores the files of dir that git does not ignore, for the caller's own jobs. Submit one
// within ten minutes; the upload then stays for as long as the job is kept. The error is
// [ErrLimit] for more than 1 GiB or 100,000 files. progress may be nil.
func (c *Client) Upload(ctx context.Context, dir string, progress Progress) (Uploaded, error) {
	if progress == nil {
		progress = func(string, int64, int64) {}
	}
	// The digest must go first, and packing twice could meet a file that has changed.
	packed, err := os.CreateTemp("", "berth-upload-")
	if err != nil {
		return Uploaded{}, err
	}
	defer packed.Close()
	if err := os.Remove(packed.Name()); err != nil {
		return Uploaded{}, err
	}
	first := &berthv1.UploadRequest{}
	if first.Digest, err = pack(dir, interruptible{ctx, packed}, progress); err != nil {
		return Uploaded{}, err
	}
	if first.Size, err = packed.Seek(0, io.SeekCurrent); err != nil {
		return Uploaded{}, err
	}
	const attempts = 5
	for attempt := 1; ; attempt++ {
		s, err := c.findServer(ctx)
		if err != nil {
			return Uploaded{}, err
		}
		reply, err := c.sendUpload(ctx, s, first, packed, progress)
		if !errors.Is(err, ErrUnreachable) || attempt == attempts {
			return Uploaded{first.Digest, reply.GetKnown(), reply.GetWarnings()}, err
		}
		time.Sleep(200 * time.Millisecond)
	}
}

// Digest returns the digest that [Client.Upload] would give, and sends nothing. It serves for a dry run.
func Digest(dir string, progress Progress) (string, error) {
	if progress == nil {
		progress = func(string, int64, int64) {}
	}
	return pack(dir, io.Discard, progress)
}

func pack(dir string, to io.Writer, progress Progress) (string, error) {
	upload, err := archive.NewUpload(dir)
	switch {
	case errors.Is(err, archive.ErrTooLarge):
		return "", fail(ErrLimit, "%w", err)
	case err != nil:
		return "", fail(ErrInvalid, "%w", err)
	}
	return upload.Pack(to, func(read int64) { progress("packing", read, upload.Size) })
}

type interruptible struct {
	ctx context.Context
	to  io.Writer
}

func (w interruptible) Write(data []byte) (int, error) {
	if err := w.ctx.Err(); err != nil {
		return 0, err
	}
	return w.to.Write(data)
}

func (c *Client) sendUpload(ctx context.Context, s server, first *berthv1.UploadRequest, packed io.ReaderAt, progress Progress) (*berthv1.UploadResponse, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, err := s.bulk.Upload(ctx)
	if err != nil {
		return nil, c.broken(ctx, err)
	}
	buffer := make([]byte, 4*piece)
	// A send fails once the server has answered, which it does early for an upload that it knows or refuses.
	for sent, next := int64(0), first; stream.Send(next) == nil && sent < first.Size; {
		n, err := packed.ReadAt(buffer, sent)
		if n == 0 {
			return nil, err
		}
		next = &berthv1.UploadRequest{Data: buffer[:n]}
		sent += int64(n)
		progress("uploading", sent, first.Size)
	}
	reply, err := stream.CloseAndReceive()
	if err != nil {
		return nil, c.broken(ctx, err)
	}
	return reply, nil
}
