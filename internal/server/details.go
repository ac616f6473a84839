package server

import (
	"errors"
	"strconv"
	"strings"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/protobuf/proto"

	"github.com/berth/berth/affinity"
	"github.com/berth/berth/internal/input/refusal"
	"github.com/berth/berth/internal/wire"
	"github.com/berth/berth/job"
)

// mostQuoted bounds the selector in a detail, as gRPC carries details in a header.
const mostQuoted = 1000

// detailsOf gives what a program may want to know of an error, so that none need read its message.
func detailsOf(err error) (details []proto.Message) {
	violation := violationOf(err)
	if violation != nil {
		details = append(details, &errdetails.BadRequest{FieldViolations: []*errdetails.BadRequest_FieldViolation{violation}})
	}
	if errors.Is(err, errStalePreview) {
		details = append(details, &errdetails.ErrorInfo{Domain: wire.ErrorDomain, Reason: wire.ReasonStalePreview})
	}
	if syntax, ok := errors.AsType[*affinity.SyntaxError](err); ok && len(syntax.Text) <= mostQuoted {
		place := map[string]string{"text": validText(syntax.Text), "column": strconv.Itoa(syntax.Column), "problem": validText(syntax.Problem)}
		details = append(details, &errdetails.ErrorInfo{Domain: wire.ErrorDomain, Reason: wire.ReasonBadSelector, Metadata: place})
	}
	return details
}

// violationOf gives the path to the field that err is about, and what is wrong there. It is nil if err names no field.
func violationOf(err error) *errdetails.BadRequest_FieldViolation {
	var path []string
	for {
		fault, ok := errors.AsType[*job.FieldError](err)
		if !ok {
			break
		}
		path, err = append(path, fault.Field), fault.Err
	}
	blamed := refusal.BlamedField(err)
	if blamed != "" {
		path = append(path, blamed)
	}
	if len(path) == 0 {
		return nil
	}
	return &errdetails.BadRequest_FieldViolation{Field: validText(strings.Join(path, ".")), Description: validText(err.Error())}
}
