package store

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"testing"

	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// A fault stands between the store and real etcd. It decides whether, and when, to call send.
type fault func(send func() (*clientv3.TxnResponse, error)) (*clientv3.TxnResponse, error)

type faultyKV struct {
	clientv3.KV
	onWrite atomic.Pointer[fault]
}

type faultyTxn struct {
	clientv3.Txn
	kv     *faultyKV
	writes bool
}

func injectFaults(s *Store) *faultyKV {
	kv := &faultyKV{KV: s.client.KV}
	s.client.KV = kv
	return kv
}

func (kv *faultyKV) set(f fault) { kv.onWrite.Store(&f) }

func (kv *faultyKV) Txn(ctx context.Context) clientv3.Txn {
	// A request that is on the wire does not know that its sender has given up.
	return &faultyTxn{Txn: kv.KV.Txn(context.WithoutCancel(ctx)), kv: kv}
}

func (t *faultyTxn) If(cs ...clientv3.Cmp) clientv3.Txn   { t.Txn.If(cs...); return t }
func (t *faultyTxn) Else(ops ...clientv3.Op) clientv3.Txn { t.Txn.Else(ops...); return t }

func (t *faultyTxn) Then(ops ...clientv3.Op) clientv3.Txn {
	t.writes = slices.ContainsFunc(ops, func(op clientv3.Op) bool { return !op.IsGet() })
	t.Txn.Then(ops...)
	return t
}

func (t *faultyTxn) Commit() (*clientv3.TxnResponse, error) {
	if f := t.kv.onWrite.Load(); t.writes && f != nil && *f != nil {
		return (*f)(t.Txn.Commit)
	}
	return t.Txn.Commit()
}

var errCrash = errors.New("crash")

// crashAfter lets n writes through, and no more.
func crashAfter(n int) fault {
	var writes atomic.Int64
	return func(send func() (*clientv3.TxnResponse, error)) (*clientv3.TxnResponse, error) {
		if writes.Add(1) > int64(n) {
			return nil, errCrash
		}
		return send()
	}
}

func TestALargeCommitCutShortLeavesNothing(t *testing.T) {
	s, m := open(t, Config{Dir: t.TempDir()}), model{}
	kv := injectFaults(s)
	w := lead(t, s, m)
	must(t, m.commit(w, record{"kept", noise(partSize + 1)}))
	kv.set(crashAfter(3))
	wantError(t, m.commit(w, record{"kept", nil}, record{"new", noise(3*partSize - 100)}), ErrDeposed, "crash")
	kv.set(nil)
	wantError(t, m.commit(w, record{"after", []byte("x")}), ErrDeposed, "crash")
	if n := count(t, s, partKeys); n != 5 {
		t.Fatalf("%d parts were staged, want 5", n)
	}
	lead(t, s, m)
	if n := count(t, s, partKeys); n != 2 {
		t.Fatalf("%d parts are left, want the 2 in use", n)
	}
}

func TestAWriteThatTimedOutCannotLandLater(t *testing.T) {
	s, m := open(t, Config{Dir: t.TempDir()}), model{}
	kv := injectFaults(s)
	w := lead(t, s, m)
	var stray func() (*clientv3.TxnResponse, error)
	kv.set(func(send func() (*clientv3.TxnResponse, error)) (*clientv3.TxnResponse, error) {
		kv.set(nil)
		stray = send
		return nil, context.DeadlineExceeded
	})
	must(t, m.commit(w, record{"k", []byte("old")}))
	must(t, m.commit(w, record{"k", []byte("new")}))
	must(t, w.merge(t.Context()))
	if got, err := stray(); err != nil || got.Succeeded {
		t.Fatalf("the stray write got %v, %v", got, err)
	}
	m.check(t, w)
}

func TestAWriteWhoseReplyWasLostCountsOnce(t *testing.T) {
	s, m := open(t, Config{Dir: t.TempDir()}), model{}
	kv := injectFaults(s)
	w := lead(t, s, m)
	lost := 0
	kv.set(func(send func() (*clientv3.TxnResponse, error)) (*clientv3.TxnResponse, error) {
		got, err := send()
		if lost++; lost <= 2 { // the commit's reply, and the reply to moving the fence
			return nil, status.Error(codes.Unknown, "raft: stopped")
		}
		return got, err
	})
	must(t, m.commit(w, record{"k", []byte("v")}))
	if m.check(t, w); w.Revision() != 1 {
		t.Fatalf("revision %d, want 1", w.Revision())
	}
}
