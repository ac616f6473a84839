package agents

import (
	"context"
	"errors"
	"io"
	"io/fs"

	"connectrpc.com/connect"

	agentv1 "github.com/berth/berth/internal/api/berth/agent/v1"
	"github.com/berth/berth/internal/archive"
	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/internal/input/refusal"
	"github.com/berth/berth/internal/server/auth"
)

var errNoUpload = connect.NewError(connect.CodeNotFound, errors.New("the server no longer has its upload; submit the job again"))

// FetchUpload gives a node only the uploads of its own live instances.
func (s service) FetchUpload(ctx context.Context, r *agentv1.FetchUploadRequest, stream *connect.ServerStream[agentv1.FetchUploadResponse]) error {
	by, _ := auth.FromContext(ctx)
	var use cluster.UploadUse
	err := s.hub.leader.Do(ctx, func(c *cluster.Cluster) (err error) {
		use, err = c.UploadOf(by.Node, r.GetInstance())
		return err
	})
	if err != nil {
		return status(err)
	}
	file, err := s.hub.uploads.Read(archive.KeyOf(use.Owner, use.Digest))
	if errors.Is(err, fs.ErrNotExist) {
		return errNoUpload
	} else if err != nil {
		return status(err)
	}
	defer file.Close()
	for piece := make([]byte, 128<<10); ; {
		n, err := file.Read(piece)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err == nil {
			err = stream.Send(&agentv1.FetchUploadResponse{Data: piece[:n]})
		}
		if err != nil {
			return status(err)
		}
	}
}

func (s service) CheckUploads(ctx context.Context, r *agentv1.CheckUploadsRequest) (*agentv1.CheckUploadsResponse, error) {
	if by, _ := auth.FromContext(ctx); by.Node == "" {
		return nil, status(refusal.New(refusal.Denied, "only a node's own credential may ask about uploads"))
	}
	reply := &agentv1.CheckUploadsResponse{}
	for _, key := range r.GetKeys() {
		if !s.hub.uploads.Has(archive.Key(key)) {
			reply.Removed = append(reply.Removed, key)
		}
	}
	return reply, nil
}
