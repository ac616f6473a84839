package auth

import (
	"bufio"
	"context"
	"crypto/tls"
	"io"
	"net"
	"time"
)

const (
	tlsHandshake     = 0x16 // the first byte that a TLS client sends
	firstByteTimeout = 10 * time.Second
)

// Listener speaks TLS on inner, and also plain HTTP on connections that come
// over loopback. So 127.0.0.1:PORT works the same whatever address a server
// listens on. Give it to http.Server's Serve, not ServeTLS.
func Listener(inner net.Listener, config *tls.Config) net.Listener {
	l := &listener{Listener: inner, config: config, ready: make(chan accepted)}
	l.open, l.close = context.WithCancel(context.Background())
	go l.run()
	return l
}

type listener struct {
	net.Listener
	config *tls.Config
	ready  chan accepted
	open   context.Context
	close  context.CancelFunc
}

type accepted struct {
	conn net.Conn
	err  error
}

func (l *listener) run() {
	for l.open.Err() == nil {
		conn, err := l.Listener.Accept()
		switch {
		case err != nil:
			l.offer(nil, err)
		case isLoopback(conn.LocalAddr()) && isLoopback(conn.RemoteAddr()):
			go l.sniff(conn)
		default:
			l.offer(tls.Server(conn, l.config), nil)
		}
	}
}

func isLoopback(addr net.Addr) bool {
	tcp, ok := addr.(*net.TCPAddr)
	return ok && tcp.IP.IsLoopback()
}

// sniff runs apart, so that a silent client holds up no other.
func (l *listener) sniff(conn net.Conn) {
	stop := context.AfterFunc(l.open, func() { conn.Close() })
	// HTTP/2 reads each small frame in two parts, which a buffer turns from two system calls into a fraction of one.
	reader := bufio.NewReader(conn)
	_ = conn.SetReadDeadline(time.Now().Add(firstByteTimeout))
	first, err := reader.Peek(1)
	if !stop() || err != nil || conn.SetReadDeadline(time.Time{}) != nil {
		conn.Close()
		return
	}
	var whole net.Conn = &sniffed{conn, reader}
	if first[0] == tlsHandshake {
		whole = tls.Server(whole, l.config)
	}
	l.offer(whole, nil)
}

func (l *listener) offer(conn net.Conn, err error) {
	select {
	case l.ready <- accepted{conn, err}:
	case <-l.open.Done():
		if conn != nil {
			conn.Close()
		}
	}
}

func (l *listener) Accept() (net.Conn, error) {
	select {
	case a := <-l.ready:
		return a.conn, a.err
	case <-l.open.Done():
		return nil, net.ErrClosed
	}
}

func (l *listener) Close() error {
	l.close()
	return l.Listener.Close()
}

// sniffed gives back the byte that was read.
type sniffed struct {
	net.Conn
	reader io.Reader
}

func (c *sniffed) Read(p []byte) (int, error) { return c.reader.Read(p) }

// CloseWrite lets net/http finish an error reply before it drops the connection.
func (c *sniffed) CloseWrite() error {
	if tcp, ok := c.Conn.(*net.TCPConn); ok {
		return tcp.CloseWrite()
	}
	return nil
}
