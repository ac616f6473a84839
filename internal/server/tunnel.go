package server

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"syscall"

	"connectrpc.com/connect"

	berthv1 "github.com/berth/berth/api/berth/v1"
	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/internal/input/refusal"
	"github.com/berth/berth/internal/server/agents"
	"github.com/berth/berth/job"
)

type tunnelStream = connect.BidiStream[berthv1.TunnelRequest, berthv1.TunnelResponse]

func (s *service) Tunnel(ctx context.Context, stream *tunnelStream) error {
	user := tunnelUser{stream}
	first, err := user.Receive()
	if err != nil {
		return err
	}
	visit, err := visitOf(first.GetOpen())
	if err != nil {
		return err
	}
	node, err := read(ctx, s, func(c *cluster.Cluster) (string, error) { return c.Reach(caller(ctx), visit) })
	if err != nil {
		return err
	}
	err = s.hub.Tunnel(ctx, node, first.GetOpen(), user)
	if errors.Is(err, agents.ErrNodeDown) {
		return connect.NewError(connect.CodeUnavailable, fmt.Errorf("the instance's node %s is down or gone", node))
	}
	return err
}

// visitOf checks a tunnel's purpose, and words it for an event. Everyone can read that, so it has no argument or path.
func visitOf(open *berthv1.TunnelOpen) (cluster.Visit, error) {
	const longestWriter = 64
	visit := cluster.Visit{Instance: open.GetInstance()}
	switch purpose := open.GetPurpose().(type) {
	case *berthv1.TunnelOpen_Attach_:
		visit.Action, visit.AfterEnd, visit.Repeats = "job.attach", true, purpose.Attach.GetResumes()
		if length := len(purpose.Attach.GetWriter()); length == 0 || length > longestWriter {
			return visit, refusal.New(refusal.Invalid, "open.attach.writer: give a random id of 1 to %d bytes", longestWriter)
		}
	case *berthv1.TunnelOpen_Exec_:
		command := job.Job{Command: purpose.Exec.GetCommand(), Env: map[string]string{"TERM": purpose.Exec.GetTerm()}}
		visit.Action, visit.Detail = "job.exec", command.Program()
		if len(command.Command) == 0 {
			return visit, missing("open.exec.command", "a program and its arguments")
		}
		if err := command.Validate(); err != nil {
			return visit, invalid(err)
		}
	case *berthv1.TunnelOpen_Forward_:
		port := purpose.Forward.GetPort()
		visit.Action, visit.Detail, visit.Repeats = "job.forward", fmt.Sprint("port ", port), !purpose.Forward.GetCheckOnly()
		visit.Port = int(port)
		if port < 1 || port > 65535 {
			return visit, refusal.New(refusal.Invalid, "open.forward.port: %d is not between 1 and 65535", port)
		}
	case *berthv1.TunnelOpen_Download_:
		visit.Action, visit.AfterEnd = "job.download", true
		if purpose.Download.GetPath() == "" {
			return visit, missing("open.download.path", "a file or a directory")
		}
	default:
		return visit, missing("open", "an instance and a purpose, in the first message")
	}
	return visit, nil
}

// tunnelUser checks each message that a user sends.
type tunnelUser struct{ *tunnelStream }

// portableSignals have the same number on every system.
var portableSignals = []syscall.Signal{syscall.SIGHUP, syscall.SIGINT, syscall.SIGKILL, syscall.SIGTERM}

func (u tunnelUser) Receive() (*berthv1.TunnelRequest, error) {
	message, err := u.tunnelStream.Receive()
	if errors.Is(err, io.EOF) {
		return nil, context.Canceled
	}
	if m, ok := message.GetMessage().(*berthv1.TunnelRequest_Signal); ok && !slices.Contains(portableSignals, syscall.Signal(m.Signal)) {
		return nil, refusal.New(refusal.Invalid, "signal: %d cannot be sent; use 1, 2, 9 or 15", m.Signal)
	}
	return message, err
}
