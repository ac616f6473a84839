package client

import (
	"context"
	"errors"
	"fmt"

	"connectrpc.com/connect"
	"google.golang.org/genproto/googleapis/rpc/errdetails"

	"github.com/berth/berth/internal/wire"
	"github.com/berth/berth/report"
)

// The kinds of error, for [errors.Is]. An error's text is the server's message.
// After ErrUnreachable and ErrTimeout a change may or may not have been made;
// after any other, it was not.
var (
	ErrUnreachable = errors.New("no trusted server answers")
	ErrTimeout     = errors.New("the time ran out")
	ErrBadToken    = errors.New("the token is missing, wrong, expired or revoked")
	ErrDenied      = errors.New("the token does not allow it")
	ErrInvalid     = errors.New("the request is wrong whatever the state")
	ErrNotFound    = errors.New("there is no such thing")
	ErrConflict    = errors.New("the request clashes with the present state")
	ErrLimit       = errors.New("the request is past a limit, or the store is full")
)

// ErrStalePreview is the [ErrConflict] of a change whose effect is no longer what [Expect] was given.
var ErrStalePreview = fmt.Errorf("%w: its preview is out of date", ErrConflict)

// UnschedulableError is the error of a wait for a job that failed for want of a node.
type UnschedulableError struct {
	Job report.Job
	// Explanation describes the cluster as it was when the wait ended.
	Explanation report.Explanation
}

func (e *UnschedulableError) Error() string {
	return fmt.Sprintf("job %s found no node: %s", e.Job.Name, e.Job.Reason)
}

// NotReadyError is the error of a wait for a job that will not be ready in its newest version.
type NotReadyError struct {
	Job    report.Job
	Reason string
	// FailedInstance is the id of the instance at fault, for [LogQuery], if there is one.
	FailedInstance string
}

func (e *NotReadyError) Error() string {
	return fmt.Sprintf("job %s did not become ready: %s", e.Job.Name, e.Reason)
}

type failure struct{ kind, cause error }

func (f *failure) Error() string   { return f.cause.Error() }
func (f *failure) Unwrap() []error { return []error{f.kind, f.cause} }

func fail(kind error, format string, args ...any) error {
	return &failure{kind, fmt.Errorf(format, args...)}
}

var kinds = map[connect.Code]error{
	connect.CodeUnavailable:        ErrUnreachable,
	connect.CodeUnauthenticated:    ErrBadToken,
	connect.CodePermissionDenied:   ErrDenied,
	connect.CodeInvalidArgument:    ErrInvalid,
	connect.CodeNotFound:           ErrNotFound,
	connect.CodeFailedPrecondition: ErrConflict,
	connect.CodeResourceExhausted:  ErrLimit,
}

// refused types an answer that the server gave.
func (c *Client) refused(err error) error {
	switch code := connect.CodeOf(err); {
	case code == connect.CodeDeadlineExceeded:
		return c.late()
	case code == connect.CodeUnauthenticated:
		return fail(ErrBadToken, "%s (the token is from %s)", message(err), c.origin.tokenFrom)
	case reasonOf(err) == wire.ReasonStalePreview:
		return fail(ErrStalePreview, "%s", message(err))
	case kinds[code] != nil:
		return fail(kinds[code], "%s", message(err))
	default:
		return fmt.Errorf("the server at %s failed: %s", c.Addr(), message(err))
	}
}

func (c *Client) late() error {
	return fail(ErrTimeout, "the server at %s did not finish in time: %w", c.Addr(), context.DeadlineExceeded)
}

// message is an error's text without Connect's code.
func message(err error) string {
	if coded, ok := errors.AsType[*connect.Error](err); ok {
		return coded.Message()
	}
	return err.Error()
}

// reasonOf gives the reason among an error's details, or "".
func reasonOf(err error) string {
	coded, ok := errors.AsType[*connect.Error](err)
	if !ok {
		return ""
	}
	for _, detail := range coded.Details() {
		value, _ := detail.Value() // one of an unknown type has no reason
		if info, ok := value.(*errdetails.ErrorInfo); ok && info.Domain == wire.ErrorDomain {
			return info.Reason
		}
	}
	return ""
}
