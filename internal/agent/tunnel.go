package agent

import (
	"context"
	"errors"
	"io"
	"strings"
	"sync"
	"time"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/proto"

	berthv1 "github.com/berth/berth/api/berth/v1"
	"github.com/berth/berth/internal/agent/driver/container"
	"github.com/berth/berth/internal/agent/driver/process"
	"github.com/berth/berth/internal/agent/driver/supervisor"
	agentv1 "github.com/berth/berth/internal/api/berth/agent/v1"
	"github.com/berth/berth/internal/api/berth/agent/v1/agentv1connect"
	"github.com/berth/berth/internal/input/refusal"
)

// tunnelPiece is the most bytes in one message of a tunnel.
const tunnelPiece = 64 << 10

// tunnel is the node's end of one user's stream to one instance. It has a connection of its
// own and buffers one message each way, so the slower side sets the pace, and for nobody else.
type tunnel struct {
	driver     *process.Driver
	containers *container.Driver
	stream     *connect.BidiStreamForClientSimple[agentv1.TunnelRequest, agentv1.TunnelResponse]
	sending    sync.Mutex
	// fromUser is closed when the stream ends.
	fromUser chan *berthv1.TunnelRequest
}

func (s *session) serveTunnel(ctx context.Context, number uint64) {
	err := s.call(s.server, *s.credential.Load(), func(client agentv1connect.AgentServiceClient) error {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		stream, err := client.Tunnel(ctx)
		if err != nil {
			return err
		}
		// HTTP/2 does not notice the context while it waits for more of the request.
		context.AfterFunc(ctx, func() { _ = stream.CloseRequest() })
		t := &tunnel{driver: s.ledger.driver, containers: s.ledger.containers, stream: stream, fromUser: make(chan *berthv1.TunnelRequest)}
		if err := t.send(&agentv1.TunnelRequest{Message: &agentv1.TunnelRequest_Tunnel{Tunnel: number}}); err != nil {
			return err
		}
		go func() { t.receive(ctx); cancel() }()
		go func() { t.probe(ctx, s.heartbeat); cancel() }()
		if err := t.serve(ctx); ctx.Err() == nil {
			t.end(err)
		}
		// The server ends the stream once the user has had everything. To end it here would discard what is in flight.
		for range t.fromUser {
			// What the user still sends is of no use.
		}
		return nil
	})
	if err != nil {
		s.log.Warn("a user's tunnel could not be opened", "why", cause(err))
	}
}

func (t *tunnel) receive(ctx context.Context) {
	defer close(t.fromUser)
	defer t.stream.CloseResponse() //nolint:errcheck // the stream is over
	for read := 0; ; {
		message, err := t.stream.Receive()
		if err != nil {
			return
		}
		// The server sends only so far ahead of what it knows has been read.
		read += proto.Size(message)
		if read >= tunnelPiece {
			_ = t.send(&agentv1.TunnelRequest{Read: int64(read)}) // a failure shows in Receive
			read = 0
		}
		select {
		case t.fromUser <- message.GetFromUser():
		case <-ctx.Done():
			return
		}
	}
}

// probe returns when the tunnel has gone, which receive cannot see while the instance is not reading.
func (t *tunnel) probe(ctx context.Context, interval time.Duration) {
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return
		}
		if t.send(&agentv1.TunnelRequest{}) != nil {
			return
		}
	}
}

func (t *tunnel) send(message *agentv1.TunnelRequest) error {
	t.sending.Lock()
	defer t.sending.Unlock()
	return t.stream.Send(message)
}

func (t *tunnel) toUser(message *berthv1.TunnelResponse) error {
	return t.send(&agentv1.TunnelRequest{Message: &agentv1.TunnelRequest_ForUser{ForUser: message}})
}

func (t *tunnel) sayOpened() error {
	return t.toUser(&berthv1.TunnelResponse{Message: &berthv1.TunnelResponse_Opened{Opened: true}})
}

// Write sends data to the user.
func (t *tunnel) Write(data []byte) (int, error) {
	for at := 0; at < len(data); at += tunnelPiece {
		piece := data[at:min(at+tunnelPiece, len(data))]
		if err := t.toUser(&berthv1.TunnelResponse{Message: &berthv1.TunnelResponse_Data{Data: piece}}); err != nil {
			return at, err
		}
	}
	return len(data), nil
}

func (t *tunnel) end(err error) {
	end := &agentv1.TunnelEnd{NotFound: refusal.ClassOf(err) == refusal.NotFound, Denied: refusal.ClassOf(err) == refusal.Denied}
	if err != nil {
		end.Error = strings.ToValidUTF8(err.Error(), "?")
	}
	_ = t.send(&agentv1.TunnelRequest{Message: &agentv1.TunnelRequest_End{End: end}}) // the user may have gone
}

