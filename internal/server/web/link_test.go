package web_test

import (
	"io"
	"net"
	"strings"
	"sync"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/berth/berth/internal/daemon/daemontest"
)

// A link carries connections to a server. While it is paused, it is to a browser what
// a server under SIGSTOP is: connections open and stay open, and nothing comes back.
type link struct {
	addr string
	flow sync.RWMutex
}

func newLink(t *testing.T, to string) *link {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	t.Cleanup(func() { listener.Close() })
	l := &link{addr: listener.Addr().String()}
	go func() {
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			far, err := net.Dial("tcp", to)
			if err != nil {
				near.Close()
				continue
			}
			go l.carry(near, far)
			go l.carry(far, near)
		}
	}()
	return l
}

func (l *link) carry(to io.WriteCloser, from io.Reader) {
	defer to.Close()
	for buffer := make([]byte, 32<<10); ; {
		n, readErr := from.Read(buffer)
		l.flow.RLock()
		_, writeErr := to.Write(buffer[:n])
		l.flow.RUnlock()
		if readErr != nil || writeErr != nil {
			return
		}
	}
}

func (l *link) pause() (resume func()) {
	l.flow.Lock()
	return l.flow.Unlock
}

// linkAt is the admin's link to sign in, for a server that the browser reaches at another origin.
func linkAt(t testing.TB, s *daemontest.Server, origin string) string {
	t.Helper()
	address, err := s.Admin.ConsoleLink(t.Context())
	check(t, err)
	return origin + strings.TrimPrefix(address, s.Admin.Addr())
}

func signInAt(p *tab, s *daemontest.Server, origin string) *tab {
	p.t.Helper()
	p.do(chromedp.Navigate(linkAt(p.t, s, origin)))
	p.sees(".pulse", "Live")
	return p
}
