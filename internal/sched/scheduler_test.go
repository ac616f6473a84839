package sched_test

import (
	"strings"
	"testing"
	"time"

	"github.com/berth/berth/affinity"
	"github.com/berth/berth/fleet"
	"github.com/berth/berth/internal/sched"
	"github.com/berth/berth/internal/sched/compact"
	"github.com/berth/berth/job"
)

// bench is a scheduler whose groups each have one member, whose value is its name.
type bench struct {
	*sched.Scheduler[string]
	t       *testing.T
	members map[string]*sched.Member[string]
}

func newBench(t *testing.T) *bench {
	return &bench{Scheduler: sched.New[string](), t: t, members: map[string]*sched.Member[string]{}}
}

func (b *bench) node(id string, cores int64, attributes ...string) {
	n := fleet.Node{ID: id, Resources: job.Resources{CPU: 1000 * cores, Memory: 1 << 30}}
	for _, pair := range attributes {
		name, value, _ := strings.Cut(pair, "=")
		n.Attributes = append(n.Attributes, fleet.Attribute{Name: name, Value: value, Type: fleet.String, Owner: fleet.OwnerAdmin})
	}
	b.SetNode(n)
}

func (b *bench) enqueue(name string, cores int64, priority int, on ...string) {
	spec := &job.Job{Name: name, Hold: true, Resources: job.Resources{CPU: 1000 * cores}}
	for _, text := range on {
		rule, err := affinity.ParseRule("on", text)
		if err != nil {
			b.t.Fatal(err)
		}
		spec.Affinities = append(spec.Affinities, rule)
	}
	group := &sched.Group[string]{}
	b.members[name] = &sched.Member[string]{Value: name}
	b.Init(group, compact.Alone(spec), sched.Terms[string]{Turn: sched.Turn{Priority: int32(priority), Job: uint64(len(b.members))}})
	b.Enqueue(group, b.members[name], sched.Ticket{})
}

// expect checks every turn until the queue sleeps: "a@n1" for a placement, and "a?" for a try that failed.
func (b *bench) expect(want string) {
	b.t.Helper()
	var turns []string
	for d, ok := b.Next(); ok; d, ok = b.Next() {
		if d.Verdict == sched.Placed {
			turns = append(turns, d.Placed[0].Value+"@"+d.Placed[0].Allocation.Node())
		} else {
			turns = append(turns, d.Group.First().Value+"?")
		}
	}
	if got := strings.Join(turns, " "); got != want {
		b.t.Fatalf("the turns were [%s]; want [%s]", got, want)
	}
}

func TestTurnsGoByPriorityAndThenAge(t *testing.T) {
	b := newBench(t)
	b.node("n1", 2)
	b.enqueue("old", 1, 0)
	b.enqueue("new", 1, 0)
	b.enqueue("urgent", 1, 5)
	b.expect("urgent@n1 old@n1 new?")
}

func TestAChangeWakesOnlyThoseThatItCouldHelp(t *testing.T) {
	b := newBench(t)
	b.node("n1", 4)
	b.enqueue("ssd", 1, 0, "disk=ssd")
	b.enqueue("east", 1, 0, "zone=east")
	b.enqueue("large", 8, 0)
	b.expect("ssd? east? large?")

	b.node("n1", 4, "note=loud")
	b.expect("")
	b.node("n2", 4, "disk=hdd")
	b.expect("")
	b.node("n1", 4, "disk=ssd")
	b.expect("ssd@n1")
	b.Release(&b.members["ssd"].Allocation)
	b.expect("")
	b.node("n3", 8)
	b.expect("large@n3")
}

func TestOneFailureSpeaksForItsClass(t *testing.T) {
	b := newBench(t)
	b.node("n1", 1)
	for _, name := range []string{"a", "b", "c", "d"} {
		b.enqueue(name, 1, 0)
	}
	b.expect("a@n1 b? c? d?")
	b.Release(&b.members["a"].Allocation)
	b.expect("b@n1 c?")
}

func TestAReservationKeepsRoomFromLaterJobs(t *testing.T) {
	b := newBench(t)
	b.node("n1", 2)
	b.SetPatience(time.Minute)
	b.enqueue("first", 1, 0)
	b.enqueue("large", 2, 0)
	b.expect("first@n1 large?")
	if next := b.NextReview(); next != int64(time.Minute) {
		t.Fatalf("the next review is at %d; want it in a minute", next)
	}
	b.SetTime(int64(time.Minute))
	b.enqueue("small", 1, 0)
	b.expect("large? small?")
	b.Release(&b.members["first"].Allocation)
	b.expect("large@n1 small?")
}

func TestATrialLeavesTheQueueAsItWas(t *testing.T) {
	b := newBench(t)
	b.node("n1", 1)
	b.enqueue("a", 1, 0)
	b.enqueue("b", 1, 0)
	b.expect("a@n1 b?")
	b.Suppose(func() {
		b.node("n2", 1)
		b.expect("b@n2")
	})
	b.expect("")
	b.Release(&b.members["a"].Allocation)
	b.expect("b@n1")
}
