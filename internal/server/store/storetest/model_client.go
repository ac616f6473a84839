package storetest

import (
	"context"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/grpc"
)

// ErrTimedOut is how etcd says that a request may or may not have been applied.
var ErrTimedOut = rpctypes.ErrGRPCTimeout

// A Link carries a call to a Model. It may run apply at any time or never, and
// returns nil only after it has. The name tells a client's calls apart.
type Link func(ctx context.Context, name string, apply func()) error

// Client reaches m over link. It is for store.Config.
func (m *Model) Client(link Link) *clientv3.Client {
	client, c := clientv3.NewCtxClient(context.Background()), modelClient{model: m, link: link}
	client.KV, client.Lease, client.Watcher = clientv3.NewKVFromKVClient(c, client), c, c
	return client
}

// modelClient panics at a method that the model lacks.
type modelClient struct {
	pb.KVClient
	clientv3.Lease
	clientv3.Watcher
	model *Model
	link  Link
}

func ask[Reply any](ctx context.Context, c modelClient, name string, apply func(*Model) (*Reply, error)) (*Reply, error) {
	var reply *Reply
	var refused error
	if err := c.link(ctx, name, func() {
		c.model.mu.Lock()
		defer c.model.mu.Unlock()
		reply, refused = apply(c.model)
	}); err != nil {
		return nil, rpctypes.Error(err)
	}
	return reply, rpctypes.Error(refused)
}

func (c modelClient) Txn(ctx context.Context, r *pb.TxnRequest, _ ...grpc.CallOption) (*pb.TxnResponse, error) {
	first := r.Success[0]
	name := "get " + string(first.GetRequestRange().GetKey())
	if first.GetRequestRange() == nil {
		name = "write " + string(first.GetRequestPut().GetKey()) + string(first.GetRequestDeleteRange().GetKey())
	}
	return ask(ctx, c, name, func(m *Model) (*pb.TxnResponse, error) { return m.transact(r) })
}

func (c modelClient) Range(ctx context.Context, r *pb.RangeRequest, _ ...grpc.CallOption) (*pb.RangeResponse, error) {
	reply, err := c.Txn(ctx, &pb.TxnRequest{Success: []*pb.RequestOp{{Request: &pb.RequestOp_RequestRange{RequestRange: r}}}})
	if err != nil {
		return nil, err
	}
	return reply.Responses[0].GetResponseRange(), nil
}

func (c modelClient) Grant(ctx context.Context, seconds int64) (*clientv3.LeaseGrantResponse, error) {
	return ask(ctx, c, "grant", func(m *Model) (*clientv3.LeaseGrantResponse, error) {
		m.lastLease++
		ttl := time.Duration(seconds) * time.Second
		m.leases[m.lastLease] = &lease{ttl, time.Now().Add(ttl)}
		return &clientv3.LeaseGrantResponse{ID: clientv3.LeaseID(m.lastLease)}, nil
	})
}

func (c modelClient) KeepAliveOnce(ctx context.Context, id clientv3.LeaseID) (*clientv3.LeaseKeepAliveResponse, error) {
	return ask(ctx, c, "renew", func(m *Model) (*clientv3.LeaseKeepAliveResponse, error) {
		l := m.leases[int64(id)]
		if l == nil {
			return nil, rpctypes.ErrGRPCLeaseNotFound
		}
		l.expires = time.Now().Add(l.ttl)
		return &clientv3.LeaseKeepAliveResponse{ID: id}, nil
	})
}

func (c modelClient) Revoke(ctx context.Context, id clientv3.LeaseID) (*clientv3.LeaseRevokeResponse, error) {
	return ask(ctx, c, "revoke", func(m *Model) (*clientv3.LeaseRevokeResponse, error) {
		m.revoke(int64(id))
		return &clientv3.LeaseRevokeResponse{}, nil
	})
}

func (c modelClient) Watch(_ context.Context, prefix string, options ...clientv3.OpOption) clientv3.WatchChan {
	return c.model.watch(prefix, clientv3.OpGet(prefix, options...).Rev())
}

func (modelClient) Close() error { return nil }
