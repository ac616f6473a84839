package agent

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/proto"

	agentv1 "github.com/berth/berth/internal/api/berth/agent/v1"
	"github.com/berth/berth/internal/api/berth/agent/v1/agentv1connect"
	"github.com/berth/berth/internal/login/token"
)

var (
	errSilent = errors.New("the server does not answer")
	errClosed = errors.New("the server closed the stream")
)

// session is one stream to one server.
//
// Its goroutines are the receiver (serve), the sender of heartbeats, the
// reconciler, and one for each relay of output and each tunnel. Only the reconciler starts and
// stops instances, so a slow start delays neither heartbeats nor other readers' output.
type session struct {
	*agent
	server string
	// credential is the one that the stream was opened with, but names the latest authority.
	credential atomic.Pointer[token.Token]

	stream  *connect.BidiStreamForClientSimple[agentv1.AttachRequest, agentv1.AttachResponse]
	sending sync.Mutex
	work    sync.WaitGroup
	relays  sync.Map // of *relay, by number
	// inbox keeps the server's order: a request for logs must follow the start
	// of its instance. Heartbeats and credit bypass it, as starts take time.
	inbox chan func()
	// probed is signalled when the server asks for a heartbeat that carries probe.
	probed chan struct{}
	probe  atomic.Uint64

	began     time.Time
	heartbeat time.Duration
	joined    bool
	reported  *agentv1.NodeReport
}

// serve returns why the session ended.
func (s *session) serve(ctx context.Context, client agentv1connect.AgentServiceClient) (err error) {
	ctx, end := context.WithCancelCause(ctx)
	defer end(nil)
	silence := time.AfterFunc(answerTimeout, func() { end(errSilent) })
	defer silence.Stop()
	if s.stream, err = client.Attach(ctx); err != nil {
		return err
	}
	// HTTP/2 does not notice the context while it waits for more of the request.
	context.AfterFunc(ctx, func() { _ = s.stream.CloseRequest() })
	defer func() {
		end(err)
		s.work.Wait()
		_ = s.stream.CloseResponse()
		err = context.Cause(ctx)
	}()
	if err := s.greet(); err != nil {
		return err
	}
	s.began = time.Now()
	s.inbox = make(chan func(), 256)
	s.probed = make(chan struct{}, 1)
	signal(s.probed) // the first heartbeat finds out at once whether the authority has been replaced
	s.work.Go(func() { s.sendHeartbeats(ctx) })
	s.work.Go(func() { s.reconcile(ctx) })
	s.work.Go(func() { s.tidyUploads(ctx) })
	s.work.Go(func() { s.reportImages(ctx) })
	for {
		// Three heartbeats leave two for finding another server before the node is DOWN.
		silence.Reset(max(3*s.heartbeat, 2*time.Second))
		message, err := s.receive()
		if err != nil {
			return err
		}
		silence.Stop() // a full inbox is not the server's silence
		s.dispatch(ctx, message)
	}
}

func (s *session) greet() error {
	s.reported = s.nodeReport()
	hello := &agentv1.Hello{Agent: s.describeSelf(), Report: s.reported, Running: s.ledger.claims()}
	s.send(&agentv1.AttachRequest{Message: &agentv1.AttachRequest_Hello{Hello: hello}})
	first, err := s.receive()
	if err != nil {
		return err
	}
	s.heartbeat = first.GetWelcome().GetHeartbeat().AsDuration()
	if s.heartbeat <= 0 {
		return fmt.Errorf("the server opened with %T and not a welcome", first.GetMessage())
	}
	return s.checkCluster(first.GetWelcome().GetCluster())
}

func (s *session) receive() (*agentv1.AttachResponse, error) {
	message, err := s.stream.Receive()
	if errors.Is(err, io.EOF) {
		err = errClosed
	}
	return message, err
}

// send has no error of its own to give: a broken stream shows in receive, with the reason.
func (s *session) send(message *agentv1.AttachRequest) {
	s.sending.Lock()
	defer s.sending.Unlock()
	_ = s.stream.Send(message)
}

