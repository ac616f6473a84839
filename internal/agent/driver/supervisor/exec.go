package supervisor

import (
	"maps"
	"os"
	"sync"
	"syscall"
	"time"
)

// execution is a further command in a running instance.
//
// If its call breaks, a command with a terminal is hung up, as under ssh: nobody could
// reach it again. Any other runs on, with its input closed and its output discarded.
type execution struct {
	launch
	request Request
	started chan error
	// ended is closed once status is set.
	ended  chan struct{}
	status int
}

func (s *callServer) serveExec(c *Call, request Request) {
	e := &execution{request: request, started: make(chan error, 1), ended: make(chan struct{})}
	s.execs <- e
	err := <-e.started
	if _, isNodeFault := err.(nodeFault); isNodeFault { //nolint:errorlint // start does not wrap it
		c.refuse(err)
		return
	}
	// From here on a failed send means that the caller has gone, which readInput sees too.
	_ = c.Send(Frame{Kind: frameOpened})
	if err != nil {
		outcome := cannotStart(err)
		_ = c.Send(Frame{Kind: FrameStderr, Data: []byte("berth: " + outcome.Reason + "\n")})
		_ = c.Send(Frame{Kind: FrameExit, Number: int64(*outcome.ExitCode)})
		return
	}
	defer s.reporting.Done()
	go e.readInput(c)
	e.sendOutput(c)
	_ = c.Send(Frame{Kind: FrameExit, Number: int64(e.status)})
}

// start is called by the main loop.
func (s *callServer) start(e *execution, instanceEnded bool) {
	if instanceEnded {
		e.started <- nodeFault{ErrEnded}
		return
	}
	e.launch = *s.main
	e.spec.Command, e.env = e.request.Command, maps.Clone(e.env)
	err := withJobOOMScore(e.start)
	if err == nil {
		s.running[e.pid] = e
		s.reporting.Add(1)
	}
	e.started <- err
}

func (e *execution) start() (err error) {
	if e.request.Terminal != nil {
		takeWindowSize(e.env)
		if e.request.Term != "" {
			e.env["TERM"] = e.request.Term
		}
	}
	if e.image != nil {
		return e.execInContainer(e.request.Terminal)
	}
	defer func() { _ = os.Chdir("/") }()
	// The whole process may become the account, which could not open the log's next file.
	e.output.mu.Lock()
	err = e.account.impersonate(e.reenterWorkdir, e.findProgram)
	e.output.mu.Unlock()
	if err != nil {
		return err
	}
	if e.request.Terminal != nil {
		e.streams, err = openTerminal(e.account, *e.request.Terminal)
	} else {
		e.streams, err = openPipes(e.account, true)
	}
	if err != nil {
		return nodeFault{err}
	}
	defer e.streams.closeTheirs()
	if err = e.fork(); err != nil {
		e.streams.closeOurs()
	}
	return err
}

// reaped is called by the main loop, for any process but the instance's own command.
func (s *callServer) reaped(x exit) {
	if e, ok := s.running[x.pid]; ok {
		delete(s.running, x.pid)
		e.status = exitCode(x.status)
		close(e.ended)
	}
}

// hangUp is called by the main loop as the instance stops. An interactive shell ignores
// SIGTERM, and would hold the instance's room for the whole grace period.
func (s *callServer) hangUp() {
	for _, e := range s.running {
		if e.streams.terminal {
			e.signal(syscall.SIGHUP)
		}
	}
}

func (e *execution) signal(signal syscall.Signal) {
	select {
	case <-e.ended:
	default:
		_ = syscall.Kill(-e.pid, signal) // it may have just ended
	}
}

// queuedInput is how many frames of input a caller may have unanswered, and still have a signal read at once.
const queuedInput = 16

func (e *execution) readInput(c *Call) {
	defer e.streams.input.Close()            // which hangs a terminal up
	queue := make(chan Frame, queuedInput+1) // and the input's end
	defer close(queue)
	go e.passInput(c, queue)
	for {
		f, err := c.Receive()
		if err != nil {
			return
		}
		switch f.Kind {
		case FrameInput, FrameEOF:
			queue <- f
		case frameResize:
			e.streams.resize(f.windowSize())
		case FrameSignal:
			e.signal(syscall.Signal(f.Number))
		}
	}
}

// passInput answers each frame of data once the command has it, or reads no more.
func (e *execution) passInput(c *Call, queue <-chan Frame) {
	var taken int64
	for f := range queue {
		if f.Kind == FrameEOF {
			e.streams.endInput()
			continue
		}
		_ = e.streams.write(f.Data) // a command need not read it all
		taken += int64(len(f.Data))
		_ = c.Send(Frame{Kind: FrameTaken, Number: taken}) // the caller may have gone
	}
}

// sendOutput returns once the command has ended and its output has been sent. It does not
// wait for what the command has left in the background.
func (e *execution) sendOutput(c *Call) {
	var copies sync.WaitGroup
	for s, from := range e.streams.outputs {
		kind := [...]FrameKind{stdout: FrameStdout, stderr: FrameStderr}[s]
		copies.Go(func() {
			copyOutput(from, func(frame []byte) { _ = c.Send(Frame{Kind: kind, Data: frame[headerSize:]}) })
		})
	}
	<-e.ended
	e.setReadDeadline(time.Now())
	copies.Wait()
	e.setReadDeadline(time.Time{})
	e.streams.input.Close()
	e.streams.discardOutput()
}

func (e *execution) setReadDeadline(deadline time.Time) {
	for _, from := range e.streams.outputs {
		_ = from.SetReadDeadline(deadline) // a terminal may be closed already
	}
}
