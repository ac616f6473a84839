package server

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime/debug"
	"strings"
	"time"

	"connectrpc.com/connect"

	"github.com/berth/berth/internal/input/refusal"
	"github.com/berth/berth/internal/server/auth"
	"github.com/berth/berth/internal/server/leader"
)

var refusalCodes = map[refusal.Class]connect.Code{
	refusal.Invalid:  connect.CodeInvalidArgument,
	refusal.NotFound: connect.CodeNotFound,
	refusal.Conflict: connect.CodeFailedPrecondition,
	refusal.Denied:   connect.CodePermissionDenied,
	refusal.TooLarge: connect.CodeResourceExhausted,
}

// withCode gives an error its status. Unavailable is the one that callers retry.
func withCode(ctx context.Context, err error) *connect.Error {
	class := refusal.ClassOf(err)
	if class == 0 && ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	if coded, ok := errors.AsType[*connect.Error](err); ok {
		return coded
	}
	code := connect.CodeInternal
	switch {
	case errors.Is(err, auth.ErrUnauthenticated):
		code = connect.CodeUnauthenticated
	case class != 0:
		code = refusalCodes[class]
	case errors.Is(err, leader.ErrFull):
		code = connect.CodeResourceExhausted
	case errors.Is(err, leader.ErrUnavailable), errors.Is(err, leader.ErrNotLeader):
		code = connect.CodeUnavailable
	case errors.Is(err, context.DeadlineExceeded):
		code = connect.CodeDeadlineExceeded
	case errors.Is(err, context.Canceled):
		code = connect.CodeCanceled
	}
	coded := connect.NewError(code, errors.New(validText(err.Error())))
	for _, message := range detailsOf(err) {
		// The message says it all too, so a detail that cannot be encoded is no loss.
		if detail, err := connect.NewErrorDetail(message); err == nil {
			coded.AddDetail(detail)
		}
	}
	return coded
}

func validText(text string) string { return strings.ToValidUTF8(text, "\uFFFD") }

// outcomes is the interceptor that gives each call's error a status, and counts the call.
type outcomes struct {
	metrics *metrics
	log     *slog.Logger
}

func (o outcomes) WrapUnary(next connect.UnaryFunc) connect.UnaryFunc {
	return func(ctx context.Context, r connect.AnyRequest) (_ connect.AnyResponse, err error) {
		defer o.finish(ctx, r.Spec().Procedure, time.Now(), &err)
		return next(ctx, r)
	}
}

func (o outcomes) WrapStreamingHandler(next connect.StreamingHandlerFunc) connect.StreamingHandlerFunc {
	return func(ctx context.Context, conn connect.StreamingHandlerConn) (err error) {
		defer o.finish(ctx, conn.Spec().Procedure, time.Now(), &err)
		return next(ctx, conn)
	}
}

func (outcomes) WrapStreamingClient(next connect.StreamingClientFunc) connect.StreamingClientFunc {
	return next
}

func (o outcomes) finish(ctx context.Context, procedure string, began time.Time, err *error) {
	method := procedure[strings.LastIndexByte(procedure, '/')+1:]
	// A dropped connection would look like an outage, and be retried.
	if fault := recover(); fault != nil {
		o.log.Error("a handler panicked", "method", method, "stack", string(debug.Stack()))
		*err = fmt.Errorf("%v; this is a bug in Berth, and the server's log has more", fault)
	}
	code := "ok"
	if *err != nil {
		coded := withCode(ctx, *err)
		if *err, code = coded, coded.Code().String(); coded.Code() == connect.CodeInternal {
			o.log.Error("a call failed", "method", method, "error", coded.Message())
		}
	}
	o.metrics.calls.WithLabelValues(method, code).Inc()
	if !routes[procedure].long {
		o.metrics.seconds.WithLabelValues(method).Observe(time.Since(began).Seconds())
	}
}
