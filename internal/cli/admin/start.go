package admin

import (
	"cmp"
	"context"
	"log/slog"
	"os"
	"path/filepath"
	"sync/atomic"
	"time"

	"github.com/spf13/cobra"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/agent"
	"github.com/berth/berth/internal/cli/cmdline"
	"github.com/berth/berth/internal/cli/session"
	"github.com/berth/berth/internal/cli/terminal"
	"github.com/berth/berth/internal/daemon"
	"github.com/berth/berth/internal/input/scalar"
	"github.com/berth/berth/internal/login/home"
)

// joinTokenLife is short because nobody asked for the token that a server makes at its start.
const joinTokenLife = 24 * time.Hour

// joinTokenFile, in the data directory, has that token when it cannot be shown.
const joinTokenFile = "join.token"

// StartCommand makes 'berth start'.
func StartCommand(sess *session.Session) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "start (--master | --join ADDR)",
		Short: "Run a server or an agent in the foreground",
		Long: `Run a server together with an agent for this machine (--master), or only an agent that
joins a server (--join). The server schedules jobs, and agents run them.

Ctrl-C ends the server or agent, and leaves the jobs running. When it is started again,
it picks them up. The flags marked "remembered" are kept for later starts of the agent;
give one an empty value ('') to clear it.`,
		Example: `  berth start --master
  berth start --master --listen 0.0.0.0:7420 --no-agent
  berth start --join 10.0.0.5:7420 --token-file join.token --attr rack=r1 --attr disk=ssd`,
		Args: cmdline.ArgsBetween(0, 0),
	}
	s := addStartFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if err := s.check(cmd); err != nil {
			return err
		}
		ctx, stop := session.Interruptible(cmd.Context())
		defer stop()
		log, err := s.logger(sess.Stderr)
		if err != nil {
			return err
		}
		systemd := takeNotifier(log)
		if s.master {
			return serve(ctx, sess, s, cmd.Root().Version, log, systemd)
		}
		return runAgent(ctx, sess, s, log, systemd)
	}
	return cmd
}

func serve(ctx context.Context, sess *session.Session, s *startFlags, version string, log *slog.Logger, systemd notifier) error {
	config := s.server
	config.DataDir = s.dataDir
	config.CAFile = cmp.Or(sess.CAFile, os.Getenv("BERTH_CA_FILE"))
	config.Version = version
	config.Log = log
	if !s.noAgent {
		config.Agent = &s.agent
	}
	password, err := secret("--etcd-password-file", s.etcdPasswordFile, "BERTH_ETCD_PASSWORD")
	if err != nil {
		return err
	}
	config.Etcd.Password = password
	daemon.PaceCollector()
	d, err := daemon.Start(ctx, config)
	if err != nil {
		if ctx.Err() != nil {
			return session.Exit{} // told to stop before it was up
		}
		return err
	}
	where := d.Addr
	if !d.Loopback && d.Advertised != d.Addr {
		where += " and " + d.Advertised
	}
	sess.Stdout.Linef("Berth is serving on %s, with its data in %s.", where, d.DataDir)
	if d.Node != "" {
		sess.Stdout.Linef("Node %s is up.", d.Node)
	}
	usual, _ := home.DataDir()
	if usual != d.DataDir {
		sess.Stdout.Linef("To use it from this machine:\n\n  export BERTH_DATA_DIR=%s\n", terminal.ShellWord(d.DataDir))
	}
	if d.Loopback {
		sess.Stdout.Linef("Only this machine can reach it; --listen 0.0.0.0:7420 lets others join.")
	} else if err := printJoinCommand(ctx, sess, d, config.CAFile); err != nil {
		log.Warn("no join token was made; make one with 'berth token create --role node'", "error", err)
	}
	// 'systemctl start' returns only now, so that the next command finds admin.token and a server that answers.
	systemd.ready("Serving on " + where + ".")
	return d.Wait()
}

// printJoinCommand prints the command that joins another machine. Anything but a terminal
// may be a log, so there the command names a private file in place of the token.
func printJoinCommand(ctx context.Context, sess *session.Session, d *daemon.Daemon, caFile string) error {
	c, err := client.New(client.Options{Addr: d.Addr, Token: d.AdminToken, CAFile: caFile})
	if err != nil {
		return err
	}
	defer c.Close()
	_, text, err := c.CreateToken(ctx, client.TokenRequest{Name: "join", Role: client.RoleNode, TTL: joinTokenLife})
	if err != nil {
		return err
	}
	command := "berth start --join " + terminal.ShellWord(d.Advertised)
	if caFile != "" {
		command += " --ca-file " + terminal.ShellWord(caFile)
	}
	life := scalar.FormatDuration(joinTokenLife)
	if sess.Stdout.IsTerminal() {
		sess.Stdout.Linef("To add a machine, run this on it (the token lasts %s):\n\n  %s --token %s\n", life, command, text)
		return nil
	}
	path := filepath.Join(d.DataDir, joinTokenFile)
	if err := home.Write(path, text); err != nil {
		return err
	}
	sess.Stdout.Linef("To add a machine, copy %s to it (the token lasts %s), and run this there:\n\n  %s --token-file %s\n",
		terminal.ShellWord(path), life, command, joinTokenFile)
	return nil
}

func runAgent(ctx context.Context, sess *session.Session, s *startFlags, log *slog.Logger, systemd notifier) error {
	text, err := secret("--token-file", s.tokenFile, "BERTH_TOKEN")
	if err != nil {
		return err
	}
	config := s.agent
	config.Servers = s.servers
	config.Token = cmp.Or(sess.Token, text)
	config.Log = log
	config.CAFile = cmp.Or(sess.CAFile, os.Getenv("BERTH_CA_FILE"))
	config.DataDir = s.dataDir
	if config.DataDir == "" {
		config.DataDir, err = home.DataDir()
		if err != nil {
			return session.Usagef("%w, or give --data-dir", err)
		}
	}
	// 'systemctl start' returns once the node is up, or once no server has answered: a machine must boot without one.
	var joined atomic.Bool
	config.Ready = func(node string) {
		joined.Store(true)
		sess.Stdout.Linef("Node %s is up.", node)
		systemd.ready(joinedStatus(node))
	}
	config.Retrying = func(why string) {
		if !joined.Load() {
			systemd.ready("Not connected, and still trying: " + why)
		}
	}
	return agent.Run(ctx, config)
}

// secret reads the file that a flag names, or else a variable.
func secret(flag, path, variable string) (string, error) {
	if path == "" {
		return os.Getenv(variable), nil
	}
	if _, err := os.Stat(path); err != nil {
		return "", session.Usagef("%s: %w; give the path of a file that exists", flag, err)
	}
	text, err := home.Read(path)
	if err != nil {
		return "", session.Usagef("%s: %w", flag, err)
	}
	if text == "" {
		return "", session.Usagef("%s: %s is empty; put the secret in it", flag, path)
	}
	return text, nil
}
