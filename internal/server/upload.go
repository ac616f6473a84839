package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"connectrpc.com/connect"

	berthv1 "github.com/berth/berth/api/berth/v1"
	"github.com/berth/berth/internal/archive"
	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/internal/input/refusal"
	"github.com/berth/berth/internal/login/token"
	"github.com/berth/berth/internal/server/uploads"
	"github.com/berth/berth/job"
	"github.com/berth/berth/report"
)

func (s *service) Upload(ctx context.Context, stream *connect.ClientStream[berthv1.UploadRequest]) (*berthv1.UploadResponse, error) {
	if !stream.Receive() && stream.Err() != nil {
		return nil, stream.Err()
	}
	first := stream.Msg()
	if !archive.IsDigest(first.GetDigest()) {
		return nil, refusal.New(refusal.Invalid, "digest: %.80q is not sha256: and 64 digits of lower-case hexadecimal", first.GetDigest())
	}
	key := archive.KeyOf(caller(ctx).Name, first.GetDigest())
	reply := &berthv1.UploadResponse{Known: s.uploads.Use(key)}
	if !reply.Known {
		needs := func() (uploads.Needs, error) { return s.neededUploads(ctx) }
		err := s.uploads.Put(key, first.GetSize(), &uploadReader{stream, first.GetData()}, needs)
		if errors.Is(err, archive.ErrMismatch) {
			return nil, invalid(err)
		} else if err != nil {
			return nil, err
		}
	}
	if behind := s.uploads.AwaitMirrors(ctx); behind > 0 {
		reply.Warnings = []string{fmt.Sprintf("%d of the other servers have no copy of the upload yet; their logs say why", behind)}
	}
	return reply, nil
}

type uploadReader struct {
	stream *connect.ClientStream[berthv1.UploadRequest]
	rest   []byte
}

func (r *uploadReader) Read(p []byte) (int, error) {
	for len(r.rest) == 0 {
		if !r.stream.Receive() {
			return 0, cmp.Or(r.stream.Err(), io.EOF)
		}
		r.rest = r.stream.Msg().GetData()
	}
	n := copy(p, r.rest)
	r.rest = r.rest[n:]
	return n, nil
}

// checkUploads refuses a job that names an upload which the caller has not made. A dry run makes none.
func (s *service) checkUploads(ctx context.Context, jobs []job.Job, dryRun bool) error {
	checked := map[string]bool{"": true}
	for _, j := range jobs {
		var problem error
		switch {
		case checked[j.Upload]:
		case !archive.IsDigest(j.Upload):
			problem = fmt.Errorf("%.80q is not the digest of an upload; 'berth upload DIR' makes one", j.Upload)
		case !dryRun && !s.uploads.Use(archive.KeyOf(caller(ctx).Name, j.Upload)):
			problem = fmt.Errorf("you have no upload %s, or no longer; upload the directory again", j.Upload)
		}
		if problem != nil {
			return invalid(&job.FieldError{Field: "upload", Err: problem})
		}
		checked[j.Upload] = true
	}
	return nil
}

// checkKeptUpload refuses to run a job again whose upload has made room for others. If it is there, it now stays.
func (s *service) checkKeptUpload(ctx context.Context, ref string) error {
	by := caller(ctx)
	j, err := read(ctx, s, func(c *cluster.Cluster) (report.Job, error) { return c.Job(by, ref) })
	if err != nil || j.Spec.Upload == "" || !by.Admin && by.Name != j.Owner {
		return nil //nolint:nilerr // the change itself says what is wrong with the job's name or the caller
	}
	if !s.uploads.Use(archive.KeyOf(j.Owner, j.Spec.Upload)) {
		return refusal.New(refusal.Conflict, "the server no longer has the upload of job %q; send the same files with 'berth upload DIR', or submit the job again", j.Name)
	}
	return nil
}

func (s *service) neededUploads(ctx context.Context) (uploads.Needs, error) {
	uses, err := readAll(ctx, s, func(c *cluster.Cluster, page cluster.Page) ([]cluster.UploadUse, string, error) {
		uses, next := c.Uploads(page)
		return uses, next, nil
	})
	needed := uploads.Needs{}
	for _, use := range uses {
		key := archive.KeyOf(use.Owner, use.Digest)
		needed[key] = needed[key] || use.Live
	}
	return needed, err
}

// sweepUploads removes those that no kept job needs, whenever this server leads.
func (s *service) sweepUploads(ctx context.Context, interval time.Duration) {
	s.leader.EachTerm(ctx, func(term context.Context) {
		for pause(term, interval) == nil {
			if s.uploads.IsIdle() {
				continue
			}
			began := time.Now()
			if needed, err := s.neededUploads(term); err == nil {
				s.uploads.Sweep(needed, began)
			}
		}
	})
}

// mirrorUploads copies the leader's uploads, whenever another server leads.
func (s *Server) mirrorUploads(ctx context.Context) {
	client, secret := token.Unshared(s.proxy.client), s.service.authority.ServersSecret
	var complained time.Time
	for rest := time.Duration(0); pause(ctx, rest) == nil; {
		rest = 100 * time.Millisecond
		address, reign := s.proxy.follow()
		leader, err := token.BaseURL(address)
		if address == "" || err != nil || s.service.leader.Status().Leading {
			continue
		}
		mirroring, untie := tie(ctx, reign)
		err = s.service.uploads.Mirror(mirroring, client, leader, secret)
		if mirroring.Err() == nil {
			if time.Since(complained) > time.Minute {
				complained = time.Now()
				s.log.Warn("the leader's uploads cannot be copied now", "why", err)
			}
			_ = pause(mirroring, 3*time.Second) // long enough that the leader stops waiting for this server
		}
		untie()
	}
}
