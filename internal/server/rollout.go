package server

import (
	"context"
	"errors"

	"connectrpc.com/connect"

	berthv1 "github.com/berth/berth/api/berth/v1"
)

var errNotYet = connect.NewError(connect.CodeUnimplemented, errors.New("this server does not track readiness"))

func (s *service) Rollback(context.Context, *berthv1.RollbackRequest) (*berthv1.RollbackResponse, error) {
	return nil, errNotYet
}

func (s *service) GetEndpoints(context.Context, *berthv1.GetEndpointsRequest) (*berthv1.GetEndpointsResponse, error) {
	return nil, errNotYet
}

func (s *service) WatchEndpoints(context.Context, *berthv1.WatchEndpointsRequest, *connect.ServerStream[berthv1.WatchEndpointsResponse]) error {
	return errNotYet
}
