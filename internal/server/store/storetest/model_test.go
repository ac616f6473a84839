package storetest

import (
	"context"
	"fmt"
	"math/rand/v2"
	"testing"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/server/v3/etcdserver/api/v3client"
)

func TestTheModelAnswersAsEtcdDoes(t *testing.T) {
	etcd := v3client.New(Start(t, 1, nil).members[0].Server)
	defer etcd.Close()
	model := NewModel().Client(func(_ context.Context, _ string, apply func()) error { apply(); return nil })
	want, got := transcript(t, etcd), transcript(t, model)
	for i := range want {
		if got[i] != want[i] {
			t.Fatalf("step %d gave %s; etcd gave %s", i, got[i], want[i])
		}
	}
}

func transcript(t *testing.T, c *clientv3.Client) (lines []string) {
	random := rand.New(rand.NewPCG(1, 1))
	key := func() string { return fmt.Sprint("k", random.IntN(4)) }
	var lease clientv3.LeaseID
	revision := int64(0)
	for step := range 400 {
		switch step % 20 {
		case 0:
			granted, err := c.Grant(t.Context(), 600)
			if err != nil {
				t.Fatal(err)
			}
			lease = granted.ID
		case 15:
			if _, err := c.Revoke(t.Context(), lease); err != nil {
				t.Fatal(err)
			}
		}
		ops := []clientv3.Op{
			clientv3.OpPut(key(), fmt.Sprint(step)), clientv3.OpPut(key(), "leased", clientv3.WithLease(lease)),
			clientv3.OpDelete(key(), clientv3.WithRange("k2")), clientv3.OpGet(key(), clientv3.WithRange("l"), clientv3.WithLimit(2)),
		}
		conditions := []clientv3.Cmp{clientv3.Compare(clientv3.CreateRevision(key()), "=", 0), clientv3.Compare(clientv3.ModRevision(key()), "=", revision)}
		reply, err := c.Txn(t.Context()).If(conditions[random.IntN(2)]).Then(ops[random.IntN(4)]).Else(ops[random.IntN(4)], ops[3]).Commit()
		if err != nil {
			lines = append(lines, err.Error())
			continue
		}
		revision = reply.Header.Revision
		lines = append(lines, fmt.Sprint(reply.Succeeded, revision, describe(reply.Responses)))
	}
	return lines
}

func describe(results []*etcdserverpb.ResponseOp) (text string) {
	for _, result := range results {
		text += fmt.Sprint(" count ", result.GetResponseRange().GetCount())
		for _, kv := range result.GetResponseRange().GetKvs() {
			text += fmt.Sprintf(" %s=%s@%d,%d", kv.Key, kv.Value, kv.CreateRevision, kv.ModRevision)
		}
	}
	return text
}
