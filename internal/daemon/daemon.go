package daemon

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"path/filepath"
	"runtime/debug"
	"slices"
	"time"

	"github.com/berth/berth/internal/agent"
	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/internal/login/home"
	"github.com/berth/berth/internal/server"
	"github.com/berth/berth/internal/server/auth"
	"github.com/berth/berth/internal/server/leader"
	"github.com/berth/berth/internal/server/store"
)

const (
	// shutdownGrace is how long calls under way may take to finish.
	shutdownGrace = 3 * time.Second
	// longestShutdown keeps a stuck writer from making the process deaf to SIGTERM.
	// Leaving loses nothing, as only what was committed has been answered.
	longestShutdown = 25 * time.Second
)

// Daemon is a running server.
type Daemon struct {
	// Addr is where clients on this machine reach it, and Advertised where others do.
	Addr, Advertised string
	// Loopback is set if no other machine can reach it.
	Loopback bool
	DataDir  string
	// AdminToken is the text in the data directory's admin.token.
	AdminToken string
	// Node is the local agent's node, if there is one.
	Node string

	leader *leader.Leader
	// life ends when the daemon is told to stop, or with the cause of a part's failure.
	life context.Context
	end  context.CancelCauseFunc
	// closers run last to first, so each part stops before those that it uses.
	closers []func()
	stopped chan struct{}
}

// failure marks the cause of an end that nobody asked for.
type failure struct{ error }

// Start returns once the server answers and its agent, if any, has joined. It
// runs until ctx ends or Stop is called. Faults in the Config, and a port or
// data directory in use, are found before anything is changed.
func Start(ctx context.Context, config Config) (*Daemon, error) {
	if err := config.complete(); err != nil {
		return nil, err
	}
	d := &Daemon{DataDir: config.DataDir, stopped: make(chan struct{})}
	d.life, d.end = context.WithCancelCause(ctx)
	err := d.start(config)
	go func() {
		defer close(d.stopped)
		<-d.life.Done()
		for _, closer := range slices.Backward(d.closers) {
			closer()
		}
	}()
	if err != nil {
		cause := d.Stop()
		if cause != nil {
			return nil, cause
		}
		return nil, err
	}
	return d, nil
}

// Wait returns when the daemon has stopped, with nil unless it failed. Jobs go on running.
func (d *Daemon) Wait() error {
	<-d.life.Done()
	select {
	case <-d.stopped:
	case <-time.After(longestShutdown):
		return fmt.Errorf("the server did not shut down within %s; all that it has answered is stored", longestShutdown)
	}
	if f, ok := errors.AsType[failure](context.Cause(d.life)); ok {
		return f.error
	}
	return nil
}

// Stop shuts the daemon down, and then is Wait.
func (d *Daemon) Stop() error {
	d.end(nil)
	return d.Wait()
}

// AddPastUsage makes up use from before the cluster began. It is for demonstrations and tests, and the API has no such call.
func (d *Daemon) AddPastUsage(ctx context.Context, past []cluster.PastUse) error {
	return d.leader.Do(ctx, func(c *cluster.Cluster) error {
		c.AddPastUsage(past)
		return nil
	})
}

// run starts a part, with a context that ends only at its turn in the shutdown.
func (d *Daemon) run(part func(context.Context) error) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(d.life))
	done := make(chan struct{})
	go func() {
		defer close(done)
		if err := part(ctx); err != nil && ctx.Err() == nil {
			d.end(failure{err})
		}
	}()
	d.closers = append(d.closers, func() {
		cancel()
		<-done
	})
}

