// Package server is Berth's HTTP side: it checks each request's token and role,
// and answers from the leader's loop, or passes the request to the server that leads.
package server

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"connectrpc.com/connect"
	"connectrpc.com/grpchealth"
	"connectrpc.com/grpcreflect"

	"github.com/berth/berth/api/berth/v1/berthv1connect"
	"github.com/berth/berth/internal/registry"
	"github.com/berth/berth/internal/server/agents"
	"github.com/berth/berth/internal/server/auth"
	"github.com/berth/berth/internal/server/intake"
	"github.com/berth/berth/internal/server/leader"
	"github.com/berth/berth/internal/server/uploads"
	"github.com/berth/berth/internal/server/web"
	"github.com/berth/berth/internal/server/yarn"
)

const (
	maxRequest = 64 << 20
	// maxBulkMessage bounds each message of a bulk route.
	maxBulkMessage = 256 << 10
	// leastCompressed is high because gzip costs more than it saves on all but long lists.
	leastCompressed = 256 << 10
)

// Config sets up a Server.
type Config struct {
	Leader    *leader.Leader
	Authority *auth.Authority
	// UploadDir is where uploads are kept.
	UploadDir string
	// DownAfter is how long a node may be silent; zero is the default.
	DownAfter time.Duration
	// CAFile is the authority of other servers that were given their certificates.
	CAFile  string
	Version string
	Log     *slog.Logger // nil discards
}

// Server is the handler of every route.
type Server struct {
	service *service
	log     *slog.Logger
	mux     *http.ServeMux
	errors  *connect.ErrorWriter
	metrics *metrics
	proxy   *proxy
	budget  intake.Budget
	// sweepInterval is the time between two looks for uploads that are no longer needed.
	sweepInterval time.Duration

	serving atomic.Bool
	// open ends when Run's context does, and with it every stream and long wait.
	open  context.Context
	close context.CancelCauseFunc
}

// service implements berth.v1.BerthService. Its methods run only on the leader,
// for a caller who has the route's role.
type service struct {
	leader    *leader.Leader
	authority *auth.Authority
	hub       *agents.Hub
	uploads   *uploads.Store
	images    registry.Resolver
	version   string
	// batchTurn is held for as long as the cluster has a batch open.
	batchTurn leader.Turn
}

var errClosing = fmt.Errorf("%w: it is shutting down", leader.ErrUnavailable)

// New makes a Server. It needs Run.
func New(config Config) (*Server, error) {
	s := &Server{log: cmp.Or(config.Log, slog.New(slog.DiscardHandler)), mux: http.NewServeMux(), errors: connect.NewErrorWriter()}
	s.sweepInterval = 2 * cmp.Or(config.DownAfter, agents.DefaultDownAfter)
	stored := uploads.Open(config.UploadDir)
	s.service = &service{
		uploads:   stored,
		batchTurn: leader.NewTurn(),
		leader:    config.Leader, authority: config.Authority, version: config.Version,
		hub: agents.New(config.Leader, config.Authority, agents.Config{Uploads: stored, DownAfter: config.DownAfter, Log: s.log}),
	}
	s.metrics = newMetrics(s.service)
	var err error
	if s.proxy, err = newProxy(config, s.refuse); err != nil {
		return nil, err
	}
	s.open, s.close = context.WithCancelCause(context.Background())

	options := connect.WithHandlerOptions(
		codecs(),
		connect.WithReadMaxBytes(maxRequest),
		connect.WithCompressMinBytes(leastCompressed),
		quickGzip(),
		connect.WithInterceptors(outcomes{s.metrics, s.log}, excesses{}),
	)
	reflector := grpcreflect.NewStaticReflector(berthv1connect.BerthServiceName, yarn.ServiceName, grpchealth.HealthV1ServiceName)
	s.mux.Handle(berthv1connect.NewBerthServiceHandler(s.service, options))
	_, bulk := berthv1connect.NewBerthServiceHandler(s.service, options, connect.WithReadMaxBytes(maxBulkMessage))
	s.mux.Handle(berthv1connect.BerthServiceTunnelProcedure, bulk)
	s.mux.Handle(berthv1connect.BerthServiceUploadProcedure, bulk)
	s.mux.Handle(uploads.Route, stored.Handler(s.open, config.Authority.ServersSecret))
	s.mux.Handle(yarn.RPC(s.service.yarnBackend(), options))
	s.mux.Handle(yarnRoutes, yarn.REST(s.service.yarnBackend()))
	s.mux.Handle(s.service.hub.Handler(codecs(), connect.WithInterceptors(excesses{})))
	s.mux.Handle(grpcreflect.NewHandlerV1(reflector, options))
	s.mux.Handle(grpcreflect.NewHandlerV1Alpha(reflector, options))
	s.mux.Handle(grpchealth.NewHandler(checker{s}, connect.WithReadMaxBytes(1<<10)))
	s.mux.HandleFunc("GET /healthz", probe(s.healthy))
	s.mux.HandleFunc("GET /readyz", probe(s.ready))
	s.mux.Handle("GET "+metricsRoute, s.metrics.handler())
	s.mux.HandleFunc("GET "+discoveryRoute, s.discover)
	s.mux.HandleFunc("GET /{$}", web.Serve)
	s.mux.HandleFunc("GET "+web.Prefix, web.Serve)
	s.mux.HandleFunc("POST "+sessionRoute, s.signIn)
	s.mux.HandleFunc("DELETE "+sessionRoute, s.signOut)
	return s, nil
}

// Run does the server's work in the background until ctx ends. It then ends
// every stream and long wait, so that their callers move on. Short calls may finish.
func (s *Server) Run(ctx context.Context) {
	var work sync.WaitGroup
	work.Go(func() { s.service.hub.Run(s.open) })
	work.Go(func() { s.service.sweepUploads(s.open, s.sweepInterval) })
	work.Go(func() { s.mirrorUploads(s.open) })
	s.proxy.run(ctx)
	s.close(errClosing)
	work.Wait()
}
