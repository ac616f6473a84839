package supervisor

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"syscall"
)

// A handover gives an instance to a supervisor. It is one message on their socket: the
// name of the instance's directory, with the files that the agent has opened there.
//
// A file in such a message stays open, and locked, even if its sender dies. So there is no
// moment at which an instance may yet start but seems to have no supervisor, or would miss a stop.
type handover struct {
	dir                          string
	lock, control, events, crash *os.File
}

// openHandover makes the files, and takes the lock.
func openHandover(dir string) (h handover, err error) {
	h.dir = dir
	for _, fifo := range []string{controlFile, eventsFile} {
		if err := syscall.Mkfifo(filepath.Join(dir, fifo), 0o600); err != nil {
			return h, fmt.Errorf("making a FIFO in %s: %w", dir, err)
		}
	}
	for name, file := range map[string]**os.File{lockFile: &h.lock, controlFile: &h.control, eventsFile: &h.events, crashFile: &h.crash} {
		path := filepath.Join(dir, name)
		// Unlike os.OpenFile, this leaves a FIFO blocking and unpolled.
		fd, err := syscall.Open(path, syscall.O_RDWR|syscall.O_CREAT|syscall.O_CLOEXEC, 0o600)
		if err != nil {
			h.close()
			return h, fmt.Errorf("opening %s: %w", path, err)
		}
		*file = os.NewFile(uintptr(fd), path)
	}
	if err := syscall.Flock(int(h.lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err != nil {
		h.close()
		return h, fmt.Errorf("locking %s: %w", h.lock.Name(), err)
	}
	return h, nil
}

func (h handover) files() []*os.File { return []*os.File{h.lock, h.control, h.events, h.crash} }

func (h handover) close() {
	for _, file := range h.files() {
		file.Close()
	}
}

// send never waits, nor sends a part: the message is small, and the socket is empty.
func (h handover) send(socket *os.File) error {
	var descriptors []int
	for _, file := range h.files() {
		descriptors = append(descriptors, int(file.Fd()))
	}
	return withDescriptor(socket, func(fd int) error {
		return syscall.Sendmsg(fd, []byte(filepath.Base(h.dir)), syscall.UnixRights(descriptors...), nil, 0)
	})
}

// receiveHandover waits for an instance of the table in tableDir. It gives [io.EOF] if the agent has none.
func receiveHandover(socket int, tableDir string) (handover, error) {
	const files, descriptorSize, longestName = 4, 4, 1024
	name, rights := make([]byte, longestName), make([]byte, syscall.CmsgSpace(files*descriptorSize))
	length, rightsLength, _, _, err := syscall.Recvmsg(socket, name, rights, 0)
	for errors.Is(err, syscall.EINTR) {
		length, rightsLength, _, _, err = syscall.Recvmsg(socket, name, rights, 0)
	}
	switch {
	case errors.Is(err, syscall.ECONNRESET), err == nil && length == 0:
		return handover{}, io.EOF
	case err != nil:
		return handover{}, os.NewSyscallError("recvmsg", err)
	}
	fds := parseRights(rights[:rightsLength])
	if len(fds) != files {
		return handover{}, fmt.Errorf("an instance came with %d of its %d files", len(fds), files)
	}
	for _, fd := range fds {
		syscall.CloseOnExec(fd)
	}
	// Go polls a file that is non-blocking when it gets it, and only the reads of control need that.
	controlErr := syscall.SetNonblock(fds[1], true)
	h := handover{
		dir:  filepath.Join(tableDir, string(name[:length])),
		lock: os.NewFile(uintptr(fds[0]), lockFile), control: os.NewFile(uintptr(fds[1]), controlFile),
		events: os.NewFile(uintptr(fds[2]), eventsFile), crash: os.NewFile(uintptr(fds[3]), crashFile),
	}
	return h, errors.Join(controlErr, syscall.SetNonblock(fds[2], true))
}

// parseRights gives the descriptors that came with a message, or none if it cannot be read.
func parseRights(control []byte) (fds []int) {
	if messages, err := syscall.ParseSocketControlMessage(control); err == nil && len(messages) == 1 {
		fds, _ = syscall.ParseUnixRights(&messages[0])
	}
	return fds
}

// What a byte in the events FIFO says.
const (
	eventChanged byte = '!'
	eventLoss    byte = 'l' // output has begun to be lost
)

// wakeAgent may find the FIFO full, and then the agent has news waiting anyway.
func (h handover) wakeAgent(event byte) {
	_ = withDescriptor(h.events, func(fd int) error {
		_, err := syscall.Write(fd, []byte{event})
		return err
	})
}
