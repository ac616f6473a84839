package supervisor

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"sync"
	"syscall"
	"time"
)

const (
	// maxCalls bounds what callers can make a supervisor hold, which is outside the instance's limits.
	maxCalls = 64
	// lastOutput is how long a slow reader of a command's output may delay the instance's end.
	lastOutput = 2 * time.Second
)

// callServer is the supervisor's side of [Call].
type callServer struct {
	main     *launch
	listener *os.File // nil unless open has made it
	// called is set by the goroutine in listening, at its first caller.
	listening sync.WaitGroup
	called    bool

	// execs takes commands to the supervisor's main loop, as only that may fork and knows
	// whether the instance still runs. running, by pid, belongs to that loop too.
	execs   chan *execution
	running map[int]*execution
	// reporting counts the commands whose status has yet to be sent.
	reporting sync.WaitGroup

	// writing is held for each write to the instance's standard input.
	writing sync.Mutex
	// taken counts the bytes that each writer has had passed on.
	taken map[string]int64
}

func newCallServer(main *launch) *callServer {
	return &callServer{main: main, execs: make(chan *execution), running: map[int]*execution{}, taken: map[string]int64{}}
}

// open takes no calls if the socket cannot be made. That is no reason to fail the instance.
func (s *callServer) open(dir string) {
	listener, err := openSocket(dir, func(fd int, address syscall.Sockaddr) error {
		return errors.Join(syscall.Bind(fd, address), syscall.Listen(fd, 2*maxCalls))
	})
	if err == nil {
		s.listener = listener
		s.listening.Go(s.listen)
	}
}

func (s *callServer) listen() {
	raw, err := s.listener.SyscallConn()
	if err != nil {
		return
	}
	slots := make(chan struct{}, maxCalls)
	// Read calls the function whenever a caller is waiting, until it returns true.
	_ = raw.Read(func(fd uintptr) bool {
		for {
			socket, err := openDescriptor(func() (int, error) {
				accepted, _, err := syscall.Accept(int(fd))
				return accepted, err
			})
			if err != nil {
				return false
			}
			s.called = true
			c := &Call{socket: socket}
			select {
			case slots <- struct{}{}:
				go func() {
					s.serve(c)
					<-slots
				}()
			default:
				c.refuse(fmt.Errorf("the instance has the limit of %d terminals and commands open; close some", maxCalls))
			}
		}
	})
}

func (c *Call) refuse(why error) {
	_ = c.Send(Frame{Kind: frameRefused, Data: []byte(oneLine(why))}) // the caller may have gone
	c.Close()
}

func (s *callServer) serve(c *Call) {
	defer c.Close()
	var request Request
	first, err := c.Receive()
	if err == nil {
		err = json.Unmarshal(first.Data, &request)
	}
	switch {
	case err != nil:
		c.refuse(err)
	case len(request.Command) > 0:
		s.serveExec(c, request)
	case s.main.streams.input == nil:
		c.refuse(errors.New("the job takes no input, as it was started without -i or -t"))
	default:
		s.serveInput(c, request.Writer)
	}
}

// serveInput leaves standard input open when the call ends, as the writer may come back.
func (s *callServer) serveInput(c *Call, writer string) {
	streams := s.main.streams
	err := c.Send(Frame{Kind: frameOpened})
	for err == nil {
		var f Frame
		if f, err = c.Receive(); err != nil {
			return
		}
		switch f.Kind {
		case FrameInput:
			err = s.takeInput(c, writer, f)
		case FrameEOF:
			s.writing.Lock()
			streams.endInput()
			s.writing.Unlock()
		case frameResize:
			streams.resize(f.windowSize())
		}
	}
}

// takeInput passes on the part of a frame that is new. What a command no longer reads is
// not acknowledged, so that its writer stops sending.
func (s *callServer) takeInput(c *Call, writer string, f Frame) error {
	s.writing.Lock()
	taken := s.taken[writer]
	known := taken - f.Number
	if 0 <= known && known < int64(len(f.Data)) && s.main.streams.write(f.Data[known:]) == nil {
		taken = f.Number + int64(len(f.Data))
		s.taken[writer] = taken
	}
	s.writing.Unlock()
	return c.Send(Frame{Kind: FrameTaken, Number: taken, Data: binary.BigEndian.AppendUint64(nil, uint64(s.main.output.written()))})
}

// close gives the callers of ended commands a moment to get their status, and reports whether anyone has called.
func (s *callServer) close() (called bool) {
	s.listener.Close()
	s.listening.Wait()
	if !s.called {
		return false
	}
	reported := make(chan struct{})
	go func() {
		s.reporting.Wait()
		close(reported)
	}()
	select {
	case <-reported:
	case <-time.After(lastOutput):
	}
	return true
}
