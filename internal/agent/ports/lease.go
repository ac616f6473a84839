package ports

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"runtime"
	"syscall"
)

// A lease is one port: its lock, and until its instance starts a socket that is bound to it.
type lease struct {
	port int
	lock io.Closer
	// socket does not listen, so a peer that calls early is refused, and tries again.
	socket *os.File
}

// newLease fails with EADDRINUSE if the port is anyone's. With reuse, the connections that
// an earlier listener has left behind do not count, as they do not for most servers.
func newLease(port int, reuse bool) (*lease, error) {
	held, err := lock(port)
	if err != nil {
		return nil, err
	}
	l := &lease{port: port, lock: held}
	l.socket, err = bind(syscall.AF_INET6, &syscall.SockaddrInet6{Port: port}, reuse)
	if err != nil && !errors.Is(err, syscall.EADDRINUSE) {
		l.socket, err = bind(syscall.AF_INET, &syscall.SockaddrInet4{Port: port}, reuse) // the node may have no IPv6
	}
	// The job may have a right to a low port that its agent lacks.
	if err != nil && !errors.Is(err, syscall.EACCES) {
		l.close()
		return nil, fmt.Errorf("binding port %d: %w", port, err)
	}
	return l, nil
}

func (l *lease) unbind() {
	if l.socket != nil {
		l.socket.Close()
		l.socket = nil
	}
}

func (l *lease) close() {
	l.unbind()
	l.lock.Close()
}

// bind takes a port on every address. Package net cannot do so without listening.
func bind(family int, address syscall.Sockaddr, reuse bool) (*os.File, error) {
	syscall.ForkLock.RLock()
	fd, err := syscall.Socket(family, syscall.SOCK_STREAM, 0)
	if err == nil {
		syscall.CloseOnExec(fd)
	}
	syscall.ForkLock.RUnlock()
	if err != nil {
		return nil, err
	}
	socket := os.NewFile(uintptr(fd), "port")
	if family == syscall.AF_INET6 {
		err = syscall.SetsockoptInt(fd, syscall.IPPROTO_IPV6, syscall.IPV6_V6ONLY, 0)
	}
	if reuse {
		err = errors.Join(err, syscall.SetsockoptInt(fd, syscall.SOL_SOCKET, syscall.SO_REUSEADDR, 1))
	}
	if err = errors.Join(err, syscall.Bind(fd, address)); err != nil {
		socket.Close()
		return nil, err
	}
	return socket, nil
}

// lock excludes every agent on the machine, whatever its account. An abstract socket belongs to
// the network namespace, as the port does, and goes with its process. Where there are none, the
// UDP port of the same number on loopback stands in.
func lock(port int) (io.Closer, error) {
	if runtime.GOOS != "linux" {
		return net.ListenUDP("udp4", &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1), Port: port})
	}
	return net.ListenUnixgram("unixgram", &net.UnixAddr{Name: fmt.Sprint("@berth-port-", port), Net: "unixgram"})
}

// ephemeralRange is where the kernel finds ports for outgoing connections.
func ephemeralRange() (low, high int) {
	text, _ := os.ReadFile("/proc/sys/net/ipv4/ip_local_port_range")
	if _, err := fmt.Sscan(string(text), &low, &high); err != nil {
		return 32768, 65535 // this covers the defaults of Linux and macOS
	}
	return low, high
}
