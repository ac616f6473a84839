package sched_test

import (
	"testing"

	"github.com/berth/berth/fleet"
	"github.com/berth/berth/internal/sched"
	"github.com/berth/berth/job"
)

func TestAGroupIsRestatedAtEachTurn(t *testing.T) {
	asking := func(cpu int64) *job.Job {
		return &job.Job{Name: "j", Hold: true, Resources: job.Resources{CPU: cpu}}
	}
	s := sched.New[string]()
	s.SetNode(fleet.Node{ID: "n1", Resources: job.Resources{CPU: 4000, Memory: 1 << 30}})
	var first, second sched.Group[string]
	var a, b sched.Member[string]
	s.InitUnstated(&second, sched.Turn{Job: 2})
	s.Enqueue(&second, &b, sched.Ticket{})
	s.InitUnstated(&first, sched.Turn{Job: 1})
	s.Enqueue(&first, &a, sched.Ticket{})

	if s.Peek() != &first {
		t.Fatal("the older group does not come first")
	}
	s.Restate(&first, asking(5000))
	if s.Place(&first) != nil {
		t.Fatal("5 CPUs were placed on 4")
	}
	s.Suspend(&first)

	if s.Peek() != &second {
		t.Fatal("a suspended group keeps its turn")
	}
	s.Restate(&second, asking(4000))
	if s.Place(&second) == nil {
		t.Fatal("4 CPUs were not placed on 4")
	}
	s.Release(&b.Allocation)
	if s.Peek() != nil {
		t.Fatal("an instance that came and went woke a suspended group")
	}

	s.Suppose(func() { s.Restate(&first, asking(1000)) })
	if first.IsAwake() {
		t.Fatal("a trial left the group awake")
	}
	s.WakeAll()
	if s.Peek() != &first || s.Place(&first) != nil {
		t.Fatal("after WakeAll, the group should be next, and still ask for 5 CPUs")
	}
	s.Restate(&first, asking(1000))
	if s.Place(&first) == nil || s.Peek() != nil {
		t.Fatal("the restated group should be placed, and leave the queue empty")
	}
}
