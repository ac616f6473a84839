package client

import (
	"context"
	"io"
	"time"

	berthv1 "github.com/berth/berth/api/berth/v1"
	"github.com/berth/berth/internal/archive"
)

// Download says what [Client.Download] fetches, and where to.
type Download struct {
	// Path is a file or a directory on the node. It may be relative to the instance's working directory.
	Path string
	// Name is what it is called within the local directory Dir. Nothing is written but that,
	// and what is beneath it. Files there are replaced, and directories are merged.
	Dir, Name string
	// KeepAfter, if set, protects local files that were modified after it. The download's
	// version is put beside each, with ".downloaded" after its name.
	KeepAfter time.Time
	// Progress, if set, is told of each further piece's size.
	Progress func(bytes int)
}

// Download copies files from an instance, given by its id, that runs or has ended. They are read
// with the instance's rights. A file appears whole or not at all. It returns notes for the user.
func (c *Client) Download(ctx context.Context, instance string, d Download) (notes []string, err error) {
	ctx, end := context.WithCancel(ctx)
	defer end()
	t, err := c.openTunnel(ctx, &berthv1.TunnelOpen{
		Instance: instance, Purpose: &berthv1.TunnelOpen_Download_{Download: &berthv1.TunnelOpen_Download{Path: d.Path}},
	})
	if err != nil {
		return nil, err
	}
	from := &downloadReader{ctx: ctx, tunnel: t, progress: d.Progress}
	kept := func(name string) {
		from.notes = append(from.notes, name+" has changed here meanwhile, so the job's is in "+name+archive.KeptSuffix)
	}
	err = archive.UnpackDownload(from, archive.Target{Dir: d.Dir, Name: d.Name, KeepAfter: d.KeepAfter, Kept: kept})
	if err == nil {
		_, err = io.Copy(io.Discard, from) // only the tunnel's end says whether the archive had everything
	}
	return from.notes, err
}

type downloadReader struct {
	ctx      context.Context
	tunnel   *tunnel
	progress func(int)
	rest     []byte
	notes    []string
}

func (r *downloadReader) Read(p []byte) (int, error) {
	for len(r.rest) == 0 {
		message, err := r.tunnel.receive(r.ctx)
		if err != nil {
			return 0, err
		}
		if note := message.GetStderr(); note != nil {
			r.notes = append(r.notes, string(note))
		}
		r.rest = message.GetData()
		if r.progress != nil {
			r.progress(len(r.rest))
		}
	}
	n := copy(p, r.rest)
	r.rest = r.rest[n:]
	return n, nil
}
