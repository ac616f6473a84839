package jobs

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/cli/cmdline"
	"github.com/berth/berth/internal/cli/pick"
	"github.com/berth/berth/internal/cli/session"
	"github.com/berth/berth/internal/cli/show"
)

// ForwardCommand makes 'berth forward'.
func ForwardCommand(sess *session.Session) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "forward JOB[/INDEX] [LOCAL:]PORT",
		Short: "Reach an instance's port from this machine",
		Long: `Listen on 127.0.0.1:LOCAL, and join each connection to PORT on the loopback of the
instance's node. The instance itself must be what listens there. LOCAL is PORT unless it is
given, and 0 picks a free one. It goes on until Ctrl-C or the job's end.

` + pick.InstanceHelp,
		Example: `  berth forward notebook 8888
  berth forward train/0 16006:6006`,
		Args:              cmdline.ArgsBetween(2, 2),
		ValidArgsFunction: pick.CompleteJobs(sess),
	}
	cmd.RunE = sess.WithClient(func(ctx context.Context, c *client.Client, args []string) error {
		local, remote, err := parsePorts(args[1])
		if err != nil {
			return err
		}
		j, instance, err := pick.LiveInstance(ctx, c, args[0])
		if err != nil {
			return err
		}
		name := show.Instance(j.Name, instance.Index)
		if err := c.CheckForward(ctx, instance.ID, remote); errors.Is(err, client.ErrNotFound) {
			sess.Notef("so far, %s", err)
		} else if err != nil {
			return err
		}
		listener, err := net.ListenTCP("tcp4", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: local})
		if err != nil {
			return fmt.Errorf("%w; give another local port, or 0 for any, as in 0:%d", err, remote)
		}
		defer listener.Close()
		ctx, stop := session.Interruptible(ctx)
		defer stop()
		sess.Stdout.Linef("forwarding %s to port %d of %s", listener.Addr(), remote, name)
		f := &forwarder{sess: sess, client: c, target: show.Instance(pick.JobRef(j.ID), instance.Index), instance: instance.ID, port: remote}
		go f.accept(ctx, listener)
		if j, err = session.Ended(c.Wait(ctx, client.ByID(j.ID))); ctx.Err() != nil {
			return nil
		}
		if err == nil {
			sess.Notef("%s has ended", j.Name)
		}
		return err
	})
	return cmd
}

func parsePorts(text string) (local, remote int, err error) {
	first, second, both := strings.Cut(text, ":")
	if !both {
		second = first
	}
	here, badLocal := strconv.ParseUint(first, 10, 16)
	there, badRemote := strconv.ParseUint(second, 10, 16)
	if badLocal != nil || badRemote != nil || there == 0 {
		return 0, 0, session.Usagef("%q is neither PORT nor LOCAL:PORT; write numbers from 1 to 65535, as in 8888 or 9000:8888", text)
	}
	return int(here), int(there), nil
}

// forwarder gives each connection a tunnel of its own, so a lost server costs only those that are open.
type forwarder struct {
	sess   *session.Session
	client *client.Client
	// target finds the instance again after a restart.
	target string
	port   int

	mu       sync.Mutex
	instance string
	// lastTrouble keeps a browser's retries from filling the screen with one note.
	lastTrouble string
}

func (f *forwarder) accept(ctx context.Context, listener *net.TCPListener) {
	for {
		conn, err := listener.AcceptTCP()
		if errors.Is(err, net.ErrClosed) {
			return
		} else if err != nil {
			f.note(err)
			time.Sleep(100 * time.Millisecond) // it is out of descriptors until a connection ends
			continue
		}
		go func() {
			defer conn.Close()
			if err := f.join(ctx, conn); err != nil && ctx.Err() == nil {
				f.note(err)
				_ = conn.SetLinger(0) // a reset, so that a cut stream does not pass for a whole one
			}
		}()
	}
}

// join looks for a successor if the instance that it knows has ended.
func (f *forwarder) join(ctx context.Context, conn *net.TCPConn) error {
	f.mu.Lock()
	id := f.instance
	f.mu.Unlock()
	instance, err := f.client.Instance(ctx, id)
	if errors.Is(err, client.ErrNotFound) || err == nil && instance.State.Final() {
		_, instance, err = pick.LiveInstance(ctx, f.client, f.target)
	}
	if err != nil {
		return err
	}
	f.mu.Lock()
	f.instance = instance.ID
	f.mu.Unlock()
	return f.client.Forward(ctx, instance.ID, f.port, conn)
}

func (f *forwarder) note(err error) {
	if errors.Is(err, syscall.ECONNRESET) || errors.Is(err, syscall.EPIPE) || errors.Is(err, syscall.ENOTCONN) {
		return // the local program has hung up
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if err.Error() != f.lastTrouble {
		f.lastTrouble = err.Error()
		f.sess.Notef("a connection failed: %s", err)
	}
}
