package storetest

import (
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/mvccpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
)

// Model is as much of etcd as the store uses, in memory and with no goroutine:
// keys with revisions, transactions, leases, and watches that fire once.
type Model struct {
	// IgnoreConditions is a deliberate fault: every transaction succeeds.
	IgnoreConditions bool

	mu        sync.Mutex
	revision  int64
	keys      map[string]*mvccpb.KeyValue // values never change
	deleted   map[string]int64            // by revision
	leases    map[int64]*lease
	lastLease int64
	watches   []watch
}

type lease struct {
	ttl     time.Duration
	expires time.Time
}

type watch struct {
	prefix string
	news   chan clientv3.WatchResponse
}

// NewModel returns an empty etcd.
func NewModel() *Model {
	return &Model{revision: 1, keys: map[string]*mvccpb.KeyValue{}, deleted: map[string]int64{}, leases: map[int64]*lease{}}
}

// ExpireLeases ends the leases that run out by a time.
func (m *Model) ExpireLeases(by time.Time) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, id := range slices.Sorted(maps.Keys(m.leases)) {
		if !m.leases[id].expires.After(by) {
			m.revoke(id)
		}
	}
}

func (m *Model) revoke(id int64) {
	delete(m.leases, id)
	next := m.revision + 1
	for key, kv := range m.keys {
		if kv.Lease == id {
			m.change(key, nil, next)
		}
	}
}

func (m *Model) change(key string, kv *mvccpb.KeyValue, revision int64) {
	if m.keys[key], m.revision = kv, revision; kv == nil {
		delete(m.keys, key)
		m.deleted[key] = revision
	}
	m.watches = slices.DeleteFunc(m.watches, func(w watch) bool { return strings.HasPrefix(key, w.prefix) && w.fire() })
}

func (w watch) fire() bool {
	w.news <- clientv3.WatchResponse{Events: []*clientv3.Event{{}}}
	return true
}

func (m *Model) watch(prefix string, from int64) clientv3.WatchChan {
	m.mu.Lock()
	defer m.mu.Unlock()
	w := watch{prefix, make(chan clientv3.WatchResponse, 1)}
	for key, kv := range m.keys {
		if kv.ModRevision >= from && strings.HasPrefix(key, prefix) && w.fire() {
			return w.news
		}
	}
	for key, revision := range m.deleted {
		if revision >= from && strings.HasPrefix(key, prefix) && w.fire() {
			return w.news
		}
	}
	m.watches = append(m.watches, w)
	return w.news
}

func (m *Model) within(from, end []byte) (kvs []*mvccpb.KeyValue) {
	if len(end) == 0 {
		if kv := m.keys[string(from)]; kv != nil {
			kvs = append(kvs, kv)
		}
		return kvs
	}
	for key, kv := range m.keys {
		if key >= string(from) && key < string(end) {
			kvs = append(kvs, kv)
		}
	}
	slices.SortFunc(kvs, func(a, b *mvccpb.KeyValue) int { return slices.Compare(a.Key, b.Key) })
	return kvs
}

func (m *Model) holds(c *pb.Compare) bool {
	if c.Result != pb.Compare_EQUAL || c.Target != pb.Compare_CREATE && c.Target != pb.Compare_MOD {
		panic("the model of etcd has no comparison " + c.String())
	}
	kv := m.keys[string(c.Key)]
	if c.Target == pb.Compare_CREATE {
		return kv.GetCreateRevision() == c.GetCreateRevision()
	}
	return kv.GetModRevision() == c.GetModRevision()
}

func (m *Model) transact(r *pb.TxnRequest) (*pb.TxnResponse, error) {
	reply, ops := &pb.TxnResponse{Succeeded: true}, r.Success
	if !m.IgnoreConditions && slices.ContainsFunc(r.Compare, func(c *pb.Compare) bool { return !m.holds(c) }) {
		reply.Succeeded, ops = false, r.Failure
	}
	for _, op := range ops {
		if id := op.GetRequestPut().GetLease(); id != 0 && m.leases[id] == nil {
			return nil, rpctypes.ErrGRPCLeaseNotFound
		}
	}
	next := m.revision + 1
	for _, op := range ops {
		result := &pb.ResponseOp{}
		switch get, put, remove := op.GetRequestRange(), op.GetRequestPut(), op.GetRequestDeleteRange(); {
		case get != nil:
			kvs := m.within(get.Key, get.RangeEnd)
			found := &pb.RangeResponse{Header: &pb.ResponseHeader{Revision: m.revision}, Kvs: kvs, Count: int64(len(kvs))}
			if found.More = get.Limit > 0 && found.Count > get.Limit; found.More {
				found.Kvs = kvs[:get.Limit]
			}
			result.Response = &pb.ResponseOp_ResponseRange{ResponseRange: found}
		case put != nil:
			kv := &mvccpb.KeyValue{Key: put.Key, Value: put.Value, Lease: put.Lease, CreateRevision: next, ModRevision: next}
			if old := m.keys[string(put.Key)]; old != nil {
				kv.CreateRevision = old.CreateRevision
			}
			m.change(string(put.Key), kv, next)
		default:
			for _, kv := range m.within(remove.Key, remove.RangeEnd) {
				m.change(string(kv.Key), nil, next)
			}
		}
		reply.Responses = append(reply.Responses, result)
	}
	reply.Header = &pb.ResponseHeader{Revision: m.revision}
	return reply, nil
}