func (s *session) dispatch(ctx context.Context, message *agentv1.AttachResponse) {
	var step func()
	switch m := message.GetMessage().(type) {
	case *agentv1.AttachResponse_Heartbeat:
		s.adoptAuthority(m.Heartbeat.GetAuthority())
		probe := m.Heartbeat.GetProbe()
		if probe != 0 {
			s.probe.Store(probe)
			signal(s.probed)
		}
	case *agentv1.AttachResponse_Assignments:
		step = func() { s.assign(ctx, m.Assignments.GetAssignments()) }
	case *agentv1.AttachResponse_LogOpen:
		step = s.openRelay(ctx, m.LogOpen)
	case *agentv1.AttachResponse_TunnelWanted:
		step = func() { s.work.Go(func() { s.serveTunnel(ctx, m.TunnelWanted.GetTunnel()) }) }
	case *agentv1.AttachResponse_LogCredit:
		s.withRelay(m.LogCredit.GetRelay(), func(r *relay) { r.grant(m.LogCredit.GetCredit()) })
	case *agentv1.AttachResponse_LogClose:
		s.withRelay(m.LogClose.GetRelay(), func(r *relay) { r.cancel() })
	}
	if step != nil {
		select {
		case s.inbox <- step:
		case <-ctx.Done():
		}
	}
}

func (s *session) sendHeartbeats(ctx context.Context) {
	ticker := time.NewTicker(s.heartbeat)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
		case <-s.probed:
		case <-ctx.Done():
			return
		}
		beat := &agentv1.Heartbeat{Probe: s.probe.Load(), Authority: s.credential.Load().CA}
		s.send(&agentv1.AttachRequest{Message: &agentv1.AttachRequest_Heartbeat{Heartbeat: beat}})
	}
}

// reconcile tells the server whatever it has not been told on this stream.
func (s *session) reconcile(ctx context.Context) {
	s.ledger.ForgetSent()
	for {
		select {
		case step := <-s.inbox:
			step()
		case <-s.ledger.table.Changed():
		case <-s.ledger.probes.Changed():
		case <-s.facts.Changed():
			s.sendReport()
		case <-s.ledger.ports.Changed():
			s.sendReport()
		case <-s.health.changed:
			s.sendReport()
		case <-s.imageSupport.changed:
			s.sendReport()
		case <-ctx.Done():
			return
		}
		if !s.joined {
			continue
		}
		unsent := s.ledger.UnsentFacts()
		if len(unsent) > 0 {
			s.send(&agentv1.AttachRequest{Message: &agentv1.AttachRequest_Facts{Facts: &agentv1.Facts{Facts: unsent}}})
		}
		if slices.ContainsFunc(unsent, (*agentv1.Fact).GetDeclined) {
			s.health.suspect()
			signal(s.imageSupport.suspected)
		}
	}
}

func (s *session) sendReport() {
	report := s.nodeReport()
	if !proto.Equal(report, s.reported) {
		s.reported = report
		s.send(&agentv1.AttachRequest{Message: &agentv1.AttachRequest_Report{Report: report}})
	}
}

func (s *session) assign(ctx context.Context, list []*agentv1.Assignment) {
	if !s.joined {
		s.joined = true
		s.log.Info("joined", "node", s.node, "server", s.server)
		if !s.attached && s.ready != nil {
			s.ready(s.node)
		}
		s.attached = true
		s.supplyUploads(ctx, slices.Collect(maps.Keys(s.ledger.table.All())))
	}
	s.ledger.apply(ctx, list, s.prepare)
	for _, a := range list {
		if a.GetTask().GetJob().GetReady() != "" && !a.GetStop() {
			s.startProbe(a.GetInstance())
		}
		if a.GetTask().GetJob().GetUpload() != "" {
			s.supplyUploads(ctx, []string{a.GetInstance()})
		}
	}
}
