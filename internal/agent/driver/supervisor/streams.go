package supervisor

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"syscall"

	"github.com/creack/pty"
	"golang.org/x/sys/unix"
)

// streams are a command's standard input, output and error: three pipes, or one terminal.
// The supervisor holds the other ends, so a command never notices the agent or a user go.
type streams struct {
	terminal bool
	// theirs are for the command.
	theirs []*os.File
	// input is nil if the command reads nothing. outputs are by [stream].
	input   *os.File
	outputs []*os.File
	// midLine is set while the last input did not end a line.
	midLine bool
}

// WindowSize is a terminal's, in characters. A zero stands for the usual 24 or 80.
type WindowSize struct{ Rows, Columns uint16 }

func (s WindowSize) orUsual() WindowSize {
	return WindowSize{cmp.Or(s.Rows, 24), cmp.Or(s.Columns, 80)}
}

// takeWindowSize also removes the variables, which programs would go on believing after a resize.
func takeWindowSize(env map[string]string) WindowSize {
	rows, _ := strconv.ParseUint(env["LINES"], 10, 16)
	columns, _ := strconv.ParseUint(env["COLUMNS"], 10, 16)
	delete(env, "LINES")
	delete(env, "COLUMNS")
	return WindowSize{uint16(rows), uint16(columns)}
}

func openPipes(owner account, withInput bool) (*streams, error) {
	s := &streams{theirs: make([]*os.File, 3), outputs: make([]*os.File, 2)}
	var errs [3]error
	if withInput {
		s.theirs[0], s.input, errs[0] = os.Pipe()
	} else {
		s.theirs[0], errs[0] = os.Open(os.DevNull)
	}
	s.outputs[stdout], s.theirs[1], errs[1] = os.Pipe()
	s.outputs[stderr], s.theirs[2], errs[2] = os.Pipe()
	if err := errors.Join(errs[:]...); err != nil {
		s.closeTheirs()
		s.closeOurs()
		return nil, err
	}
	for fd, pipe := range s.theirs {
		if fd > 0 || withInput {
			// Or the job could not open /dev/stdout. Where pipes have no owner, it can anyway.
			_ = pipe.Chown(owner.uid, owner.gid)
		}
	}
	return s, nil
}

func openTerminal(owner account, size WindowSize) (*streams, error) {
	blocking, theirs, err := pty.Open()
	if err != nil {
		return nil, fmt.Errorf("opening a terminal: %w", err)
	}
	defer blocking.Close()
	// The library's file ignores deadlines, so a copy of it is used.
	ours, err := openDescriptor(func() (int, error) { return syscall.Dup(int(blocking.Fd())) })
	if err != nil {
		theirs.Close()
		return nil, fmt.Errorf("opening a terminal: %w", err)
	}
	_ = theirs.Chown(owner.uid, -1) // only a program that opens its terminal by name needs this
	s := &streams{terminal: true, theirs: []*os.File{theirs, theirs, theirs}, input: ours, outputs: []*os.File{ours}}
	s.resize(size)
	return s, nil
}

// openDescriptor makes a file that no command inherits, and whose reads and writes can be interrupted.
func openDescriptor(open func() (int, error)) (*os.File, error) {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	fd, err := open()
	if err != nil {
		return nil, err
	}
	syscall.CloseOnExec(fd)
	if err := syscall.SetNonblock(fd, true); err != nil {
		syscall.Close(fd)
		return nil, err
	}
	return os.NewFile(uintptr(fd), "stream"), nil
}

// withDescriptor is for a system call on a file, which [os.File.Fd] might make blocking.
func withDescriptor(file *os.File, use func(fd int) error) error {
	raw, err := file.SyscallConn()
	if err != nil {
		return err
	}
	closed := raw.Control(func(fd uintptr) { err = use(int(fd)) })
	return cmp.Or(closed, err)
}

func (s *streams) descriptors() []uintptr {
	return []uintptr{s.theirs[0].Fd(), s.theirs[1].Fd(), s.theirs[2].Fd()}
}

func (s *streams) closeTheirs() {
	for _, file := range s.theirs {
		file.Close()
	}
}

// closeOurs hangs a terminal up.
func (s *streams) closeOurs() {
	s.input.Close()
	for _, file := range s.outputs {
		file.Close()
	}
}

// discardOutput reads for as long as any process has the streams, so that none blocks or gets SIGPIPE.
func (s *streams) discardOutput() {
	for _, from := range s.outputs {
		go func() {
			defer from.Close()
			_, _ = io.Copy(io.Discard, from)
		}()
	}
}

func (s *streams) resize(size WindowSize) {
	if s.terminal {
		size = size.orUsual()
		window := &unix.Winsize{Row: size.Rows, Col: size.Columns}
		// It fails only once the terminal is closed.
		_ = withDescriptor(s.input, func(fd int) error { return unix.IoctlSetWinsize(fd, unix.TIOCSWINSZ, window) })
	}
}

// write waits until the command has room for data. It fails if the command reads no more.
func (s *streams) write(data []byte) error {
	if len(data) > 0 {
		last := data[len(data)-1]
		s.midLine = last != '\n' && last != '\r'
	}
	_, err := s.input.Write(data)
	return err
}

// endInput types Ctrl-D on a terminal. In the middle of a line, the first only passes the line on.
func (s *streams) endInput() {
	switch {
	case !s.terminal:
		s.input.Close()
	case s.midLine:
		_, _ = s.input.WriteString("\x04\x04")
	default:
		_, _ = s.input.WriteString("\x04")
	}
}