func (t *tunnel) serve(ctx context.Context) error {
	open := (<-t.fromUser).GetOpen()
	switch purpose := open.GetPurpose().(type) {
	case *berthv1.TunnelOpen_Attach_:
		err := t.call(ctx, open.GetInstance(), supervisor.Request{Writer: purpose.Attach.GetWriter()})
		if errors.Is(err, supervisor.ErrEnded) {
			return nil
		}
		return err
	case *berthv1.TunnelOpen_Exec_:
		request := supervisor.Request{Command: purpose.Exec.GetCommand(), Term: purpose.Exec.GetTerm()}
		if size := purpose.Exec.GetTerminal(); size != nil {
			request.Terminal = new(decodeWindowSize(size))
		}
		return t.call(ctx, open.GetInstance(), request)
	case *berthv1.TunnelOpen_Forward_:
		return t.forward(ctx, open.GetInstance(), purpose.Forward)
	case *berthv1.TunnelOpen_Download_:
		return t.download(ctx, open.GetInstance(), purpose.Download.GetPath())
	default:
		return errors.New("the node's agent is older than the server; upgrade it")
	}
}

func decodeWindowSize(size *berthv1.WindowSize) supervisor.WindowSize {
	return supervisor.WindowSize{Rows: uint16(size.GetRows()), Columns: uint16(size.GetColumns())}
}

// call joins the tunnel to a call of the instance's supervisor.
func (t *tunnel) call(ctx context.Context, instance string, request supervisor.Request) error {
	call, err := t.driver.Call(ctx, instance, request)
	if err != nil {
		return err
	}
	go func() {
		for message := range t.fromUser {
			_ = call.Send(encodeFrame(message)) // a broken call shows in Receive
		}
	}()
	for err = t.sayOpened(); err == nil; {
		frame, lost := call.Receive()
		if lost != nil {
			return supervisor.ErrEnded
		}
		err = t.toUser(decodeFrame(frame))
		if frame.Kind == supervisor.FrameExit {
			break
		}
	}
	return err
}

// encodeFrame gives a frame that is ignored for a message that means nothing to a supervisor.
func encodeFrame(message *berthv1.TunnelRequest) supervisor.Frame {
	switch m := message.GetMessage().(type) {
	case *berthv1.TunnelRequest_Data:
		return supervisor.Frame{Kind: supervisor.FrameInput, Number: m.Data.GetOffset(), Data: m.Data.GetBytes()}
	case *berthv1.TunnelRequest_Eof:
		return supervisor.Frame{Kind: supervisor.FrameEOF}
	case *berthv1.TunnelRequest_Resize:
		return supervisor.ResizeFrame(decodeWindowSize(m.Resize))
	case *berthv1.TunnelRequest_Signal:
		return supervisor.Frame{Kind: supervisor.FrameSignal, Number: int64(m.Signal)}
	default:
		return supervisor.Frame{}
	}
}

func decodeFrame(frame supervisor.Frame) *berthv1.TunnelResponse {
	response := &berthv1.TunnelResponse{}
	switch frame.Kind {
	case supervisor.FrameStdout:
		response.Message = &berthv1.TunnelResponse_Data{Data: frame.Data}
	case supervisor.FrameStderr:
		response.Message = &berthv1.TunnelResponse_Stderr{Stderr: frame.Data}
	case supervisor.FrameTaken:
		response.Message, response.Logged = &berthv1.TunnelResponse_Taken{Taken: frame.Number}, frame.Logged()
	case supervisor.FrameExit:
		response.Message = &berthv1.TunnelResponse_ExitCode{ExitCode: int32(frame.Number)}
	}
	return response
}

// forward returns once both directions have ended.
func (t *tunnel) forward(ctx context.Context, instance string, request *berthv1.TunnelOpen_Forward) error {
	port := uint16(request.GetPort())
	if request.GetCheckOnly() {
		if err := t.driver.CheckPort(ctx, instance, port); err != nil {
			return err
		}
		return t.sayOpened()
	}
	conn, err := t.driver.Dial(ctx, instance, port)
	if err != nil {
		return err
	}
	if err := t.sayOpened(); err != nil {
		return err
	}
	written := make(chan struct{})
	go func() {
		defer close(written)
		for message := range t.fromUser {
			if _, err := conn.Write(message.GetData().GetBytes()); err != nil || message.GetEof() {
				_ = conn.CloseWrite() // a broken connection shows in the reads
				return
			}
		}
	}()
	if _, err := io.Copy(t, conn); err != nil {
		return err
	}
	err = t.toUser(&berthv1.TunnelResponse{Message: &berthv1.TunnelResponse_Eof{Eof: true}})
	<-written
	return err
}

func (t *tunnel) download(ctx context.Context, instance, path string) error {
	if err := t.sayOpened(); err != nil {
		return err
	}
	release, imageGone := t.containers.HoldFiles(instance)
	defer release()
	trimmed, err := t.driver.Pack(ctx, instance, path, t)
	var removed []string
	if trimmed {
		removed = append(removed, "the uploaded files")
	}
	if imageGone {
		removed = append(removed, "the image's files")
	}
	var notes []string
	if len(removed) > 0 {
		notes = append(notes, strings.Join(removed, " and ")+" that the job did not change")
	}
	if t.containers.IsWrittenRemoved(instance) {
		notes = append(notes, "what the job wrote outside its mounts and its upload")
	}
	if len(notes) > 0 {
		note := "to make room, the node has removed " + strings.Join(notes, ", and ")
		_ = t.toUser(&berthv1.TunnelResponse{Message: &berthv1.TunnelResponse_Stderr{Stderr: []byte(note)}}) // the user may have gone
	}
	return err
}
