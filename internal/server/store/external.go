package store

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"go.etcd.io/etcd/client/pkg/v3/transport"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/berth/berth/internal/input/refusal"
)

func (s *Store) dial() (err error) {
	if s.config.Client != nil {
		s.client = s.config.Client
		return nil
	}
	if slices.ContainsFunc(s.config.Endpoints, hasUserInfo) {
		// etcd's client ignores them, and every message about the store would repeat them.
		return refusal.New(refusal.Invalid, "--etcd: a URL takes no user or password; give them with --etcd-user and --etcd-password-file")
	}
	config := clientv3.Config{
		Endpoints:            s.config.Endpoints,
		Username:             s.config.User,
		Password:             s.config.Password,
		DialTimeout:          reachTimeout,
		DialKeepAliveTime:    10 * time.Second,
		DialKeepAliveTimeout: 5 * time.Second,
		Logger:               zap.NewNop(),
		// gRPC would wait up to two minutes before it tries a member that has come back.
		DialOptions: []grpc.DialOption{grpc.WithConnectParams(grpc.ConnectParams{
			Backoff:           backoff.Config{BaseDelay: 100 * time.Millisecond, Multiplier: 1.6, Jitter: 0.2, MaxDelay: time.Second},
			MinConnectTimeout: 5 * time.Second,
		})},
	}
	if (config.Username == "") != (config.Password == "") {
		return errors.New("etcd's user and password go together; give both or neither")
	}
	if s.config.CAFile != "" || s.config.CertFile != "" || s.config.KeyFile != "" {
		// etcd's client would drop the files without a word.
		if slices.ContainsFunc(config.Endpoints, func(url string) bool { return strings.HasPrefix(url, "http://") }) {
			return fmt.Errorf("%s: TLS files were given, but http:// does not use them; write https://", s.place())
		}
		info := transport.TLSInfo{TrustedCAFile: s.config.CAFile, CertFile: s.config.CertFile, KeyFile: s.config.KeyFile}
		if config.TLS, err = info.ClientConfig(); err != nil {
			return fmt.Errorf("cannot use etcd's TLS files: %w", err)
		}
	}
	if s.client, err = clientv3.New(config); err != nil {
		return s.explain(err)
	}
	return nil
}

// hasUserInfo does not parse the URL, which an unescaped password would break.
func hasUserInfo(endpoint string) bool {
	isSocket := strings.HasPrefix(endpoint, "unix:") || strings.HasPrefix(endpoint, "unixs:")
	return !isSocket && strings.Contains(endpoint, "@")
}

// isTransient reports whether err may go away by itself. If it came from a write, that write may still land.
func isTransient(err error) bool {
	if known, ok := errors.AsType[rpctypes.EtcdError](err); ok {
		return known.Code() == codes.Unavailable || errors.Is(err, rpctypes.ErrTooManyRequests)
	}
	if reply, ok := status.FromError(err); ok {
		// A member that is shutting down answers Unknown, with "raft: stopped", or Canceled.
		return slices.Contains([]codes.Code{codes.Unavailable, codes.DeadlineExceeded, codes.Unknown, codes.Canceled}, reply.Code())
	}
	return errors.Is(err, context.DeadlineExceeded)
}

func isNoSpace(err error) bool { return errors.Is(rpctypes.Error(err), rpctypes.ErrNoSpace) }
