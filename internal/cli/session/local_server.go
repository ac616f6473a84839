package session

import (
	"cmp"
	"errors"
	"net/http"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/berth/berth/internal/login/home"
)

const (
	// appearGrace is how long a server that was started in the same moment has to
	// show itself. It delays the error where there is none, so it is short.
	appearGrace = 2 * time.Second
	// startGrace is how long it then has to come up.
	startGrace = 20 * time.Second
)

// awaitLocalServer lets a command follow 'berth start --master &' at once.
// Whatever is still wrong when it returns is left for the client to report.
func (s *Session) awaitLocalServer() {
	dir, err := home.DataDir()
	if err != nil || s.serverIsNamed() {
		return
	}
	told := false
	for begun := time.Now(); ; time.Sleep(20 * time.Millisecond) {
		if time.Since(begun) >= graceFor(dir) {
			return
		}
		if !told && time.Since(begun) > 2*appearGrace {
			s.Notef("waiting for the server in %s to start", dir)
			told = true
		}
	}
}

func (s *Session) serverIsNamed() bool {
	var login home.Login
	if path, err := home.LoginFile(); err == nil {
		login, _ = home.ReadLogin(path)
	}
	return cmp.Or(s.Addr, s.Token, os.Getenv("BERTH_ADDR"), os.Getenv("BERTH_TOKEN"), login.Addr) != ""
}

// graceFor returns how long the server of a data directory is worth waiting for, judging by what it
// has written there so far.
func graceFor(dir string) time.Duration {
	addr, err := home.Read(filepath.Join(dir, home.AddressFile))
	if err != nil {
		return 0
	}
	if addr == "" {
		// A first start makes this file at once, and writes its address last.
		if _, err := os.Stat(filepath.Join(dir, "store.lock")); err == nil {
			return startGrace
		}
		return appearGrace
	}
	probe := http.Client{Timeout: appearGrace, Transport: &http.Transport{DisableKeepAlives: true}}
	reply, err := probe.Get("http://" + addr + "/healthz")
	if errors.Is(err, syscall.ECONNREFUSED) {
		return appearGrace
	}
	// A server takes its port first, and answers only once it has opened its store.
	if os.IsTimeout(err) {
		return startGrace
	}
	if err != nil {
		return 0
	}
	defer reply.Body.Close()
	// Its own node has yet to join, and until then no job would fit.
	if reply.StatusCode == http.StatusServiceUnavailable {
		return startGrace
	}
	return 0
}
