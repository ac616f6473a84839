package server

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"connectrpc.com/connect"
	"connectrpc.com/grpchealth"

	"github.com/berth/berth/api/berth/v1/berthv1connect"
	"github.com/berth/berth/internal/server/yarn"
)

// MarkServing makes /healthz answer 200. Other routes work before it, so that a local agent can join.
func (s *Server) MarkServing() { s.serving.Store(true) }

// healthy asks nothing of etcd, so that its outage does not get every server restarted.
func (s *Server) healthy() error {
	if !s.serving.Load() {
		return errors.New("starting")
	}
	if stuck := s.service.leader.Status().Stuck; stuck > 0 {
		return fmt.Errorf("the writer has been stuck for %s; the log says where", stuck.Round(time.Second))
	}
	return nil
}

func (s *Server) ready() error {
	switch {
	case s.open.Err() != nil:
		return errors.New("shutting down")
	case s.serving.Load() && s.service.leader.Status().Leader == "":
		return errors.New("no server leads")
	default:
		return s.healthy()
	}
}

func probe(check func() error) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		if err := check(); err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, "ok")
	}
}

// checker is /readyz for gRPC.
type checker struct{ server *Server }

func (c checker) Check(_ context.Context, r *grpchealth.CheckRequest) (*grpchealth.CheckResponse, error) {
	if r.Service != "" && r.Service != berthv1connect.BerthServiceName && r.Service != yarn.ServiceName {
		return nil, connect.NewError(connect.CodeNotFound, fmt.Errorf("there is no service %.80q", r.Service))
	}
	status := grpchealth.StatusNotServing
	if c.server.ready() == nil {
		status = grpchealth.StatusServing
	}
	return &grpchealth.CheckResponse{Status: status}, nil
}
