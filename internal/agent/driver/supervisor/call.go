package supervisor

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"sync"
	"syscall"
)

// A Call is one connection to a supervisor's socket. It opens with a [Request], and then
// carries [Frame] values both ways. Sends are safe for concurrent use.
//
// A call is the agent's way to an instance's standard input, and to a further command beside
// the instance's own. The supervisor starts that command, so that it shares the instance's
// cgroup and mark, and so that the instance has not ended until the command has. Starting it from
// the agent was rejected, as it could then hold a GPU that had been given to other work.
type Call struct {
	socket  *os.File
	sending sync.Mutex
}

// Request says what a call is for: the Command, or else the instance's own standard input.
type Request struct {
	// Writer names a source of input across its calls.
	Writer  string   `json:"writer,omitempty"`
	Command []string `json:"command,omitempty"`
	// Terminal gives the command one, of the type Term.
	Terminal *WindowSize `json:"terminal,omitempty"`
	Term     string      `json:"term,omitempty"`
}

// Frame is a message of a call. It is laid out like a frame of the log.
type Frame struct {
	Kind   FrameKind
	Number int64
	Data   []byte
}

// FrameKind says what a frame's Number and Data are. Supervisors outlive upgrades, so the values are fixed.
type FrameKind byte

// The frames that a supervisor takes.
const (
	frameRequest FrameKind = 'q' // a Request, in JSON
	FrameInput   FrameKind = 'i' // Data, at the offset Number
	FrameEOF     FrameKind = 'z'
	frameResize  FrameKind = 'w'
	FrameSignal  FrameKind = 's' // the signal Number
)

// The frames that a supervisor sends.
const (
	frameOpened  FrameKind = 'O'
	frameRefused FrameKind = 'R' // the reason
	FrameTaken   FrameKind = 'T' // Number bytes of the writer's input have been passed on; see [Frame.Logged]
	FrameStdout  FrameKind = '1'
	FrameStderr  FrameKind = '2'
	FrameExit    FrameKind = 'X' // the status Number
)

// maxCallFrame fits the largest request, even if JSON has to escape all of it.
const maxCallFrame = 2 << 20

// ErrEnded is the error of what needs a live instance.
var ErrEnded = errors.New("the instance has ended")

// ResizeFrame gives a terminal another size.
func ResizeFrame(size WindowSize) Frame {
	return Frame{Kind: frameResize, Number: int64(size.Rows)<<16 | int64(size.Columns)}
}

// Logged is, of a FrameTaken, how much the instance had written to its log by then.
func (f Frame) Logged() (bytes int64) {
	_, _ = binary.Decode(f.Data, binary.BigEndian, &bytes) // without it, nothing is known
	return bytes
}

func (f Frame) windowSize() WindowSize { return WindowSize{uint16(f.Number >> 16), uint16(f.Number)} }

// Send waits while the other side is not reading.
func (c *Call) Send(f Frame) error {
	encoded := append(make([]byte, 0, headerSize+len(f.Data)), byte(f.Kind))
	encoded = binary.BigEndian.AppendUint64(encoded, uint64(f.Number))
	encoded = binary.BigEndian.AppendUint32(encoded, uint32(len(f.Data)))
	c.sending.Lock()
	defer c.sending.Unlock()
	_, err := c.socket.Write(append(encoded, f.Data...))
	return err
}

// Receive returns the next frame.
func (c *Call) Receive() (Frame, error) {
	var header [headerSize]byte
	if _, err := io.ReadFull(c.socket, header[:]); err != nil {
		return Frame{}, err
	}
	length := binary.BigEndian.Uint32(header[9:])
	if length > maxCallFrame {
		return Frame{}, fmt.Errorf("a frame has %d bytes", length)
	}
	f := Frame{Kind: FrameKind(header[0]), Number: int64(binary.BigEndian.Uint64(header[1:])), Data: make([]byte, length)}
	_, err := io.ReadFull(c.socket, f.Data)
	return f, err
}

// Close interrupts any Send or Receive.
func (c *Call) Close() { c.socket.Close() }

// openSocket binds or connects to the socket in an instance's directory.
func openSocket(dir string, bindOrConnect func(int, syscall.Sockaddr) error) (*os.File, error) {
	parent, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	defer parent.Close()
	socket, err := openDescriptor(func() (int, error) { return syscall.Socket(syscall.AF_UNIX, syscall.SOCK_STREAM, 0) })
	if err != nil {
		return nil, err
	}
	address := &syscall.SockaddrUnix{Name: socketPath(parent)}
	if err := withDescriptor(socket, func(fd int) error { return bindOrConnect(fd, address) }); err != nil {
		socket.Close()
		return nil, err
	}
	return socket, nil
}

// Await waits until the instance's status is as wanted, or it has ended.
func (p *Process) Await(ctx context.Context, wanted func(Status) bool) (Status, error) {
	for {
		status, news := p.next()
		if status.Outcome != nil || wanted(status) {
			return status, nil
		}
		select {
		case <-news:
		case <-ctx.Done():
			return status, ctx.Err()
		}
	}
}

// AwaitRunning waits until the instance's command has started. It fails if the instance has ended.
func (p *Process) AwaitRunning(ctx context.Context) error {
	status, err := p.Await(ctx, func(s Status) bool { return s.Started })
	if status.Outcome != nil {
		return ErrEnded
	}
	return err
}

// Call waits until the instance runs, and opens a call that is closed when ctx ends.
func (p *Process) Call(ctx context.Context, request Request) (*Call, error) {
	if err := p.AwaitRunning(ctx); err != nil {
		return nil, err
	}
	text, err := json.Marshal(request)
	if err != nil {
		return nil, err
	}
	socket, err := openSocket(p.dir, syscall.Connect)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, errors.New("the instance takes no calls, as it was started by an older Berth or on a full disk; run it again")
	case errors.Is(err, syscall.ECONNREFUSED):
		return nil, ErrEnded
	case err != nil:
		return nil, fmt.Errorf("calling the instance's supervisor: %w", err)
	}
	c := &Call{socket: socket}
	context.AfterFunc(ctx, c.Close)
	_ = c.Send(Frame{Kind: frameRequest, Data: text}) // a failure shows in the answer
	answer, err := c.Receive()
	switch {
	case err != nil:
		return nil, ErrEnded
	case answer.Kind != frameOpened:
		return nil, errors.New(string(answer.Data))
	}
	return c, nil
}
