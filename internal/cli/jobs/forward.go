package jobs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"
	"unicode"

	"github.com/spf13/cobra"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/cli/cmdline"
	"github.com/berth/berth/internal/cli/pick"
	"github.com/berth/berth/internal/cli/session"
	"github.com/berth/berth/internal/cli/show"
	"github.com/berth/berth/report"
)

// ForwardCommand makes 'berth forward'.
func ForwardCommand(sess *session.Session) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "forward JOB[/INDEX] [LOCAL:]PORT",
		Short: "Reach an instance's port from this machine",
		Long: `Listen on 127.0.0.1:LOCAL, and join each connection to PORT on the loopback of the
instance's node. PORT is a number, or a name that the job gave to --port. The instance itself
must be what listens there. LOCAL is PORT's number unless it is given, and 0 picks a free one.
It goes on until Ctrl-C or the job's end.

` + pick.InstanceHelp,
		Example: `  berth forward notebook 8888
  berth forward train/0 16006:6006
  berth forward web 8080:http`,
		Args:              cmdline.ArgsBetween(2, 2),
		ValidArgsFunction: pick.CompleteJobs(sess),
	}
	cmd.RunE = sess.WithClient(func(ctx context.Context, c *client.Client, args []string) error {
		local, port, err := parsePorts(args[1])
		if err != nil {
			return err
		}
		j, instance, err := pick.LiveInstance(ctx, c, args[0])
		if err != nil {
			return err
		}
		name := show.Instance(j.Name, instance.Index)
		remote, err := port.numberIn(instance)
		if err != nil {
			return err
		}
		if local == sameAsRemote {
			local = remote
		}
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
		f := &forwarder{sess: sess, client: c, target: show.Instance(pick.JobRef(j.ID), instance.Index), instance: instance.ID, port: port}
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

// remotePort is a number, or a name whose number may differ from one instance to the next.
type remotePort struct {
	name   string
	number int
}

const sameAsRemote = -1

func parsePorts(text string) (local int, remote remotePort, err error) {
	bad := session.Usagef("%q is neither PORT nor LOCAL:PORT; write numbers from 1 to 65535 or a port's name, as in 8888, 9000:8888 or 9000:http", text)
	local, last := sameAsRemote, text
	if first, second, both := strings.Cut(text, ":"); both {
		number, err := strconv.ParseUint(first, 10, 16)
		if err != nil {
			return 0, remote, bad
		}
		local, last = int(number), second
	}
	if strings.IndexFunc(last, unicode.IsLetter) == 0 && !strings.Contains(last, ":") {
		return local, remotePort{name: last}, nil
	}
	number, err := strconv.ParseUint(last, 10, 16)
	if err != nil || number == 0 {
		return 0, remote, bad
	}
	return local, remotePort{number: int(number)}, nil
}

func (p remotePort) numberIn(in report.Instance) (int, error) {
	name := show.Instance(in.Job, in.Index)
	switch number := cmp.Or(p.number, in.Ports[p.name]); {
	case number != 0:
		return number, nil
	case len(in.Ports) > 0:
		return 0, fmt.Errorf("%s has no port named %q; it has %s", name, p.name, show.Endpoints(in))
	case in.Started.IsZero():
		return 0, fmt.Errorf("%s has not started, so it has no ports yet; 'berth ps %s' says why", name, in.Job)
	}
	return 0, fmt.Errorf("%s has no port named %q; give a number, or run the job with --port %[2]s", name, p.name)
}

// forwarder gives each connection a tunnel of its own, so a lost server costs only those that are open.
type forwarder struct {
	sess   *session.Session
	client *client.Client
	// target finds the instance again after a restart.
	target string
	port   remotePort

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
	port, err := f.port.numberIn(instance)
	if err != nil {
		return err
	}
	return f.client.Forward(ctx, instance.ID, port, conn)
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
