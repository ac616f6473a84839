package server

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"time"

	"connectrpc.com/connect"

	"github.com/berth/berth/api/berth/v1/berthv1connect"
	"github.com/berth/berth/internal/api/berth/agent/v1/agentv1connect"
	"github.com/berth/berth/internal/input/refusal"
	"github.com/berth/berth/internal/login/token"
	"github.com/berth/berth/internal/server/auth"
	"github.com/berth/berth/internal/server/intake"
	"github.com/berth/berth/internal/server/leader"
	"github.com/berth/berth/internal/server/yarn"
)

const (
	// smallRequest is the size up to which a body takes nothing of the budget.
	smallRequest = 64 << 10
	// A call that is not long must be sent, and its answer read, within these.
	sendTime   = time.Minute
	answerTime = 5 * time.Minute
	// lastWords is how long a stream that has been ended may take to say why.
	lastWords = 2 * time.Second
)

// ServeHTTP is the one gate. It reads no body before it has admitted the caller.
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	growStack()
	route, err := routeOf(r)
	if err == nil && sameOrigin.Check(r) != nil {
		err = errCrossSite
	}
	if !route.long {
		hurry(w)
	}
	if err != nil {
		s.refuse(w, r, err)
		return
	}
	if route.least == anyone {
		s.mux.ServeHTTP(w, r)
		return
	}
	ctx := r.Context()
	who, err := s.authenticate(r)
	following := errors.Is(err, leader.ErrNotLeader)
	var next http.Handler = s.mux
	switch {
	case following && r.URL.Path == metricsRoute:
		err = s.proxy.vouch(r)
	case following:
		next, err = s.proxy, nil
	case err == nil:
		ctx, err = auth.NewContext(ctx, who), admit(who, route.least)
		if successor := s.service.authority.Successor(who.Trusts); successor != "" {
			w.Header().Set(token.AuthorityHeader, successor)
		}
	}
	if err == nil {
		err = checkForm(r)
	}
	if err != nil {
		s.refuse(w, r, err)
		return
	}
	if route.long {
		w.Header().Set("X-Accel-Buffering", "no") // or nginx would hold a stream's messages back
		var release func()
		ctx, release = s.bind(ctx, who, w, r)
		defer release()
	}
	r = r.WithContext(ctx)
	switch {
	case following, route.bulk: // it keeps no body
	case r.URL.Path == agentv1connect.AgentServiceAttachProcedure: // the hub has its own budget
	case route.long:
		intake.LimitLong(r)
	default:
		defer s.budget.Meter(r, smallRequest).Release()
	}
	next.ServeHTTP(w, r)
}

// hurry keeps a peer that stops sending or reading from holding a call for ever.
func hurry(w http.ResponseWriter) {
	// These fail only on a connection that is closed already.
	control, now := http.NewResponseController(w), time.Now()
	_, _ = control.SetReadDeadline(now.Add(sendTime)), control.SetWriteDeadline(now.Add(answerTime))
}

// checkForm catches what Connect would refuse late, or with no word of why.
func checkForm(r *http.Request) error {
	switch contentType := r.Header.Get("Content-Type"); {
	case r.ContentLength > maxRequest:
		return refusal.New(refusal.TooLarge, "the request has %d bytes; the limit is %d MiB, so send it in parts", r.ContentLength, maxRequest>>20)
	case !strings.HasPrefix(r.URL.Path, "/"+berthv1connect.BerthServiceName):
		return nil
	case r.Method != http.MethodPost || contentType == "" || contentType == "application/x-www-form-urlencoded":
		return refusal.New(refusal.Invalid, "a call is a POST with a type; with curl, give -H 'Content-Type: application/json' -d '{}'")
	default:
		return nil
	}
}

// bind ends a long call with its token and with the server, even one that is
// stuck on a peer that neither reads nor writes.
func (s *Server) bind(ctx context.Context, who auth.Identity, w http.ResponseWriter, r *http.Request) (context.Context, func()) {
	ctx, unbind := who.Bind(ctx)
	ctx, untie := tie(ctx, s.open)
	interrupted := make(chan struct{})
	spare := context.AfterFunc(ctx, func() {
		defer close(interrupted)
		// These fail only on a connection that is closed already.
		control := http.NewResponseController(w)
		_ = control.SetWriteDeadline(time.Now().Add(lastWords))
		if r.ProtoMajor > 1 {
			_ = control.SetReadDeadline(time.Now().Add(lastWords))
		}
	})
	return ctx, func() {
		// Nothing may touch w once the handler has returned.
		if !spare() {
			<-interrupted
		}
		untie()
		unbind()
	}
}

// tie makes ctx end with other too, for the same cause.
func tie(ctx, other context.Context) (context.Context, func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	stop := context.AfterFunc(other, func() { cancel(context.Cause(other)) })
	return ctx, func() {
		stop()
		cancel(nil)
	}
}

var httpStatuses = map[connect.Code]int{
	connect.CodeUnauthenticated:   http.StatusUnauthorized,
	connect.CodePermissionDenied:  http.StatusForbidden,
	connect.CodeNotFound:          http.StatusNotFound,
	connect.CodeResourceExhausted: http.StatusBadRequest,
}

// refuse answers in the form that the caller's protocol has for errors.
func (s *Server) refuse(w http.ResponseWriter, r *http.Request, err error) {
	coded := withCode(r.Context(), err)
	s.metrics.turnedAway.WithLabelValues(coded.Code().String()).Inc()
	status, ok := httpStatuses[coded.Code()]
	if !ok {
		status = http.StatusServiceUnavailable
	}
	if status == http.StatusUnauthorized {
		w.Header().Set("WWW-Authenticate", `Bearer realm="berth"`)
	}
	if strings.HasPrefix(r.URL.Path, yarnRoutes) {
		yarn.WriteError(w, r, status, errors.New(coded.Message()))
		return
	}
	// A write fails only when the caller has gone.
	_ = s.errors.Write(w, r, coded)
}
