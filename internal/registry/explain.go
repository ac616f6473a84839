package registry

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"strings"
	"syscall"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"

	"github.com/berth/berth/internal/input/refusal"
	"github.com/berth/berth/job"
)

// Parse reads an image's name. As with Docker, the registry is Docker Hub and the tag is latest unless it says otherwise.
func Parse(image string) (name.Reference, error) {
	ref, err := name.ParseReference(image)
	if err != nil || strings.Contains(image, "://") {
		return nil, refusal.New(refusal.Invalid, "%.200q is not an image's name; write [REGISTRY/]NAME[:TAG] or NAME@sha256:DIGEST, with NAME in lower case", image)
	}
	return ref, nil
}

// Explain words the failure of a call to an image's registry, and quotes nothing that the registry said.
// The class of the refusal is NotFound for a wrong name, Denied for a refused login, and Conflict for what may pass.
func Explain(image *job.Image, err error) error {
	ref, badName := Parse(image.Name)
	if badName != nil {
		return badName
	}
	host := ref.Context().RegistryStr()
	fail := func(class refusal.Class, format string, args ...any) error {
		return refusal.New(class, "image %s: "+format, append([]any{image.Name}, args...)...)
	}
	status := 0
	if answer, ok := errors.AsType[*transport.Error](err); ok {
		status = answer.StatusCode
	}
	isRefused := status == http.StatusUnauthorized || status == http.StatusForbidden
	switch {
	case status == http.StatusNotFound:
		return fail(refusal.NotFound, "%s has no such image; check the name and the tag", host)
	case isRefused && image.Login == job.Login{}:
		return fail(refusal.Denied, "%s shows no such image without a login; check the name, or run 'docker login %[2]s' and submit again", host)
	case isRefused:
		return fail(refusal.Denied, "%s refused the login; run 'docker login %[2]s' with an account that may pull this image, and submit again", host)
	case status == http.StatusTooManyRequests:
		return fail(refusal.Conflict, "%s is limiting the rate of requests for longer than Berth waits; try again later, or log in to it for a higher limit", host)
	case status != 0:
		return fail(refusal.Conflict, "%s answered with HTTP status %d; check that it is a registry, or try again later", host, status)
	case errors.Is(err, errPlainText):
		return fail(refusal.Denied, "%w", errPlainText)
	case errors.Is(err, errLinkLocal):
		return fail(refusal.Denied, "%w", errLinkLocal)
	}
	if cause := whyUnreachable(err); cause != "" {
		return fail(refusal.Conflict, "cannot reach %s, as %s; check the name, and that the server and the nodes can reach it", host, cause)
	}
	return fail(refusal.Conflict, "the answer of %s is not that of a registry with this image; check the name, and that the registry has TLS", host)
}

func whyUnreachable(err error) string {
	_, isUnknown := errors.AsType[*net.DNSError](err)
	_, isUntrusted := errors.AsType[*tls.CertificateVerificationError](err)
	network, isNetwork := errors.AsType[*net.OpError](err)
	switch {
	case isUnknown:
		return "its name does not resolve"
	case isUntrusted:
		return "its certificate is not trusted"
	case errors.Is(err, syscall.ECONNREFUSED):
		return "the connection was refused"
	case errors.Is(err, context.DeadlineExceeded), isNetwork && network.Timeout():
		return "it did not answer in time"
	case isNetwork:
		return "the connection failed"
	}
	return ""
}
