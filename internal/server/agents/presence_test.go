package agents

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"connectrpc.com/connect"

	agentv1 "github.com/berth/berth/internal/api/berth/agent/v1"
	"github.com/berth/berth/internal/api/berth/agent/v1/agentv1connect"
	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/internal/login/token"
	"github.com/berth/berth/internal/server/auth"
	"github.com/berth/berth/internal/wire/protocol"
	"github.com/berth/berth/job"
	"github.com/berth/berth/report"
)

type agentStream = connect.BidiStreamForClientSimple[agentv1.AttachRequest, agentv1.AttachResponse]

// simulate joins as a node over a connection of its own, and says nothing more.
func (s *site) simulate(ctx context.Context, credential, node string) (*agentStream, time.Duration, error) {
	t, err := token.Parse(credential)
	if err != nil {
		return nil, 0, err
	}
	client, err := token.Client(t, "")
	if err != nil {
		return nil, 0, err
	}
	stream, err := agentv1connect.NewAgentServiceClient(client, "http://"+s.addr, connect.WithAcceptCompression("gzip", nil, nil)).Attach(ctx)
	if err != nil {
		return nil, 0, err
	}
	context.AfterFunc(ctx, func() { _ = stream.CloseRequest() })
	_ = stream.Send(&agentv1.AttachRequest{Message: &agentv1.AttachRequest_Hello{Hello: &agentv1.Hello{
		Agent: &agentv1.Agent{Node: node, Id: "id-" + node, Run: "run"}, Report: &agentv1.NodeReport{Host: node, CpuMillis: 8000, MemoryBytes: 8 << 30, Protocol: protocol.Version},
	}}})
	welcome, err := stream.Receive()
	if err == nil {
		_, err = stream.Receive() // the first assignments
	}
	return stream, welcome.GetWelcome().GetHeartbeat().AsDuration(), err
}

var heartbeat = &agentv1.AttachRequest{Message: &agentv1.AttachRequest_Heartbeat{Heartbeat: &agentv1.Heartbeat{}}}

func TestPartitionedNodeGoesDownAndItsWorkWaits(t *testing.T) {
	t.Parallel()
	s := newSite(t, 1500*time.Millisecond)
	s.attach(s.config())
	wait, release := gate(t)
	id := s.run("j", "echo once; "+wait)
	s.await(id, report.Running)

	s.front.partition()
	s.awaitNode("n1", report.Down)
	s.await(id, report.Unknown)
	if err := s.hub.Logs(t.Context(), "n1", id, Offsets{}, true, nil); !errors.Is(err, ErrNodeDown) {
		t.Errorf("logs: %v", err)
	}
	s.front.point(s.addr)
	s.await(id, report.Running)
	release()
	if stdout, _ := s.logs(id, Offsets{}, true); stdout != "once\n" {
		t.Errorf("printed %q", stdout)
	}
	s.await(id, report.Succeeded)
}

func TestNewLeaderGivesFreshGraceAndThenNoMore(t *testing.T) {
	t.Parallel()
	s := newSite(t, never)
	s.attach(s.config()).kill()
	s.stop()
	s.downAfter = 500 * time.Millisecond
	s.start()
	began := time.Now()
	s.awaitNode("n1", report.Down)
	if waited := time.Since(began); waited < s.downAfter/2 {
		t.Errorf("DOWN after only %s", waited)
	}
}

func TestHeartbeatsDoNotWaitForTheWriter(t *testing.T) {
	t.Parallel()
	s := newSite(t, never)
	stream, interval, err := s.simulate(t.Context(), s.token(auth.Grant{Role: auth.Node, Node: "n1"}), "n1")
	if err != nil || interval != never/heartbeats {
		t.Fatalf("interval %s, %v", interval, err)
	}
	s.do(func(*cluster.Cluster) error {
		_ = stream.Send(&agentv1.AttachRequest{Message: &agentv1.AttachRequest_Report{Report: &agentv1.NodeReport{}}})
		for range 3 {
			_ = stream.Send(heartbeat)
			if answer, err := stream.Receive(); answer.GetHeartbeat() == nil {
				return fmt.Errorf("got %v: %w", answer, err)
			}
		}
		return nil
	})
}

func TestSilenceIsCountedInSweeps(t *testing.T) {
	talking, mute := &session{}, &session{}
	h := &Hub{nodes: map[string]*presence{"talking": {session: talking}, "mute": {session: mute}, "away": {}}}
	sweep := func(times int) (suspects []string) {
		for range times {
			talking.heard.Store(true)
			suspects = h.sweep(false)
		}
		return suspects
	}
	if suspects := append(sweep(sweeps-1), h.sweep(true)...); suspects != nil {
		t.Errorf("up to a stall: %v", suspects)
	}
	if suspects := sweep(sweeps - 1); suspects != nil {
		t.Errorf("within the fresh grace: %v", suspects)
	}
	if suspects := sweep(1); !slices.Equal(suspects, []string{"away", "mute"}) {
		t.Errorf("at its end: %v", suspects)
	}
}

// BenchmarkFleet holds 5,000 simulated agents, each on its own connection, for
// two DownAfters while jobs are placed on them. Run it with -benchtime 1x. The
// memory is that of server and agents together.
func BenchmarkFleet(b *testing.B) {
	const nodes = 5000
	for b.Loop() {
		s := newSite(b, DefaultDownAfter)
		ctx, cancel := context.WithCancel(b.Context())
		var joining sync.WaitGroup
		var dropped atomic.Int64
		began, dials := time.Now(), make(chan struct{}, 256)
		for i := range nodes {
			dials <- struct{}{}
			joining.Go(func() {
				defer func() { <-dials }()
				node := fmt.Sprint("n", i)
				credential, err := s.authority.Enroll(s.asAdmin(), node, "id-"+node)
				if err != nil {
					b.Error(err)
					return
				}
				stream, interval, err := s.simulate(ctx, credential.String(), node)
				if err != nil {
					b.Error(err)
					return
				}
				go func() {
					for stream.Send(heartbeat) == nil {
						time.Sleep(interval)
					}
				}()
				go func() { succeedAtOnce(stream); dropped.Add(1) }()
			})
		}
		joining.Wait()
		b.ReportMetric(time.Since(began).Seconds(), "s-to-join")
		finished := 0
		for began = time.Now(); time.Since(began) < 2*DefaultDownAfter; finished += 1000 {
			s.submit(job.Job{Name: "j", Count: 1000, Command: []string{"true"}})
			s.awaitJob("j")
		}
		b.ReportMetric(float64(finished)/time.Since(began).Seconds(), "instances/s")
		var memory runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&memory)
		b.ReportMetric(float64(memory.HeapAlloc+memory.StackInuse)/nodes/1024, "KiB/node")
		if dropped.Load() > 0 || s.hub.Streams() != nodes {
			b.Errorf("%d streams were dropped, and %d are left", dropped.Load(), s.hub.Streams())
		}
		cancel()
		s.stop()
	}
}

func succeedAtOnce(stream *agentStream) {
	for {
		message, err := stream.Receive()
		if err != nil {
			return
		}
		for _, a := range message.GetAssignments().GetAssignments() {
			_ = stream.Send(&agentv1.AttachRequest{Message: &agentv1.AttachRequest_Facts{Facts: &agentv1.Facts{
				Facts: []*agentv1.Fact{{Instance: a.GetInstance(), State: agentv1.State_SUCCEEDED, ExitCode: new(int32(0))}},
			}}})
		}
	}
}