func (d *Daemon) start(config Config) error {
	listener, err := listen(config.Listen)
	if err != nil {
		return err
	}
	d.closers = append(d.closers, func() { listener.Close() })
	bound := listener.Addr().(*net.TCPAddr)
	d.Addr, d.Loopback = localAddress(bound), bound.IP.IsLoopback()
	var host string
	if host, d.Advertised, err = publicAddress(bound, config.Advertise); err != nil {
		return err
	}
	if config.Agent != nil {
		if err := checkNoAgent(config.Agent.DataDir); err != nil {
			return err
		}
	}
	l, authority, err := d.lead(config)
	if err != nil {
		return err
	}
	d.leader = l
	tlsConfig, err := authority.TLSConfig(auth.TLS{Hosts: []string{host}, CertFile: config.CertFile, KeyFile: config.KeyFile})
	if err != nil {
		return err
	}
	s, err := server.New(server.Config{
		Leader: l, Authority: authority, DownAfter: config.DownAfter, CAFile: config.CAFile, Version: config.Version, Log: config.Log,
		UploadDir: filepath.Join(d.DataDir, "uploads"),
	})
	if err != nil {
		return err
	}
	d.serve(listener, tlsConfig, s, config.Log)
	tokenFile := filepath.Join(d.DataDir, home.TokenFile)
	admin, err := authority.AdminToken(d.life, tokenFile)
	if err != nil {
		return err
	}
	d.run(func(ctx context.Context) error {
		authority.Follow(ctx, func() {
			if err := authority.UpdateTokenFile(tokenFile); err != nil {
				config.Log.Warn("the admin's token still names the old certificate authority; restart the server to mend that", "why", err)
			}
		})
		return nil
	})
	d.AdminToken = admin.String()
	if err := d.publishAddress(); err != nil {
		return err
	}
	if config.Agent != nil {
		// An agent with a new data directory, as after a restore, waits until its node is DOWN.
		// A server that was restarted for ill health meanwhile would begin that wait afresh.
		config.Agent.Retrying = func(string) { s.MarkServing() }
		if err := d.join(*config.Agent); err != nil {
			return err
		}
	}
	s.MarkServing()
	return nil
}

func (d *Daemon) lead(config Config) (*leader.Leader, *auth.Authority, error) {
	state, err := store.Open(d.life, config.store())
	if err != nil {
		return nil, nil, err
	}
	d.closers = append(d.closers, state.Close)
	l, err := leader.New(d.life, state, leader.Config{
		Admins:  auth.AdminNames,
		Loaded:  returnGarbage,
		Cluster: cluster.Config{ReserveAfter: config.ReserveAfter, KeepFor: config.KeepFor}, Address: d.Advertised, Log: config.Log,
	})
	if err != nil {
		return nil, nil, err
	}
	d.run(l.Run)
	authority, err := auth.Open(d.life, l)
	return l, authority, err
}

func (d *Daemon) serve(listener net.Listener, tlsConfig *tls.Config, s *server.Server, log *slog.Logger) {
	web := &http.Server{
		Handler:           s,
		Protocols:         new(http.Protocols),
		ReadHeaderTimeout: 10 * time.Second,
		IdleTimeout:       2 * time.Minute,
		MaxHeaderBytes:    64 << 10,
		// Pings free the streams of peers that vanish without closing them.
		HTTP2:    &http.HTTP2Config{MaxConcurrentStreams: 1000, SendPingTimeout: time.Minute},
		ErrorLog: slog.NewLogLogger(log.Handler(), slog.LevelDebug),
	}
	web.Protocols.SetHTTP1(true)
	web.Protocols.SetHTTP2(true)
	web.Protocols.SetUnencryptedHTTP2(true)
	d.run(func(ctx context.Context) error {
		failed := make(chan error, 1)
		go func() { failed <- web.Serve(auth.Listener(listener, tlsConfig)) }()
		defer web.Close()
		select {
		case err := <-failed:
			return fmt.Errorf("the server stopped listening on %s: %w", listener.Addr(), err)
		case <-ctx.Done():
			grace, cancel := context.WithTimeout(context.Background(), shutdownGrace)
			defer cancel()
			return web.Shutdown(grace)
		}
	})
	d.run(func(ctx context.Context) error {
		s.Run(ctx)
		return nil
	})
}

// publishAddress leaves a file that is right alone, so that a server can restart on a full disk.
func (d *Daemon) publishAddress() error {
	path := filepath.Join(d.DataDir, home.AddressFile)
	old, _ := home.Read(path)
	if old == d.Addr {
		return nil
	}
	if err := home.Write(path, d.Addr); err != nil {
		return fmt.Errorf("cannot tell local clients the server's address: %w", err)
	}
	return nil
}

// join runs the local agent, and waits until its node is up. Should the agent
// fail after that, the server goes on: other nodes depend on it.
func (d *Daemon) join(config agent.Config) error {
	joined, ready := make(chan struct{}), config.Ready
	config.Servers, config.Token = []string{d.Addr}, d.AdminToken
	config.Ready = func(node string) {
		d.Node = node
		if ready != nil {
			ready(node)
		}
		close(joined)
	}
	d.run(func(ctx context.Context) error {
		err := agent.Run(ctx, config)
		select {
		case <-joined:
			if err != nil {
				config.Log.Error("this host's agent has stopped; the server goes on without it", "error", err)
			}
			return nil
		default:
			return err
		}
	})
	select {
	case <-joined:
		return nil
	case <-d.life.Done():
		return context.Cause(d.life)
	}
}

// returnGarbage follows a load, which leaves about as much garbage as state. An idle server would hold that for many minutes.
func returnGarbage() { go debug.FreeOSMemory() }
