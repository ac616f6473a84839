package daemon

import (
	"cmp"
	"crypto/tls"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/berth/berth/internal/agent"
	"github.com/berth/berth/internal/input/refusal"
	"github.com/berth/berth/internal/login/home"
	"github.com/berth/berth/internal/login/token"
	"github.com/berth/berth/internal/server/store"
)

// Config is how a server is started. The zero value of each field is its default.
type Config struct {
	// Listen is HOST:PORT; port 0 picks a free one. Off loopback the server speaks TLS.
	Listen string
	// Advertise is HOST or HOST:PORT, where other machines reach this server. The
	// default is Listen, or this machine's address if that names every interface.
	Advertise string
	// DataDir defaults to [home.DataDir].
	DataDir string

	// Etcd, if it has endpoints, is used in place of the embedded store.
	Etcd Etcd
	// StoreQuota bounds the embedded store, in bytes.
	StoreQuota int64

	// CertFile and KeyFile are shown in place of a certificate from the cluster's
	// own authority. CAFile then has the authority that signed them, unless the system trusts it.
	CertFile, KeyFile, CAFile string

	// DownAfter is how long a node may be silent before it is DOWN.
	DownAfter time.Duration
	// ReserveAfter is how long a job waits for capacity before room is kept for it.
	ReserveAfter time.Duration
	// KeepFor is how long finished jobs and events are kept.
	KeepFor time.Duration

	// Agent, unless nil, runs an agent for this host. Start sets its Servers, Token
	// and Retrying, and its DataDir, CAFile and Log where they are empty.
	Agent *agent.Config

	Version string
	Log     *slog.Logger // nil discards
}

// Etcd says how to reach an external etcd cluster.
type Etcd struct {
	Endpoints                 []string
	CAFile, CertFile, KeyFile string
	User, Password            string
	// Prefix starts every key, so that clusters can share an etcd.
	Prefix string
	// MayCompact lets Berth drop the history of an etcd that others may use.
	MayCompact bool
}

func invalid(format string, args ...any) error { return refusal.New(refusal.Invalid, format, args...) }

// complete fills in the defaults and finds every fault that it can without changing anything.
func (c *Config) complete() (err error) {
	c.Listen = cmp.Or(c.Listen, home.DefaultAddress)
	c.Log = cmp.Or(c.Log, slog.New(slog.DiscardHandler))
	if c.DataDir == "" {
		if c.DataDir, err = home.DataDir(); err != nil {
			return invalid("%w, or give --data-dir", err)
		}
	}
	if c.DataDir, err = filepath.Abs(c.DataDir); err != nil {
		return err
	}
	for _, d := range []struct {
		flag  string
		value time.Duration
	}{{"--down-after", c.DownAfter}, {"--reserve-after", c.ReserveAfter}, {"--keep-for", c.KeepFor}} {
		if d.value < 0 {
			return invalid("%s: %s is negative; write a time such as 30s", d.flag, d.value)
		}
	}
	if err := c.checkCertificates(); err != nil {
		return err
	}
	if c.Agent == nil {
		return nil
	}
	local := *c.Agent
	local.Servers, local.Token = nil, ""
	local.DataDir = cmp.Or(local.DataDir, c.DataDir)
	local.CAFile = cmp.Or(local.CAFile, c.CAFile)
	local.Log = cmp.Or(local.Log, c.Log)
	c.Agent = &local
	return local.Check()
}

// checkNoAgent looks at the agent's lock early. The agent itself would find it
// taken only after a store had been made beside it.
func checkNoAgent(dir string) error {
	if lock, err := os.Open(filepath.Join(dir, "agent.lock")); err == nil {
		defer lock.Close()
		if errors.Is(syscall.Flock(int(lock.Fd()), syscall.LOCK_SH|syscall.LOCK_NB), syscall.EWOULDBLOCK) {
			return refusal.New(refusal.Conflict, "the data directory %s is in use by another Berth; stop that one, or choose another with --data-dir", dir)
		}
		// A child between fork and exec shares the descriptor, so closing it is not enough.
		return syscall.Flock(int(lock.Fd()), syscall.LOCK_UN)
	}
	return nil
}

func (c *Config) checkCertificates() error {
	if (c.CertFile == "") != (c.KeyFile == "") {
		return invalid("a TLS certificate and its key go together; give both files or neither")
	}
	if c.CertFile != "" {
		if _, err := tls.LoadX509KeyPair(c.CertFile, c.KeyFile); err != nil {
			return invalid("cannot use the certificate %s with the key %s: %w; give a pair in PEM, or neither", c.CertFile, c.KeyFile, err)
		}
	}
	if _, err := token.Transport(token.Token{}, c.CAFile); err != nil {
		return invalid("%w", err)
	}
	return nil
}

func (c *Config) store() store.Config {
	e := c.Etcd
	return store.Config{
		Dir: c.DataDir, Quota: c.StoreQuota, Log: c.Log,
		Endpoints: e.Endpoints, CAFile: e.CAFile, CertFile: e.CertFile, KeyFile: e.KeyFile, User: e.User, Password: e.Password, Prefix: e.Prefix,
		MayCompact: e.MayCompact,
	}
}
